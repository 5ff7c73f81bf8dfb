// The rules of the emulation: how a vector is scaled, what its split loses, and which sums are
// flagged.
#pragma once

#include <math_constants.h>

#include "algorithms/split/split.hpp"

namespace mm::split {

// A vector with a smaller largest entry is scaled less, and the guard sees what that loses. A sum
// that one side has unscaled then stays exact, for the other side may undo it.
inline constexpr int least_exponent = -64;

inline constexpr std::uint32_t infinity_bits = 0x7f800000;

__device__ inline std::uint32_t magnitude_bits(float x) { return __float_as_uint(x) & 0x7fffffffU; }
__device__ inline float power_of_two(int exponent) {
  return __int_as_float((exponent + 127) << 23);
}

__device__ inline int exponent_of(std::uint32_t largest) {
  return max(static_cast<int>(largest >> 23U) - 127, least_exponent);
}

// Whether a vector's planes are left zero, and the places of its terms noted: its Infs, or else its
// few nonzeros. Two planes hold 22 or 23 bits, which would show in so short a sum, and would make a
// product with an identity inexact.
__device__ inline bool is_set_aside(std::uint32_t largest, std::uint32_t nonzeros, int planes) {
  return (largest == infinity_bits) |
         ((planes == 2) & (largest != 0) & (largest < infinity_bits) & (nonzeros <= few_terms));
}

// What any other vector is multiplied by. A NaN spreads to all its sums, as it should.
__device__ inline float scale_of(std::uint32_t largest) {
  return largest > infinity_bits ? CUDART_NAN_F : power_of_two(14 - exponent_of(largest));
}

// What the planes lose of a tiny entry, in scaled units. They keep all but the last bit from `tiny`
// up. Further down, a part is subnormal and misses up to 32 units, and tensor cores align the other
// terms of its step too coarsely. With a scaled lo, lo * lo is no longer negligible either.
struct Losses {
  float tiny;
  float unit;
  float most;  // Units that one entry loses.
};

__device__ constexpr Losses losses_of(Parts parts) {
  if (parts == Parts::hi_scaled_lo) return {0x1p-13F, 0x1p-41F, 134};
  return {parts == Parts::hi_lo ? 0x1p-2F : 0x1p-14F, 0x1p-30F, 34};
}

// Tallies::lost for a nonzero entry that scales to this.
__device__ inline std::uint32_t loss_of(float scaled, Parts parts) {
  const Losses losses = losses_of(parts);
  const float units = fminf(fabsf(scaled) * (1 / losses.unit) + 1, losses.most);
  return fabsf(scaled) < losses.tiny ? __float2uint_ru(units) : 0;
}

// The limits are rounded away from zero.
__device__ inline Scale make_scale(float unscale, float first, float second) {
  const auto upper = [](float limit) { return (__float_as_uint(limit) + 0xffffU) >> 16U; };
  return {unscale, upper(first) << 16U | upper(second)};
}

__device__ inline Scale never_flagged(float unscale) {
  return make_scale(unscale, -CUDART_INF_F, -CUDART_INF_F);
}

__device__ inline Scale scale_from(const Workspace& work, const Tallies& tallies,
                                   std::int64_t index) {
  const std::uint32_t largest = tallies.largest[index];
  const std::uint32_t terms = tallies.terms[index];
  const float lost = __ull2float_ru(tallies.lost[index]);
  const float norm = __ull2float_ru(tallies.norm[index]);
  if (largest > infinity_bits) return never_flagged(1);
  if (terms > few_terms) return make_scale(1, CUDART_INF_F, CUDART_INF_F);
  // Zeros give exact zeros. The limits are finite, so that the case above outweighs them.
  if (largest == 0 || terms > 0) return make_scale(terms > 0 ? -1 : 1, -0x1p100F, -0x1p100F);
  // Each unit lost here meets an entry below 2^15. Each entry here meets one that lost the most.
  const Losses losses = losses_of(work.parts());
  const float each = losses.unit / work.tolerance;
  return make_scale(power_of_two(exponent_of(largest) - 14), lost * 0x1p15F * each,
                    norm * losses.most * each);
}

__device__ inline bool is_short(const Scale& scale) { return __float_as_int(scale.unscale) < 0; }

// One of the two conditions for a flag.
__device__ inline bool is_near(float sum, const Scale& row, const Scale& col) {
  const auto first = [](const Scale& scale) { return __uint_as_float(scale.limits & 0xffff0000U); };
  return fabsf(sum) < first(row) + first(col);
}

__device__ inline bool is_flagged(float sum, const Scale& row, const Scale& col) {
  const auto second = [](const Scale& scale) { return __uint_as_float(scale.limits << 16U); };
  return is_near(sum, row, col) & (fabsf(sum) < second(row) + second(col));
}

// The smaller factor goes first, so that only a sum that is too large overflows.
__device__ inline float unscaled(float sum, const Scale& row, const Scale& col) {
  return sum * fminf(row.unscale, col.unscale) * fmaxf(row.unscale, col.unscale);
}

// Flags those that `bits` has of the 32 entries from `first` on, whose column is a multiple of 32.
__device__ inline void flag(const Mask& mask, const Entry& first, std::uint32_t bits) {
  atomicOr(&mask.word(first), bits);
  if (__ldcg(&mask.verdict->flagged) > mask.most_singles) return;
  std::uint32_t place = atomicAdd(&mask.verdict->flagged, __popc(bits));
#pragma unroll 1
  for (; bits != 0 && place < mask.most_singles; bits &= bits - 1)
    mask.singles[place++] = {first.row, first.col + __ffs(static_cast<int>(bits)) - 1,
                             first.matrix};
}

}  // namespace mm::split
