// Raw bytes: little-endian entries with no header that matmill knows. The operand describes them.
#include "core/error.hpp"
#include "io/arrays/array.hpp"

namespace mm {
namespace {

SourcePtr open_raw(File file, const FileOptions& options) {
  if (!options.type || !options.shape) {
    fail(MATMILL_INVALID_ARGUMENT,
         "raw bytes need a type and a shape, as in {}:type=f32,shape=ROWSxCOLS", file.path());
  }
  Array array;
  array.shape = *options.shape;
  array.column_major = options.column_major.value_or(false);
  array.offset = options.offset.value_or(0);
  array.encoding = options.type;
  Matrix matrix = matrix_of(file, array, options, "raw");
  matrix.reading =
      fmt::format("by {} from byte {}", array.column_major ? "columns" : "rows", array.offset);

  // Its size is the only check on a type or shape that was mistyped.
  const std::int64_t bytes = matrix.layout.rows * matrix.layout.cols * options.type->bytes;
  const std::int64_t spare = file.size() - array.offset - bytes;
  if (spare < 0 || (spare > 0 && !options.offset)) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} has {} bytes, but {} x {} entries of {} from byte {} end at {}; check type and "
         "shape{}",
         file.path(), file.size(), matrix.layout.rows, matrix.layout.cols, name(*options.type),
         array.offset, array.offset + bytes,
         spare > 0 ? ", or give offset=N to read a part of the file" : "");
  }
  if (spare > 0) matrix.notes = fmt::format("{}: skipped its last {} bytes\n", file.path(), spare);
  return stored_source(std::move(file), std::move(matrix));
}

std::unique_ptr<Writer> create_raw(const Destination& destination, std::int64_t rows,
                                   std::int64_t cols, Type type) {
  return dense_writer(destination, "", rows, cols, type);
}

Match probe_raw(const Probe& probe) {
  if (probe.options.shape) return Match::told;
  return probe.extension == ".raw" || probe.extension == ".bin" ? Match::extension : Match::none;
}

}  // namespace

extern const Format raw_format{.name = "raw",
                               .probe = probe_raw,
                               .open = open_raw,
                               .options = {"type", "shape", "order", "offset"},
                               .outputs = {{".raw", create_raw}, {".bin", create_raw}}};

}  // namespace mm
