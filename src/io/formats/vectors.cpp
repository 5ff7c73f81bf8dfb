// The files of nearest-neighbour benchmarks, with a vector in each row. They have no signature.
//
// In TEXMEX's .fvecs, .ivecs and .bvecs, each vector follows its length as an int32. Big ANN's
// .fbin, .ibin, .u8bin and .i8bin start with the number of vectors and their length, as two uint32.
#include <algorithm>
#include <cstring>

#include "core/error.hpp"
#include "io/arrays/records.hpp"

namespace mm {
namespace {

struct Kind {
  std::string_view extension;
  std::string_view entries;
};

constexpr std::array kinds{Kind{".fvecs", "f32"}, Kind{".ivecs", "i32"}, Kind{".bvecs", "u8"},
                           Kind{".fbin", "f32"},  Kind{".ibin", "i32"},  Kind{".u8bin", "u8"},
                           Kind{".i8bin", "i8"}};

constexpr std::int64_t length_bytes = sizeof(std::uint32_t);
constexpr std::int64_t most_entries = 1 << 20;  // Of a vector that follows its length.

template <class T>
T word_at(const char* bytes) {
  T word{};
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

template <class Stored>
void widen(const char* stored, std::int64_t count, void* entries) {
  for (std::int64_t i = 0; i < count; ++i) {
    static_cast<double*>(entries)[i] = word_at<Stored>(stored + i * sizeof(Stored));
  }
}

// What the first bytes claim, if the file has that size.
std::optional<Array> array_of(const File& file, std::string_view extension) {
  const auto* kind = std::ranges::find(kinds, extension, &Kind::extension);
  const std::string head = file.text(2 * length_bytes, 0) + std::string(2 * length_bytes, '\0');
  if (kind == kinds.end()) return std::nullopt;
  Array array;
  array.encoding = parse_encoding(kind->entries);
  const std::int64_t bytes = array.encoding.value().bytes;
  const std::int64_t first = word_at<std::uint32_t>(head.data());
  if (extension.ends_with("vecs")) {
    const std::int64_t record = length_bytes + first * bytes;
    array.shape = {file.size() / record, first};
    return first > 0 && first <= most_entries && file.size() % record == 0 ? std::optional(array)
                                                                           : std::nullopt;
  }
  const std::int64_t length = word_at<std::uint32_t>(head.data() + length_bytes);
  array.shape = {first, length};
  array.offset = 2 * length_bytes;
  const std::int64_t body = file.size() - array.offset;
  const bool fits =
      length > 0 && body >= 0 && body % (length * bytes) == 0 && body / (length * bytes) == first;
  return fits ? std::optional(array) : std::nullopt;
}

// Its first number can be any other format's signature, so a size that fits counts for more.
Match probe_vectors(const Probe& probe) {
  if (std::ranges::count(kinds, probe.extension, &Kind::extension) == 0) return Match::none;
  return array_of(probe.file, probe.extension) ? Match::told : Match::extension;
}

SourcePtr open_vectors(File file, const FileOptions& options) {
  const std::string extension = input_extension(file.path());
  const std::optional<Array> array = array_of(file, extension);
  if (!array) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} has {} bytes, which do not fit the sizes at the start of a {} file; copy it again, or "
         "describe a part of it as raw bytes",
         file.path(), file.size(), extension);
  }
  Matrix matrix = matrix_of(file, *array, options, extension);
  if (!extension.ends_with("vecs")) return stored_source(std::move(file), std::move(matrix));

  const Encoding encoding = matrix.layout.encoding;
  const std::int64_t length = matrix.layout.cols;
  const auto decode = [=, name = file.path()](const char* record, std::int64_t line,
                                              std::int64_t first, std::int64_t count,
                                              void* entries) {
    if (const std::int64_t own = word_at<std::uint32_t>(record); own != length) {
      fail(MATMILL_INVALID_ARGUMENT, "vector {} of {} has {} entries, but the first has {}", line,
           name, own, length);
    }
    const char* stored = record + length_bytes + first * encoding.bytes;
    if (encoding.type == Type::f32) {
      std::memcpy(entries, stored, count * encoding.bytes);
    } else {
      (encoding.bytes == 1 ? widen<std::uint8_t> : widen<std::int32_t>)(stored, count, entries);
    }
  };
  return records_source(file, std::move(matrix),
                        {0, length_bytes + length * encoding.bytes, decode});
}

}  // namespace

extern const Format vectors_format{.name = "a list of vectors",
                                   .probe = probe_vectors,
                                   .open = open_vectors,
                                   .options = {},
                                   .outputs = {}};

}  // namespace mm
