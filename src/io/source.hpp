// A matrix that can be read block by block. Every method is safe to call from several threads.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/generator.hpp"
#include "core/view.hpp"

namespace mm {

// Tells one file from another, whatever links lead to it.
struct FileId {
  std::uint64_t device;
  std::uint64_t inode;
  bool operator==(const FileId&) const = default;
};

struct SourceInfo {
  std::string name;         // As the user wrote it, for messages.
  std::string description;  // For `matmill info`: the format, and how the entries are stored.
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  Type type = Type::f32;      // Holds the entries. It can be i8, which only read() can convert.
  bool column_major = false;  // Which way round reading is fastest.

  // What a source is beyond read(). At most one is set.
  std::optional<FileId> file;
  std::optional<View> memory;
  std::optional<Generator> generator;  // If column_major, the source is its transpose.

  std::optional<int> gpu;       // Set if `memory` is on a GPU.
  std::int64_t file_bytes = 0;  // What reading every entry once takes from `file`.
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
};

inline constexpr std::size_t source_scratch_bytes = std::size_t{256} << 10U;

using SourcePtr = std::shared_ptr<const Source>;

// An operand as the command line writes it. `seed` is for a generated one that names none.
SourcePtr open_source(const std::string& operand, std::uint64_t seed);
SourcePtr memory_source(const View& view);
SourcePtr generated_source(const Generator& generator, std::int64_t rows, std::int64_t cols);
SourcePtr transposed_source(SourcePtr source);

}  // namespace mm
