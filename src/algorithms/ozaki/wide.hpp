// Integers past what moduli.hpp takes: factors of up to 124 bits, and sums of up to 225. They pay
// only where FP64 is slow, so the way back is Garner's algorithm, in integers. It needs no CUDA
// header.
#pragma once

#include <utility>

#include "algorithms/ozaki/moduli.hpp"

namespace mm::ozaki {

// A factor is high * 2^62 + low.
struct WideFactor {
  static constexpr double unit = 0x1p62;

  // The nearest.
  static MM_HOST_DEVICE WideFactor of(double x) {
    const double high = trunc(x * (1 / unit));
    return {llrint(fma(-high, unit, x)), llrint(high)};
  }

  long long low;
  long long high;
};

// In two's complement, from the lowest word on.
struct WideSum {
  static constexpr int length = 8;

  MM_HOST_DEVICE constexpr void add(const WideSum& other, std::uint32_t times) {
    std::uint64_t carry = 0;
    for (int i = 0; i < length; ++i, carry >>= 32U) {
      carry += std::uint64_t{other.words[i]} * times + words[i];
      words[i] = static_cast<std::uint32_t>(carry);
    }
  }

  MM_HOST_DEVICE void negate() {
    std::uint64_t carry = 1;
    for (std::uint32_t& word : words) {
      carry += ~word;
      word = static_cast<std::uint32_t>(carry);
      carry >>= 32U;
    }
  }

  // The nearest double.
  [[nodiscard]] MM_HOST_DEVICE double rounded() const {
    WideSum size = *this;
    const bool negative = words[length - 1] >> 31U != 0;
    if (negative) size.negate();
    // From the top down, until 55 bits or more are held. Those below matter only if any is set.
    std::uint64_t top = 0;
    int exponent = 0;
    for (int i = 4 * length - 1; i >= 0; --i) {
      const std::uint32_t byte = size.words[i / 4] >> (i % 4 * 8) & 255U;
      const bool full = top >> 55U != 0;
      top = full ? top | (byte != 0 ? 1U : 0U) : top << 8U | byte;
      exponent += full ? 8 : 0;
    }
    const double value = ldexp(static_cast<double>(top), exponent);
    return negative ? -value : value;
  }

  std::uint32_t words[length];
};

// What one more modulus p needs, given the product M of those before it.
struct Radix {
  Folding high;         // To 2^62 times an integer,
  Folding high_turned;  // and the root of -1 times that.
  WideSum place;        // M.
  // Modulo p: byte i is -256^i / M, and for each part, what takes mixed() to the residue over M.
  std::uint32_t powers[WideSum::length];
  std::uint32_t factors[2];
  double room;  // The largest integer that can be rebuilt with this as the last modulus.

  // Adds the multiple of M that gives a sum its residue here. Only the last may be negative.
  MM_HOST_DEVICE void extend(WideSum& sum, const Modulus& modulus, int part, std::uint32_t residue,
                             bool last) const {
    std::uint32_t folded = residue * factors[part];
    for (int i = 0; i < WideSum::length; ++i)
      folded = add_byte_products(sum.words[i], powers[i], folded);
    const std::uint32_t digit = modulus.reduce(folded);
    const bool negative = last && digit >= modulus.p / 2;
    if (negative) sum.negate();
    sum.add(place, negative ? modulus.p - digit : digit);
    if (negative) sum.negate();
  }
};

namespace moduli_detail {

constexpr std::uint32_t inverse_of(std::uint32_t x, std::uint32_t p) {
  std::uint32_t inverse = 1;
  while (inverse * x % p != 1) ++inverse;
  return inverse;
}

}  // namespace moduli_detail

template <int parts>
inline constexpr auto radices = [] {
  using namespace moduli_detail;
  std::array<Radix, most_wide_moduli(parts)> list{};
  WideSum place{{1}};
  double size = 1;
  for (std::size_t index = 0; index < list.size(); ++index) {
    const auto [p, root] = std::pair(moduli<parts>[index].p, moduli<parts>[index].root);
    std::uint32_t over = 1;
    for (std::size_t i = 0; i < index; ++i) over = over * inverse_of(moduli<parts>[i].p, p) % p;
    const auto unit = static_cast<std::uint32_t>((std::uint64_t{1} << 62U) % p);
    const std::uint32_t half = p / 2;
    Radix& radix = list[index] = {
        make_folding(p, unit),
        make_folding(p, unit * root % p),
        place,
        {},
        {over * inverse_of(parts, p) % p, parts == 2 ? over * inverse_of(2 * root, p) % p : 0},
        size * half * (1 - 0x1p-20)};
    for (std::uint32_t i = 0, power = p - over; i < 4 * WideSum::length; ++i) {
      radix.powers[i / 4] |= power << (i % 4 * 8);
      power = power * 256 % p;
    }
    place.add(WideSum(place), p - 1);
    size *= p;
  }
  return list;
}();

}  // namespace mm::ozaki
