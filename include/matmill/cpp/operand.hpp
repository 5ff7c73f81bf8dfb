// The sources that multiply reads and the sinks that it writes. Include <matmill/matmill.hpp>.
#pragma once

#include <matmill/cpp/view.hpp>

#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace matmill {
namespace detail {

// An exception must not pass through C, so a callback's waits here until the call has returned.
class Trap {
 public:
  // Returns 1 if the body threw, else 0.
  template <class Body>
  std::int32_t guard(const Body& body) noexcept {
    try {
      body();
      return 0;
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!thrown_) thrown_ = std::current_exception();
      return 1;
    }
  }

  [[nodiscard]] bool sprung() const {
    const std::scoped_lock lock(mutex_);
    return thrown_ != nullptr;
  }

  std::exception_ptr take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(thrown_, nullptr);
  }

 private:
  mutable std::mutex mutex_;
  std::exception_ptr thrown_;
};

// An operand's callbacks, which live as long as any copy of it.
template <class Functions>
struct Held : Trap {
  explicit Held(Functions functions) : held(std::move(functions)) {}
  Functions held;
};

class Callbacks;

}  // namespace detail

// A matrix that can be read block by block: a file, memory or a generator. Copies share it.
class Source {
 public:
  // One matrix in RAM or in a GPU's memory, which must outlive the source.
  template <class Void>
  Source(const BasicView<Void>& view) : Source(from_view(view)) {}

  // Takes over a handle from the C interface.
  explicit Source(matmill_source* handle, std::shared_ptr<detail::Trap> trap = nullptr)
      : handle_(handle, matmill_source_destroy), trap_(std::move(trap)) {}

  [[nodiscard]] std::int64_t rows() const { return describe().rows; }
  [[nodiscard]] std::int64_t cols() const { return describe().cols; }
  [[nodiscard]] Type type() const { return static_cast<Type>(describe().type); }

  // Whether columns, not rows, are stored in one piece.
  [[nodiscard]] bool col_major() const { return describe().col_major != 0; }

  // The format, and how the entries are stored, for people to read.
  [[nodiscard]] std::string description() const { return describe().description; }

  // 2; or 1 for a vector, which opens as a column and is multiplied as by numpy.matmul; or 0 for a
  // single number.
  [[nodiscard]] int axes() const { return describe().axes; }

  // Whether integers or booleans are stored, even if type() is f64.
  [[nodiscard]] bool integers() const { return describe().integers != 0; }

  // What the reader skipped or assumed, for people to read: lines that each end in a newline.
  [[nodiscard]] std::string notes() const { return describe().notes; }

  [[nodiscard]] Source transposed() const {
    matmill_source* result = nullptr;
    detail::check(matmill_source_transpose(handle(), &result));
    return Source(result, trap_);
  }

  [[nodiscard]] Source conjugated() const {
    matmill_source* result = nullptr;
    detail::check(matmill_source_conjugate(handle(), &result));
    return Source(result, trap_);
  }

  // The rows x cols entries from (row, col) on.
  [[nodiscard]] Source window(std::int64_t row, std::int64_t col, std::int64_t rows,
                              std::int64_t cols) const {
    matmill_source* result = nullptr;
    detail::check(matmill_source_window(handle(), row, col, rows, cols, &result));
    return Source(result, trap_);
  }

  // With these labels for its rows (axis 0) or its columns (axis 1), in place of any that it had.
  [[nodiscard]] Source with_labels(int axis, const std::vector<std::string>& labels) const {
    std::vector<const char*> texts;
    texts.reserve(labels.size());
    for (const std::string& label : labels) texts.push_back(label.c_str());
    matmill_source* result = nullptr;
    detail::check(matmill_source_with_labels(handle(), axis, texts.data(), texts.size(), &result));
    return Source(result, trap_);
  }

  // For the C interface.
  [[nodiscard]] matmill_source* handle() const noexcept { return handle_.get(); }

 private:
  friend class detail::Callbacks;

  static matmill_source* from_view(const ConstView& view) {
    const matmill_view c_view = detail::to_c(view);
    matmill_source* result = nullptr;
    detail::check(matmill_source_memory(&c_view, &result));
    return result;
  }

