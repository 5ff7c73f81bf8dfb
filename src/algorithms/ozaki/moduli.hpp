// Integers as residues, and the way back by the Chinese remainder theorem. The compiler works out
// every constant. It needs no CUDA header.
//
// Complex numbers take only moduli at which -1 has a square root r. There x + iy stands as the two
// residues x + ry and x - ry, which multiply apart: two products, not four.
#pragma once

#include <array>
#include <cmath>
#include <numeric>

#include "core/portable.hpp"

namespace mm::ozaki {

// Their product then fills up to 126 bits, and each factor's half of those fits a 64-bit integer.
inline constexpr int most_moduli = 16;

// With the arithmetic of wide.hpp, for numbers of 1 or 2 parts. Complex ones have no more.
MM_HOST_DEVICE constexpr int most_wide_moduli(int parts) { return parts == 2 ? 22 : 30; }

// A sum of this many products of bytes is below 2^32.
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

// Takes a 64-bit integer to a number below 2^20 that is congruent to a multiple of it.
struct Folding {
  std::uint32_t powers[2];  // Byte i is that multiple of 256^i.
  std::uint32_t start;

  [[nodiscard]] MM_HOST_DEVICE std::uint32_t operator()(std::int64_t x) const {
    const std::uint64_t positive = static_cast<std::uint64_t>(x) ^ std::uint64_t{1} << 63U;
    const auto low = static_cast<std::uint32_t>(positive);
    const auto high = static_cast<std::uint32_t>(positive >> 32U);
    return add_byte_products(low, powers[0], add_byte_products(high, powers[1], start));
  }
};

struct Modulus {
  std::uint32_t p;
  std::uint32_t root;        // Of -1, or 0 if there is none.
  std::uint32_t reciprocal;  // 2^32 / p, rounded up.
  std::uint32_t lift;        // The least multiple of p from 2^21 on.
  Folding folded;            // To x.
  Folding turned;            // To root * x.

  // x modulo p, for x below 2^24.
  [[nodiscard]] MM_HOST_DEVICE std::uint32_t reduce(std::uint32_t x) const {
    return x - static_cast<std::uint32_t>(std::uint64_t{x} * reciprocal >> 32U) * p;
  }

  // Any x modulo p, or p more than that.
  [[nodiscard]] MM_HOST_DEVICE std::uint32_t nearly_reduce(std::uint32_t x) const {
    return x - static_cast<std::uint32_t>(std::uint64_t{x} * (reciprocal - 1) >> 32U) * p;
  }

  // The byte of a number's first or second plane, from its folded and its turned part.
  [[nodiscard]] MM_HOST_DEVICE std::uint32_t byte_of(int plane, std::uint32_t real,
                                                     std::uint32_t imag) const {
    return reduce(plane == 0 ? real + imag : real + lift - imag);
  }
};

// Two residues, one in each half of a word.
using Pair = std::uint32_t;

// Brings each half from below 2p to below p.
MM_HOST_DEVICE Pair wrapped(Pair x, std::uint32_t p) {
#if __CUDA_ARCH__ >= 900
  return __viaddmin_u16x2(x, (0x10000 - p) * 0x10001, x);
#else
  return x - ((x + (0x8000 - p) * 0x10001) >> 15U & 0x10001U) * p;
#endif
}

// An integer as the sum of three doubles, each a third of its bits in their place. They are short
// enough that a sum of their multiples by residues is exact.
struct Limbs {
  double at[3];
};

// The first few moduli together. P is their product.
struct Basis {
  Limbs weights[most_moduli];  // Each is 0 modulo all but its own modulus.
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

using Moduli = std::array<Modulus, most_wide_moduli(1)>;

constexpr Folding make_folding(std::uint32_t p, std::uint32_t factor) {
  Folding folding{{}, static_cast<std::uint32_t>((p - (std::uint64_t{1} << 63U) % p) * factor % p)};
  for (unsigned i = 0; i < 8; ++i, factor = factor * 256 % p) {
    folding.powers[i / 4] |= factor << (i % 4 * 8);
  }
  return folding;
}

// The largest numbers that a byte can be taken modulo, with no factor in common.
constexpr Moduli choose_moduli(bool complex) {
  Moduli list{};
  const auto wanted = static_cast<std::uint32_t>(most_wide_moduli(complex ? 2 : 1));
  for (std::uint32_t count = 0, p = 256; count < wanted; --p) {
    std::uint32_t root = p - 1;
    while (root > 0 && root * root % p != p - 1) --root;
    bool fits = !complex || (root > 0 && p % 2 == 1);
    for (std::uint32_t i = 0; i < count; ++i) fits = fits && std::gcd(p, list[i].p) == 1;
    if (!fits) continue;
    list[count++] = {p,
                     root,
                     static_cast<std::uint32_t>(ceil_div(std::uint64_t{1} << 32U, p)),
                     round_up(1U << 21U, p),
                     make_folding(p, 1),
                     make_folding(p, root)};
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

// For residues of the integer times factor(modulus).
template <class Factor>
constexpr Basis make_basis(const Moduli& list, int count, Factor factor) {
  Wide product = 1;
  for (int i = 0; i < count; ++i) product *= list[i].p;
  Wide base = 2;
  while (base * base * base <= product) base *= 2;
  Basis basis{};
  for (int i = 0; i < count; ++i) {
    const Wide others = product / list[i].p;
    const auto step = static_cast<std::uint32_t>(others % list[i].p) * factor(list[i]);
    std::uint32_t inverse = 1;
    while (inverse * step % list[i].p != 1) ++inverse;
    const Wide weight = others * inverse;
    basis.weights[i] = limbs_of(weight > product / 2 ? weight - product : weight, base);
  }
  basis.product = limbs_of(product, base);
  const double whole = basis.product.at[2] + basis.product.at[1] + basis.product.at[0];
  basis.reciprocal = 1 / whole;
  basis.room = whole / 2 * (1 - 0x1p-20);
  return basis;
}

}  // namespace moduli_detail

// These are for numbers of 1 or 2 parts.
template <int parts>
inline constexpr std::array moduli = moduli_detail::choose_moduli(parts == 2);

// For each part, and for n moduli at n - 1. Of a complex number's two residues, the real part's
// basis takes the sum, and the imaginary part's the difference.
template <int parts>
inline constexpr auto bases = [] {
  std::array<std::array<Basis, most_moduli>, parts> list{};
  for (int i = 0; i < parts * most_moduli; ++i) {
    list[i % parts][i / parts] = moduli_detail::make_basis(
        moduli<parts>, i / parts + 1,
        [&](const Modulus& modulus) { return parts * (i % parts == 0 ? 1 : modulus.root); });
  }
  return list;
}();

// What the basis of a part takes.
MM_HOST_DEVICE std::uint32_t mixed(int part, std::uint32_t first, std::uint32_t second,
                                   std::uint32_t p) {
  return part == 0 ? first + second : first + p - second;
}

}  // namespace mm::ozaki
