// Integers as residues, and the way back by the Chinese remainder theorem. The compiler works out
// every constant. It needs no CUDA header.
#pragma once

#include <array>
#include <cmath>
#include <numeric>

#include "core/portable.hpp"

namespace mm::ozaki {

// Their product then fills 126 bits, and each factor's half of those fits a 64-bit integer.
inline constexpr int most_moduli = 16;

// A sum of this many products of bytes is at most 2^30.
inline constexpr std::int64_t longest_k = 65536;

// The sum of the products of two words' unsigned bytes, and `sum`.
MM_HOST_DEVICE std::uint32_t add_byte_products(std::uint32_t x, std::uint32_t y,
                                               std::uint32_t sum) {
#ifdef __CUDA_ARCH__
  return __dp4a(x, y, sum);
#else
  for (unsigned shift = 0; shift < 32; shift += 8) sum += (x >> shift & 255U) * (y >> shift & 255U);
  return sum;
#endif
}

struct Modulus {
  std::uint32_t p;
  std::uint32_t reciprocal;  // 2^39 / p, rounded up.
  std::uint32_t powers[2];   // Byte i is 256^i modulo p.
  std::uint32_t start;       // 128 - 2^63 modulo p.
  std::uint32_t lift;        // The least multiple of p from 2^30 on.

  // x modulo p, for x up to 2^31 + 2^24.
  [[nodiscard]] MM_HOST_DEVICE std::uint32_t reduce(std::uint32_t x) const {
    return x - (static_cast<std::uint32_t>(std::uint64_t{x} * reciprocal >> 32U) >> 7U) * p;
  }

  // A residue from -128 on, with 128 added.
  [[nodiscard]] MM_HOST_DEVICE std::uint32_t shifted_residue(std::int64_t x) const {
    const std::uint64_t positive = static_cast<std::uint64_t>(x) ^ std::uint64_t{1} << 63U;
    const auto low = static_cast<std::uint32_t>(positive);
    const auto high = static_cast<std::uint32_t>(positive >> 32U);
    return reduce(add_byte_products(low, powers[0], add_byte_products(high, powers[1], start)));
  }

  // Of a signed sum of up to longest_k products, from 0 on.
  [[nodiscard]] MM_HOST_DEVICE std::uint32_t residue_of_sum(std::uint32_t sum) const {
    return reduce(sum + lift);
  }
};

// An integer as the sum of three doubles, each a third of its bits in their place. They are short
// enough that a sum of their multiples by residues is exact.
struct Limbs {
  double at[3];
};

// The first few moduli together. P is their product.
struct Basis {
  Limbs weights[most_moduli];  // 1 modulo their own modulus, and 0 modulo the others.
  Limbs product;
  double reciprocal;  // Of P.
  double room;        // A little under P / 2: the largest integer that can be rebuilt.

  // The nearest double, or at worst its neighbour, and exactly the integer if a double holds it.
  // `sum` is that of each residue times its weight.
  [[nodiscard]] MM_HOST_DEVICE double rebuilt(const Limbs& sum) const {
    const double wraps = rint((sum.at[2] + sum.at[1] + sum.at[0]) * reciprocal);
    const double low = fma(-wraps, product.at[0], sum.at[0]);
    const double middle = fma(-wraps, product.at[1], sum.at[1]);
    const double high = fma(-wraps, product.at[2], sum.at[2]);
    const double most = high + middle;
    return most + (middle - (most - high) + low);
  }

  MM_HOST_DEVICE void add(int index, std::uint32_t residue, Limbs& sum) const {
    for (int i = 0; i < 3; ++i) {
      sum.at[i] = fma(static_cast<double>(residue), weights[index].at[i], sum.at[i]);
    }
  }
};

namespace moduli_detail {

__extension__ using Wide = __int128;

constexpr Modulus describe(std::uint32_t p) {
  Modulus modulus{p,
                  static_cast<std::uint32_t>(ceil_div(std::int64_t{1} << 39, p)),
                  {},
                  static_cast<std::uint32_t>((128 + p - (std::uint64_t{1} << 63U) % p) % p),
                  round_up(1U << 30U, p)};
  std::uint32_t power = 1;
  for (unsigned i = 0; i < 8; ++i, power = power * 256 % p) {
    modulus.powers[i / 4] |= power << (i % 4 * 8);
  }
  return modulus;
}

// The largest numbers that a byte can be taken modulo, with no factor in common.
constexpr std::array<Modulus, most_moduli> choose_moduli() {
  std::array<Modulus, most_moduli> list{};
  for (std::uint32_t count = 0, p = 256; count < most_moduli; --p) {
    bool coprime = true;
    for (std::uint32_t i = 0; i < count; ++i) coprime = coprime && std::gcd(p, list[i].p) == 1;
    if (coprime) list[count++] = describe(p);
  }
  return list;
}

// The one from -step / 2 on that differs from x by a multiple of step.
constexpr Wide centred(Wide x, Wide step) {
  return ((x + step / 2) % step + step) % step - step / 2;
}

constexpr Limbs limbs_of(Wide x, Wide base) {
  const Wide low = centred(x, base);
  const Wide middle = centred(x - low, base * base);
  const auto real = [](Wide part, Wide unit) {
    return static_cast<double>(static_cast<std::int64_t>(part / unit));
  };
  const double unit = real(base, 1);
  return {
      {real(low, 1), real(middle, base) * unit, real(x - low - middle, base * base) * unit * unit}};
}

constexpr Basis make_basis(const std::array<Modulus, most_moduli>& list, int count) {
  Wide product = 1;
  for (int i = 0; i < count; ++i) product *= list[i].p;
  Wide base = 2;
  while (base * base * base <= product) base *= 2;
  Basis basis{};
  for (int i = 0; i < count; ++i) {
    const Wide others = product / list[i].p;
    Wide weight = others;
    while (weight % list[i].p != 1) weight += others;
    basis.weights[i] = limbs_of(weight > product / 2 ? weight - product : weight, base);
  }
  basis.product = limbs_of(product, base);
  const double whole = basis.product.at[2] + basis.product.at[1] + basis.product.at[0];
  basis.reciprocal = 1 / whole;
  basis.room = whole / 2 * (1 - 0x1p-20);
  return basis;
}

}  // namespace moduli_detail

inline constexpr std::array moduli = moduli_detail::choose_moduli();

// The basis of n moduli is at n - 1.
inline constexpr std::array bases = [] {
  std::array<Basis, most_moduli> list{};
  for (int i = 0; i < most_moduli; ++i) list[i] = moduli_detail::make_basis(moduli, i + 1);
  return list;
}();

}  // namespace mm::ozaki
