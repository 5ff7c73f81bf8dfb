// Where a result goes. A Sink is only an address; a Writer is one attempt to fill it.
#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/view.hpp"
#include "io/source.hpp"

namespace mm {

class OutputFile;

// Destroyed without commit(), it leaves an earlier file of that name as it was.
class Writer {
 public:
  virtual ~Writer() = default;

  // Takes the piece whose first entry is (row, col): host memory of the result's type, with any
  // strides. Several threads may write disjoint pieces at once, in any order.
  virtual void write(const View& piece, std::int64_t row, std::int64_t col) = 0;

  // Says that all of one block of the plan has been written. Calls come one at a time, in the
  // plan's order, on the thread that runs the job. No piece straddles two blocks.
  virtual void finish_block(const Window& block) = 0;

  // Makes the whole result durable and visible under its name.
  virtual void commit() = 0;

  // The file that it fills, if any.
  virtual OutputFile* file() { return nullptr; }
};

struct SinkInfo {
  std::string name;
  bool column_major = false;  // Which way round writing is fastest.
  bool file = false;          // Then `name` is its path.
  std::optional<View> memory;
  std::optional<int> gpu;  // Set if `memory` or `top_k` is on a GPU.

  struct TopK {
    View values;
    View indices;
  };
  std::optional<TopK> top_k{};
};

class Sink {
 public:
  virtual ~Sink() = default;

  [[nodiscard]] virtual const SinkInfo& info() const = 0;

  // Throws if writing would change this input: the same file, or shared elements in memory.
  virtual void check_distinct_from(const Source& input) const = 0;

  // Throws, having changed nothing, if such a result cannot be stored here.
  virtual std::unique_ptr<Writer> begin(std::int64_t rows, std::int64_t cols, Type type) const = 0;
};

using SinkPtr = std::shared_ptr<const Sink>;

SinkPtr file_sink(const std::string& path);
SinkPtr memory_sink(const View& view);

// Reports the sum of each block, with the same bits in whatever order its pieces arrived.
SinkPtr checksum_sink(std::function<void(const Window& block, std::complex<double> sum)> report);

}  // namespace mm