  [[nodiscard]] matmill_source_info describe() const {
    auto info = detail::sized<matmill_source_info>();
    detail::check(matmill_source_describe(handle(), &info));
    return info;
  }

  std::shared_ptr<matmill_source> handle_;
  std::shared_ptr<detail::Trap> trap_;
};

struct OpenOptions {
  std::uint64_t seed = 1;         // For a generated operand that names none.
  std::uint64_t host_memory = 0;  // The budget of the job to come, for parsing text.
};

// Opens an operand as the command line writes it: "a.npy", "a.npy:type=bf16", "normal:9x9:7".
inline Source open(const std::string& operand, const OpenOptions& options = {}) {
  auto c_options = detail::sized<matmill_open_options>();
  c_options.seed = &options.seed;
  c_options.host_memory = options.host_memory;
  matmill_source* handle = nullptr;
  detail::check(matmill_source_open(operand.c_str(), &c_options, &handle));
  return Source(handle);
}

// The sum of one block of a result.
struct BlockSum {
  std::int64_t row = 0;
  std::int64_t col = 0;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::complex<double> sum = 0;
};

namespace detail {

inline Source generated(matmill_distribution distribution, std::int64_t rows, std::int64_t cols,
                        std::uint64_t seed) {
  matmill_source* handle = nullptr;
  check(matmill_source_generate(distribution, rows, cols, seed, &handle));
  return Source(handle);
}

}  // namespace detail

// Uniform in [0, 1]. An entry depends only on seed, row and column.
inline Source random(std::int64_t rows, std::int64_t cols, std::uint64_t seed) {
  return detail::generated(MATMILL_DISTRIBUTION_UNIFORM, rows, cols, seed);
}

// The same, but standard normal.
inline Source normal(std::int64_t rows, std::int64_t cols, std::uint64_t seed) {
  return detail::generated(MATMILL_DISTRIBUTION_NORMAL, rows, cols, seed);
}

// Where a result goes. Making one touches nothing; each call that is given it writes it anew, one
// call at a time. Copies share it.
class Sink {
 public:
  // One matrix in RAM or in a GPU's memory. Its contents are unspecified after a failed call.
  Sink(const View& view) : Sink(from_view(view)) {}

  // Takes over a handle from the C interface.
  explicit Sink(matmill_sink* handle, std::shared_ptr<detail::Trap> trap = nullptr)
      : handle_(handle, matmill_sink_destroy), trap_(std::move(trap)) {}

  // For the C interface.
  [[nodiscard]] matmill_sink* handle() const noexcept { return handle_.get(); }

 private:
  friend class detail::Callbacks;

  static matmill_sink* from_view(const View& view) {
    const matmill_view c_view = detail::to_c(view);
    matmill_sink* result = nullptr;
    detail::check(matmill_sink_memory(&c_view, &result));
    return result;
  }

  std::shared_ptr<matmill_sink> handle_;
  std::shared_ptr<detail::Trap> trap_;
};

// A file, in the format that its extension names. It appears under that name only when whole.
// multiply continues what an interrupted call of the same job left of it.
inline Sink create(const std::string& path) {
  matmill_sink* handle = nullptr;
  detail::check(matmill_sink_create(path.c_str(), &handle));
  return Sink(handle);
}

// Keeps nothing, and gives the sum of each block to the callback, on the thread that made the call.
// An exception from the callback ends the call and is thrown from it.
inline Sink checksum(std::function<void(const BlockSum&)> callback) {
  using State = detail::Held<decltype(callback)>;
  const auto state = std::make_shared<State>(std::move(callback));
  const auto call = [](const matmill_block_sum* block, void* user) {
    State& self = *static_cast<State*>(user);
    if (self.sprung() || !self.held) return;
    self.guard([&] {
      self.held(
          {block->row, block->col, block->rows, block->cols, {block->sum.real, block->sum.imag}});
    });
  };
  matmill_sink* handle = nullptr;
  detail::check(matmill_sink_checksum(call, state.get(), &handle));
  return Sink(handle, state);
}

}  // namespace matmill
