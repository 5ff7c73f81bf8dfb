#include "kernels/hopper/sums.hpp"

#include "kernels/cost.hpp"
#include "kernels/split/split.hpp"
#include "kernels/truncation.hpp"

namespace mm::hopper {

const char* refusal(Input input, const Problem& problem) {
  const Type type = problem.type();
  // Integer sums are exact however they are formed.
  if (input == Input::int8) return type == Type::i8 ? nullptr : "it takes i8";
  if (input == Input::half && !is_16_bit(type)) return "it takes f16 and bf16";
  if (input == Input::fp8 && !is_fp8(type)) return "it takes e4m3 and e5m2";
  if ((input == Input::tf32 || input == Input::pieces) && type != Type::f32) return "it takes f32";
  if (problem.precision == Precision::strict) return "tensor cores are not strict IEEE";
  if (problem.precision == Precision::tf32) return nullptr;
  if (input == Input::tf32) return "it needs the precision tf32";
  if (input == Input::pieces && problem.k() < split::shortest_k) return "it needs k >= 128";
  return nullptr;
}

bool within_reach(const Problem& problem) {
  return std::max({problem.m(), problem.n(), problem.k()}) <= (std::int64_t{1} << 31) - 4096;
}

int longest_run(Input input, const Problem& problem) {
  const int tile_k = tile_k_of(input);
  if (input == Input::int8) {
    // Sums that wrap are right for an i32 dst, which wraps too.
    const bool wraps = problem.dst.type == Type::i32;
    return static_cast<int>(wraps ? ceil_div(problem.k(), tile_k) : longest_i32_sum / tile_k);
  }
  if (problem.precision == Precision::tf32) return static_cast<int>(longest_tf32_sum / tile_k);
  if (input != Input::half) return 1;
  return static_cast<int>(longest_tensor_sum(problem.final_type()) / tile_k);
}

const char* place_sums(const Problem& problem, int parts, Arena& arena, View& sums) {
  // More than this are better kept in registers, by a variant that drains, or formed in panels.
  constexpr std::int64_t most_sums = std::int64_t{64} << 20;
  if (problem.m() * problem.n() * problem.batch() > most_sums / parts) {
    return "its partial sums would take too much memory";
  }
  sums = arena.take(problem.type() == Type::i8 ? Type::i32 : Type::f32, problem.m(), problem.n(),
                    problem.batch() * parts);
  return nullptr;
}

double finish_cycles(const View& dst, const View& sums, int parts, const Gpu& gpu) {
  const Rates& rates = *gpu.rates;
  const double turned = dst.runs_along_rows() ? 0 : bytes_of(dst) / gpu.processors;
  return rates.finish_start + turned * rates.finish_turned_byte + parts * rates.finish_part +
         rates.finish_traffic * memory_cycles(bytes_of(sums), gpu);
}

}  // namespace mm::hopper
