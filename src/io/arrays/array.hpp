// What the formats share: from an array that a file describes, to a source that reads it.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/arrays/decoding.hpp"
#include "io/files/input_file.hpp"
#include "io/files/temporary.hpp"
#include "io/format.hpp"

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
  // Without one, 2 if it is a matrix in a form that its shape does not show, and 1 if it may hold
  // one. An array with fewer axes is not taken in its place.
  int hidden_axes = 0;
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
  std::array<std::uint64_t, 2> label_digests{};  // As in SourceInfo.
  std::function<SourcePtr(const Window&)> cut;   // These two are as Source has them.
  std::function<SourcePtr(Form)> in_form;
  std::optional<Decoding> decoding;
  bool copy_is_transposed = false;  // If so, an unpacked copy has the other order than the layout.
  std::shared_ptr<const InputFile> input;  // The source makes it, if matrix_of did not.
  std::shared_ptr<CopyStore> store;        // As in FileOptions.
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

// The member that the operand names, or else the only matrix, or else the only vector. Throws
// if it would have to pass over a matrix that cannot be read.
const Array& choose_member(const File& file, std::span<const Array> members,
                           const FileOptions& options);

// The same as matrix_of, with a note if it was chosen from among several `members`.
Matrix member_of(const File& file, const Array& array, std::size_t members,
                 const FileOptions& options, std::string_view format);

// Gives the matrix the labels that its operand keeps. `list` calls `take` with each of an axis, or
// with none. It is called now, for the digests, and again whenever they are wanted.
using TakeLabel = std::function<void(std::string_view)>;
void set_labels(Matrix& matrix, const FileOptions& options,
                const std::function<void(Axis, const TakeLabel& take)>& list);

// For entries that lie in the file as the layout says. `validate` is called once, before they are
// first read, and throws if they are damaged.
using Validate = std::function<void(const Poll&)>;
SourcePtr stored_source(File file, Matrix matrix, Validate validate = nullptr);

// For entries that must first be unpacked. `unpack` is called once, when they are first wanted, and
// returns a file in which they lie as the layout says.
using Unpack = std::function<Temporary(const Room&, const Poll&)>;
SourcePtr unpacked_source(const File& file, Matrix matrix, Unpack unpack);

// The same, if that has been done. The copy holds them as `stored`.
SourcePtr unpacked_source(const File& file, Matrix matrix, Temporary copy, const Encoding& stored);

// For entries that another source works out from the file. That has the matrix's shape, and its
// file_bytes count.
SourcePtr computed_source(const File& file, Matrix matrix, SourcePtr entries);

// For entries that must be fetched. Each read calls `open`, from any thread. What that returns
// fills a view with the layout's type and plain lines, from a line and a position in that line.
using ReadLines = ReadBlock;
using OpenLines = std::function<ReadLines(File file)>;
SourcePtr fetched_source(const File& file, Matrix matrix, OpenLines open);

}  // namespace mm
