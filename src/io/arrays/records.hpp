// A matrix whose stored lines are records of one size, which a format decodes.
#pragma once

#include "io/arrays/array.hpp"

namespace mm {

struct Records {
  std::int64_t offset;  // Of the first.
  std::int64_t bytes;   // Of each.

  // Fills `count` entries of the layout's type, from `first` on, of the record number `line`.
  std::function<void(const char* record, std::int64_t line, std::int64_t first, std::int64_t count,
                     void* entries)>
      decode;

  // If a record is nothing but entries, so many to a byte, `decode` may be given a part of one.
  // Other records are read whole, so each should be short beside a job's buffers.
  std::int64_t entries_per_byte = 0;
};

SourcePtr records_source(const File& file, Matrix matrix, Records records);

}  // namespace mm
