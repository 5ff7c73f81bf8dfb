// A matrix stored as one run of fixed-size entries: the body of most binary formats.
#pragma once

#include <memory>
#include <string>

#include "io/files/file.hpp"
#include "io/files/output_file.hpp"

namespace mm {

// How one entry is stored.
struct Encoding {
  enum class Kind { element, signed_integer, unsigned_integer, boolean, fixed_point };
  Kind kind = Kind::element;
  std::int64_t bytes = 4;
  Type type = Type::f32;  // An element's own type; otherwise the type that stands for it.
  bool big_endian = false;
  std::int64_t scale = 1;  // Of fixed point, which only temporary copies have.
};

// Such as "big-endian f32" or "uint8". Journals hold it, so it does not change.
std::string describe(const Encoding& encoding);

struct DenseLayout {
  std::int64_t offset = 0;  // Of the first entry, in bytes.
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  bool column_major = false;
  Encoding encoding;
};

// Throws if the file is too short for the layout. It only reads: array.hpp adds the rest of a
// source.
SourcePtr dense_source(File file, const DenseLayout& layout);

// Writes the header, and after it the entries by rows, little-endian.
std::unique_ptr<Writer> dense_writer(const Destination& destination, std::string_view header,
                                     std::int64_t rows, std::int64_t cols, Type type);

}  // namespace mm
