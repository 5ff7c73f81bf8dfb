// A matrix that can be read block by block. Every method is safe to call from several threads.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/generator.hpp"
#include "core/view.hpp"

namespace mm {

// Tells one file from another, whatever links lead to it.
struct FileId {
  std::uint64_t device;
  std::uint64_t inode;
  bool operator==(const FileId&) const = default;
};

// A rectangle of a matrix.
struct Window {
  std::int64_t row = 0;
  std::int64_t col = 0;
  std::int64_t rows = 0;
  std::int64_t cols = 0;

  [[nodiscard]] Window transposed() const { return {col, row, cols, rows}; }
  bool operator==(const Window&) const = default;
};

enum class Axis { rows, cols };

inline Axis other(Axis axis) { return axis == Axis::rows ? Axis::cols : Axis::rows; }

struct SourceInfo {
  std::string name;         // As the user wrote it, for messages.
  std::string description;  // For `matmill info`: the format, and how the entries are stored.
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  Type type = Type::f32;      // Holds the entries.
  bool column_major = false;  // Which way round reading is fastest.

  // If the entries are stored as integers though `type` is f64: i32 or i64, whichever holds them.
  std::optional<Type> integers;
  int integer_bits = 64;  // No stored integer takes more.

  // What a source is beyond read(). At most one is set.
  std::optional<FileId> file;
  std::optional<View> memory;
  std::optional<Generator> generator;  // If column_major, the source is its transpose.

  std::optional<int> gpu;       // Set if `memory` is on a GPU.
  std::int64_t file_bytes = 0;  // What reading every entry once takes from `file`.
  std::int64_t line_bytes = 0;  // What reading any part of a line takes, if it is all or nothing.

  // The stored array's. With 1 it is a vector, which opens as a column; with 0, a single number.
  int axes = 2;

  // What the reader left out or picked unasked, in lines that each end in a newline. Python warns
  // of each, so whatever else is worth saying belongs in the description.
  std::string notes;

  // Of the labels of the rows, and of the columns: 0 if there are none. Labels with equal digests
  // are equal, so they need not be read to be compared.
  std::array<std::uint64_t, 2> label_digests{};

  bool transposed = false;  // Whether its rows are the columns of what `name` names.

  [[nodiscard]] bool holds_integers() const { return is_integer(type) || integers.has_value(); }

  // What one of its rows or columns is in the matrix that `name` names.
  [[nodiscard]] const char* noun(Axis axis) const {
    return (axis == Axis::rows) != transposed ? "row" : "column";
  }
};

// Is called now and then during long work, and throws to cancel it.
using Poll = std::function<void()>;

// The bytes of RAM that an input which must be unpacked may take.
struct Room {
  std::int64_t copy = 0;           // For its entries, which otherwise go to a temporary file.
  std::int64_t buffers = 4 << 20;  // While they are unpacked.
};

// Other ways to read a file of genotypes.
enum class Form {
  packed,     // As i8, with four calls of a stored line in each byte; see calls.hpp.
  autosomal,  // With every call missing on the chromosomes X, Y and MT. Its notes count those.
};

class Source {
 public:
  virtual ~Source() = default;

  [[nodiscard]] virtual const SourceInfo& info() const = 0;

  // Fills dst, in host memory, with the block whose first entry is (row, col), on the calling
  // thread. dst has any supported type and any strides. With the source's own type and order there
  // is no copy in between; otherwise it goes through source_scratch_bytes of the thread's stack.
  virtual void read(const View& dst, std::int64_t row, std::int64_t col) const = 0;

  // One line that differs if the entries do, as far as can be told without reading them all. Empty
  // if a later process could not tell.
  [[nodiscard]] virtual std::string identity() const { return {}; }

  // Throws if a file that the entries come from has been written since it was opened.
  virtual void check_unchanged() const {}

  // Does what the first read() would otherwise have to do, such as inflating a file.
  virtual void prepare(const Poll& /*poll*/) const {}

  // Keeps an unpacked copy within the room, whether or not it has been made yet. Returns the RAM
  // that the copy takes.
  [[nodiscard]] virtual std::int64_t fit(const Room& /*room*/) const { return 0; }

  // The entries of a window that is not empty, as a source that prepares less than this one does.
  // Null if there is none. Only its read(), prepare() and fit() count.
  [[nodiscard]] virtual std::shared_ptr<const Source> cut(const Window& /*window*/) const {
    return nullptr;
  }

  // Null if it has no such form.
  [[nodiscard]] virtual std::shared_ptr<const Source> in_form(Form /*form*/) const {
    return nullptr;
  }

  // Whether this file is one of those that the entries come from.
  [[nodiscard]] virtual bool reads(const FileId& file) const { return info().file == file; }

  // A label in UTF-8 for each row or column, or none. They are not kept: each call reads them anew.
  [[nodiscard]] virtual std::vector<std::string> labels(Axis /*axis*/) const { return {}; }
};

inline constexpr std::size_t source_scratch_bytes = std::size_t{256} << 10U;

using SourcePtr = std::shared_ptr<const Source>;

// An operand as the command line writes it. `seed` is for a generated one that names none.
SourcePtr open_source(const std::string& operand, std::uint64_t seed, const Room& room = {});
SourcePtr memory_source(const View& view);
SourcePtr generated_source(const Generator& generator, std::int64_t rows, std::int64_t cols);
SourcePtr transposed_source(SourcePtr source);
SourcePtr conjugated_source(SourcePtr source);
SourcePtr window_source(SourcePtr source, const Window& window);  // Throws unless it is inside.

// With a label for each row or column along the axis, or with none there.
SourcePtr labelled_source(SourcePtr source, Axis axis, std::vector<std::string> labels);

// Adds a label to the digest of those before it, which starts as 0.
std::uint64_t with_label(std::uint64_t digest, std::string_view label);

// The narrowest type that holds every value of both. i32 and i64 count as f64.
Type common_type(Type a, Type b);

// A vector, turned if need be so that it has this many rows. Any other source, as it is.
SourcePtr with_rows(SourcePtr source, std::int64_t rows);

// At least one shard, each after the last along `axis`. A vector is one row, or one column.
SourcePtr joined_source(std::vector<SourcePtr> shards, Axis axis, const std::string& name);

}  // namespace mm
