#include "kernels/sm90/limits.hpp"

#include "kernels/common/truncation.hpp"

namespace mm::sm90 {

const char* refusal(Input input, const Problem& problem) {
  const Type type = problem.type();
  // Integer sums are exact however they are formed.
  if (is_integer(input)) return type == Type::i8 ? nullptr : "it takes i8";
  if (input == Input::half && !is_16_bit(type)) return "it takes f16 and bf16";
  if (input == Input::hi_lo && type != Type::f16) return "it takes planes of f16";
  if (input == Input::fp8 && !is_fp8(type)) return "it takes e4m3 and e5m2";
  if (input == Input::tf32 && type != Type::f32) return "it takes f32";
  if (problem.precision == Precision::strict) return "tensor cores are not strict IEEE";
  if (input == Input::tf32 && problem.precision != Precision::tf32)
    return "it needs the precision tf32";
  return nullptr;
}

int longest_run(Input input, const Problem& problem) {
  const int tile_k = tile_k_of(input);
  if (is_integer(input)) {
    // Sums that wrap are right for an i32 dst, which wraps too.
    const bool wraps = problem.dst.type == Type::i32;
    return static_cast<int>(wraps ? ceil_div(problem.k(), tile_k) : longest_i32_sum / tile_k);
  }
  if (problem.precision == Precision::tf32) return static_cast<int>(longest_tf32_sum / tile_k);
  if (input != Input::half) return 1;
  return static_cast<int>(longest_tensor_sum(problem.final_type()) / tile_k);
}

const char* refusal_of_order(Input input, bool promotes, const Problem& problem) {
  if (problem.invariant == Invariant::none || input != Input::half) return nullptr;
  const bool is_long = ceil_div(problem.k(), tile_k_of(input)) > longest_run(input, problem);
  return promotes == is_long ? nullptr : "other batches would be summed in another order";
}

}  // namespace mm::sm90
