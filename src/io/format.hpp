// File formats. Each is one source file that defines a Format, and one entry in format.cpp's list.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/file.hpp"
#include "io/output_file.hpp"

namespace mm {

// What an operand says about a file's bytes, after the colon.
struct FileOptions {
  std::optional<Type> type;
};

struct Format {
  std::string_view extension;  // In lower case, with its dot. It chooses the format of an output.
  std::string_view magic;      // A file's first bytes. They choose the format of an input.
  SourcePtr (*open)(File file, const FileOptions& options);
  std::unique_ptr<Writer> (*create)(const Destination& destination, std::int64_t rows,
                                    std::int64_t cols, Type type);
};

extern const Format npy_format;

SourcePtr file_source(const std::string& path, const FileOptions& options);

}  // namespace mm
