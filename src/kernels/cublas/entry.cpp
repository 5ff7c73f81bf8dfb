// Most problems are one cuBLAS call. One whose k is too long to sum on tensor cores in one go, or
// whose addend, dst or scalars cuBLAS does not take, goes through sums in the workspace, a block of
// C at a time.
#include "kernels/cublas/entry.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/standard_streams.hpp"
#include "kernels/common/cost.hpp"
#include "kernels/common/reducer.hpp"
#include "kernels/common/truncation.hpp"
#include "kernels/cublas/library.hpp"

namespace mm {
namespace {

constexpr std::size_t library_workspace = std::size_t{32} << 20U;  // As NVIDIA advises for Hopper.
constexpr std::int64_t block_side = 4096;

// The k of each call. A call for every run of the f32 length would be bound by memory. The error of
// a plain f32 loop grows with the root of k, and runs of twice that root stay level with it.
std::int64_t run_length(const Problem& problem) {
  if (!is_16_bit(problem.type()) || problem.precision == Precision::strict) return problem.k();
  const auto root = static_cast<std::int64_t>(std::sqrt(static_cast<double>(problem.k())));
  return std::max(longest_tensor_sum(problem.final_type()), 2 * root / 128 * 128);
}

// cuBLAS does not say whether its integers wrap or saturate, so it is given none that can overflow.
bool is_one_call(const Problem& problem) {
  if (problem.type() == Type::i8 && (problem.alpha != 1 || problem.beta != 0)) return false;
  return problem.k() <= run_length(problem) && problem.addend.type == problem.dst.type &&
         cublas::refusal(problem) == nullptr;
}

View place_sums(const Problem& problem, Arena& arena) {
  return arena.take(cublas::accumulator(problem.type()), std::min(problem.m(), block_side),
                    std::min(problem.n(), block_side), 1);
}

// The block of one matrix's C that starts at (row, col), as a problem of its own.
Problem block_of(Problem problem, std::int64_t matrix, std::int64_t row, std::int64_t col) {
  const std::int64_t rows = std::min(block_side, problem.m() - row);
  const std::int64_t cols = std::min(block_side, problem.n() - col);
  problem.a = problem.a.matrix(matrix).block(row, 0, rows, problem.k());
  problem.b = problem.b.matrix(matrix).block(0, col, problem.k(), cols);
  problem.addend = problem.addend.matrix(matrix).block(row, col, rows, cols);
  problem.dst = problem.dst.matrix(matrix).block(row, col, rows, cols);
  return problem;
}

// sums (+)= the part of a block's product from k = first on.
Problem run_of(Problem block, const View& sums, std::int64_t first, std::int64_t length) {
  length = std::min(length, block.k() - first);
  block.addend = block.dst = sums.block(0, 0, block.m(), block.n());
  block.a = block.a.block(0, first, block.m(), length);
  block.b = block.b.block(first, 0, length, block.n());
  block.alpha = 1;
  block.beta = first == 0 ? 0 : 1;
  return block;
}

// The problem itself, or calls that between them have all its sizes and alignments of blocks.
std::vector<Problem> typical_calls(const Problem& problem, Arena& arena) {
  if (is_one_call(problem)) return {problem};
  const View sums = place_sums(problem, arena);
  const auto call_at = [&](std::int64_t matrix, std::int64_t row, std::int64_t col) {
    return run_of(block_of(problem, matrix, row, col), sums, 0, run_length(problem));
  };
  const auto last = [](std::int64_t size) { return (size - 1) / block_side * block_side; };
  return {call_at(0, 0, 0),
          call_at(problem.batch() > 1 ? 1 : 0, last(problem.m()), last(problem.n()))};
}

void call(const Problem& problem, void* workspace, std::size_t bytes, CUstream_st* stream) {
  const cublas::Product product(problem);
  const auto methods = product.methods(1, bytes, true);
  if (methods.empty()) fail(MATMILL_UNSUPPORTED, "cuBLAS has no method for this product");
  product.launch(problem, methods.front().algo, workspace, bytes, stream);
}

// Its manual gives i8 tensor cores only if both operands run along k. Otherwise it has dp4a.
int peak_of(const Problem& problem, const Gpu& gpu) {
  constexpr int dp4a_peak = 256;
  const int peak = gpu.architecture->peak(real_type(problem.type()), problem.precision);
  const bool along_k = row_pitch(problem.a) && row_pitch(problem.b.transposed());
  return problem.type() == Type::i8 && !along_k ? std::min(peak, dp4a_peak) : peak;
}

// What its units and its memory allow. It has no emulation.
double rate_seconds(const Problem& problem, const Gpu& gpu) {
  const Type type = real_type(problem.type());
  const double bytes = bytes_of(problem.a) + bytes_of(problem.b) +
                       bytes_of(problem.dst) * (problem.beta != 0 ? 2 : 1);
  return std::max(seconds_at(peak_of(problem, gpu), problem, gpu) / cublas_share(type),
                  pass_seconds(bytes, gpu) - launch_seconds);
}

class Cublas final : public Operation {
 public:
  Cublas() : Operation({.name = "cublas", .summary = "NVIDIA's library, for other GPUs"}) {}

