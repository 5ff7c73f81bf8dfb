// What the formats share: from an array that a file describes, to a source that reads it.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/format.hpp"
#include "io/temporary.hpp"

namespace mm {

// An array as a header describes it, whether or not it is a matrix.
struct Array {
  std::string member;  // Its name in a container.
  std::vector<std::int64_t> shape;
  bool column_major = false;
  std::int64_t offset = 0;
  std::optional<Encoding> encoding;
  std::string unreadable;  // Without an encoding, the cause and cure: "has dtype ...; convert it".
  std::int64_t opaque_bytes = 0;  // Without one, an entry's size if `type=` can say what it is.
};

// An array that has been found fit to read.
struct Matrix {
  std::string name;
  std::string format;  // Starts the description.
  DenseLayout layout;
  int axes = 2;
  std::string reading;  // Tells it from other matrices that the same file can be read as.
  std::string notes;
  std::function<std::vector<std::string>(Axis)> labels;
};

// What a result is called in a container.
inline constexpr const char* result_member = "matrix";

Encoding element_encoding(Type type);

// A type's name, or one of bool, u8, i16, u16, u32 and u64. Integers but i8 are read as f64.
std::optional<Encoding> parse_encoding(std::string_view text);
std::string name(const Encoding& encoding);

// Such as "1 row" or "2 rows".
std::string counted(std::int64_t count, std::string_view noun);

// As Python writes it, such as "(3,)".
std::string shape_text(std::span<const std::int64_t> shape);

// The shape under which a result is stored.
std::vector<std::int64_t> shape_of(const Destination& destination, std::int64_t rows,
                                   std::int64_t cols);

// Throws unless it is numbers on at most two axes, of the type that the operand names, if any.
Matrix matrix_of(const File& file, const Array& array, const FileOptions& options,
                 std::string_view format);

// The member that the operand names, or else the only matrix, or else the only vector.
const Array& choose_member(const File& file, std::span<const Array> members,
                           const FileOptions& options);

// The same as matrix_of, with a note if it was chosen from among several `members`.
Matrix member_of(const File& file, const Array& array, std::size_t members,
                 const FileOptions& options, std::string_view format);

// For entries that lie in the file as the layout says.
SourcePtr stored_source(File file, Matrix matrix);

// For entries that must first be unpacked. `unpack` is called once, when they are first wanted, and
// returns a file in which they lie as the layout says.
using Unpack = std::function<Temporary(const Room&, const Poll&)>;
SourcePtr unpacked_source(const File& file, Matrix matrix, Unpack unpack);

// The same, if that has been done. The copy holds them as `stored`.
SourcePtr unpacked_source(const File& file, Matrix matrix, Temporary copy, const Encoding& stored);

// For entries that `read` fetches, from any thread, into a view with the layout's type and plain
// lines. Its row and column are a line and a position in that line.
using ReadLines = std::function<void(const View& dst, std::int64_t line, std::int64_t position)>;
SourcePtr fetched_source(const File& file, Matrix matrix, ReadLines read);

}  // namespace mm
