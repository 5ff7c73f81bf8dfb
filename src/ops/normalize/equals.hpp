// Gives equal vectors a cosine of exactly 1, which rounding in the product would not, and puts back
// any cosine that rounding took past 1 in size.
//
// A vector's fingerprint is the sum of its entries' words, each times a key for its place. So it
// can be taken in any order, and in panels. Two vectors count as equal if their fingerprints are,
// and their product is near 1 anyway.
#pragma once

#include <array>
#include <bit>

#include "core/filter.hpp"
#include "ops/normalize/moments.hpp"
#include "stream/execute/pass.hpp"

namespace mm {

// Further from 1 than the rounding of any product.
inline constexpr double nearly_one = 0.99;

// Far from linear in the place, or moving entries about could keep the sum.
MM_HOST_DEVICE std::uint32_t key_of_place(std::int64_t place) {
  const std::uint32_t x = static_cast<std::uint32_t>(place) * 0x3c6ef372U + 0x9e3779b9U;
  return ((x ^ x >> 15U) | 1U) * x;
}

// Both zeros give 0.
MM_HOST_DEVICE std::uint64_t fingerprint_term(double entry, std::int64_t place) {
  const std::uint64_t key = key_of_place(place);
  using Words = std::array<std::uint32_t, 2>;
  return std::bit_cast<Words>(entry)[0] * (key * key % (1ULL << 32U)) +
         std::bit_cast<Words>(entry + 0.0)[1] * key;
}

// A complex vector has a cosine of 1 with its conjugate, so B's columns are `conjugated`.
MM_HOST_DEVICE std::uint64_t fingerprint_term(Pair entry, std::int64_t place, bool conjugated) {
  return fingerprint_term(entry.real, 2 * place) +
         fingerprint_term(conjugated ? -entry.imag : entry.imag, 2 * place + 1);
}

// A product of unit vectors, within the unit circle.
MM_HOST_DEVICE double clamped(double cosine) { return cosine > 1 ? 1 : cosine < -1 ? -1 : cosine; }
MM_HOST_DEVICE Pair clamped(Pair cosine) {
  if (!(squared(cosine) > 1)) return cosine;
  const double size = ::sqrt(squared(cosine));
  return {cosine.real / size, cosine.imag / size};
}

// On the CPU, for the rows of a real panel that starts at column `col` of its vectors.
void add_fingerprints(const View& panel, std::int64_t col, Moments* moments);

struct MatchEquals {
  View sums;  // f32 or f64. On a GPU, its rows are as those of Candidates.
  Moments* rows;
  Moments* cols;
  Filter filter{};  // The product's, if it had one.

  // On the CPU, fingerprints would slow a few queries by half. So if a step has whole vectors, they
  // are given here instead, and are looked at only if some sum is nearly 1.
  View row_vectors{};
  View col_vectors{};

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const {
    return {sums, bytes_of(rows, sums.rows), bytes_of(cols, sums.cols)};
  }

  // For a sum that is nearly 1 in size.
  template <class T>
  MM_HOST_DEVICE void match(std::int64_t i, std::int64_t j) const {
    T& sum = *static_cast<T*>(sums.address(i, j));
    if (sum < -1) sum = -1;
    if (sum > 1 || (sum > 0 && rows[i].fingerprint() == cols[j].fingerprint())) sum = 1;
  }
};

}  // namespace mm