  [[nodiscard]] const char* unusable(const Gpu& /*gpu*/) const override {
    return cublas::missing();
  }

  // Where matmill's own kernels have not been timed, cuBLAS gets the benefit of the doubt.
  [[nodiscard]] double least_seconds(const Problem& problem, const Gpu& gpu) const override {
    return gpu.architecture->measured ? INFINITY
                                      : rate_seconds(problem, gpu) / least_predicted_gain;
  }

  [[nodiscard]] const char* refusal(const Problem& problem) const override {
    if (problem.type() == Type::i8 && problem.k() > longest_i32_sum)
      return "its i32 sums could overflow with a k this long";
    if (is_fp8(problem.type()) && problem.precision == Precision::strict)
      return "it multiplies fp8 only on tensor cores";
    return cublas::starts() ? nullptr : "it could not start on this GPU";
  }

  // A tactic's `own` is the most workspace that the library itself may have.
  [[nodiscard]] std::vector<Tactic> tactics(const Problem& /*problem*/,
                                            const Gpu& /*gpu*/) const override {
    return {{.own = library_workspace}, {.own = library_workspace / 8}, {.own = std::size_t{0}}};
  }

  [[nodiscard]] Offer offer(const Problem& problem, const Gpu& gpu,
                            const Tactic& tactic) const override {
    Arena arena;
    std::size_t wanted = 0;
    for (const Problem& each : typical_calls(problem, arena)) {
      if (const char* reason = cublas::refusal(each)) return {reason};
      const auto methods = cublas::Product(each).methods(1, tactic.as<std::size_t>(), true);
      if (methods.empty()) return {cublas::no_method};
      wanted = std::max(wanted, methods.front().workspaceSize);
    }
    // Sums in the workspace are written and read once for each run.
    const double runs =
        is_one_call(problem) ? 0 : static_cast<double>(ceil_div(problem.k(), run_length(problem)));
    const double sums =
        runs * 8 * bytes_of(problem.dst) / static_cast<double>(size_of(problem.dst.type));
    return {nullptr,
            (rate_seconds(problem, gpu) + sums / gpu.bytes_per_second) / least_predicted_gain,
            arena.used() + wanted, tactic};
  }

  [[nodiscard]] std::string details(const Tactic& tactic) const override {
    return fmt::format(", offered {} bytes", tactic.as<std::size_t>());
  }

  void launch(const Problem& problem, const Launch& launch) const override {
    if (is_one_call(problem)) {
      call(problem, launch.workspace, launch.workspace_bytes, launch.stream);
      return;
    }
    Arena arena(launch.workspace);
    const View sums = place_sums(problem, arena);
    void* spare = arena.take(0);
    const std::int64_t length = run_length(problem);
    for (std::int64_t matrix = 0; matrix < problem.batch(); ++matrix) {
      for (std::int64_t row = 0; row < problem.m(); row += block_side) {
        for (std::int64_t col = 0; col < problem.n(); col += block_side) {
          const Problem block = block_of(problem, matrix, row, col);
          for (std::int64_t first = 0; first < problem.k(); first += length) {
            call(run_of(block, sums, first, length), spare, launch.workspace_bytes - arena.used(),
                 launch.stream);
          }
          launch_reducer(block, sums, 1, launch.stream);
        }
      }
    }
  }
};

}  // namespace

double cublas_seconds(const Problem& problem, const Gpu& gpu) {
  return launch_seconds + rate_seconds(problem, gpu);
}

void say_once_if_cublas_is_missing() {
  [[maybe_unused]] static const bool said = [] {
    if (cublas::missing() == nullptr) return false;
    print_to_stderr(
        fmt::format("matmill: {}, so many products will be slower on this GPU\n", cublas::missing())
            .c_str());
    return true;
  }();
}

const Operation& cublas_kernel() {
  static const Cublas kernel;
  return kernel;
}

}  // namespace mm
