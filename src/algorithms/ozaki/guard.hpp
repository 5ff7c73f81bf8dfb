// How many bits each operand needs, and so how many moduli. docs/internals/emulation.md has the
// mathematics. It needs no CUDA header.
//
// An operand's reach is the 2-norm that its vectors are scaled up to before their entries are
// rounded to integers.
#pragma once

#include <bit>
#include <span>

#include "algorithms/ozaki/tally.hpp"
#include "algorithms/ozaki/wide.hpp"

namespace mm::ozaki {

// Below this k, plain arithmetic's error bound is tighter than the emulation's.
inline constexpr std::int64_t shortest_k = 128;

// What is rounded at all gets this much. It is what 14 moduli give to each side, or 15 for complex,
// and then rounding errs less than a plain loop on normal data.
inline constexpr double least_rounded_reach = 0x1.7p54;
inline constexpr double most_reach = 0x1.fp62;
inline constexpr double most_wide_reach = 0x1p124;

// The promised error of a sum of so many real terms, as a share of |A| |B|, less what scaling,
// rebuilding, alpha and beta may add.
MM_HOST_DEVICE double allowed_error(std::int64_t terms) {
  return (50 + static_cast<double>(terms) / 64) * 0x1p-53;
}

// A vector's norms, in the units of its bytes.
struct alignas(8) Weights {
  float rounded = 0;  // The 2-norm, or 0 if it is never rounded.
  float met = 0;      // The 1-norm, for the rounding of the vectors that it meets.
};

// Those of a vector that is out of range flag all its sums. With a NaN, they are all NaN anyway.
MM_HOST_DEVICE Weights weights_of(const Tally& tally) {
  if (!tally.in_range()) return std::isnan(tally.sum) ? Weights{} : Weights{INFINITY, INFINITY};
  const double rounded = tally.exact_reach() > least_rounded_reach ? tally.norm() : 0;
  return {static_cast<float>(rounded * tally.byte_factor()),
          static_cast<float>(tally.sum * tally.byte_factor())};
}

// The probe tries this many squares of C.
inline constexpr unsigned spots = 64;
inline constexpr unsigned spot_side = 16;
inline constexpr unsigned probed_entries = spots * spot_side * spot_side;

// Each is a sum over their entries.
struct Outlook {
  std::uint32_t bits;      // That rounding would cost, beyond those of |A| |B|.
  std::uint32_t failures;  // Segments that even the most reach would leave to be fixed up.
  std::uint32_t moves;     // Those that a permutation would have to move, and could not.
  std::uint32_t unfit;     // Vectors that are out of range, and so have all their sums fixed up.
};

// What an outlook may have of each alone, if emulation is to pay.
struct Bounds {
  float failures = 1;
  float unfit = 1;
};

// One entry of C.
struct Sample {
  Tally a;
  Tally b;
  double size = 0;  // |A| |B|.

  // `most` is the reach that both operands can have at once, and `most_alone` one of them.
  [[nodiscard]] MM_HOST_DEVICE Outlook outlook(std::int64_t terms, double most = most_reach,
                                               double most_alone = most_reach) const {
    // For an operand whose vectors are exact up to this reach.
    const auto exposure = [&](double reach) {
      const double error = (a.exact_reach() > reach ? a.norm() * b.sum : 0) +
                           (b.exact_reach() > reach ? a.sum * b.norm() : 0);
      return error > 0 ? error / size : 1;
    };
    const auto moves = [&](const Tally& by, const Tally& moved) {
      return by.nonzeros <= 1 && moved.exact_reach() > most_alone;
    };
    // The guard knows only about two thirds of the size.
    const bool fails =
        a.in_range() && b.in_range() && 1.5 * exposure(most) > allowed_error(terms) * most;
    return {
        static_cast<std::uint32_t>(ilogb(fmax(fmin(exposure(least_rounded_reach), 0x1p40), 1.0))),
        fails ? 1U : 0U, moves(a, b) || moves(b, a) ? 1U : 0U, 0};
  }
};

// Of an operand's vectors. They are integers, or compared as such, so that the order of atomics
// does not matter.
struct Needs {
  double exact_reach;        // The largest.
  double unevenness;         // The largest.
  std::uint32_t nonzeros;    // The most.
  std::uint32_t rounded;     // How many may be rounded,
  unsigned long long peaks;  // and the sum of peak_of() over those.
};

// The 2-norm over the 1-norm, in fixed point. The reach that a vector needs goes with it.
MM_HOST_DEVICE unsigned long long peak_of(const Weights& weights) {
  return static_cast<unsigned long long>(weights.rounded / weights.met * 0x1p20F);
}

// The guard is tried on this many numbers of moduli.
inline constexpr int levels = 3;

struct Level {
  int count;  // Of moduli.
  bool wide;  // Whether it takes the arithmetic of wide.hpp.
  double reach[2];
  bool rounded[2];              // Whether that is less than the exact reach.
  float share[2];               // Of its allowed error, that a unit of each side's weights takes.
  unsigned long long segments;  // That would have to be fixed up.

  // `size` is a lower bound on |A| |B|.
  [[nodiscard]] MM_HOST_DEVICE bool flags(float size, const Weights& row,
                                          const Weights& col) const {
    return !(row.rounded * share[0] * col.met + row.met * share[1] * col.rounded <= size);
  }
};

// What normal and uniform data take.
MM_HOST_DEVICE constexpr int usual_moduli(int parts) { return parts == 2 ? 15 : 14; }

// The times that the decision weighs.
struct Costs {
  double modulus;
  double segment;  // To fix up 32 entries of a row or column.
  double plain;    // Of the whole problem in FP64.
};

struct Findings {
  Outlook outlooks[2];  // For the operands as they are, and balanced.
  Bounds bounds;
  Needs needs[2];  // Of A and of B.
  Level tried[levels];
  int level;                   // The one that was chosen.
  int count;                   // Of moduli. It is 0 if the emulation gave up.
  bool wide;                   // As that level.
  bool is_even;                // Whether the norms alone show that the first level flags nothing.
  std::uint32_t gave_up;       // Nonzero if the FP64 kernel must do the whole problem.
  std::uint32_t out_of_range;  // Nonzero if some vector is.
  std::uint32_t row_has_one_part;  // Nonzero if some row of A has.

  // A sample of the vectors can mislead, so it must save over a bit in each entry.
  [[nodiscard]] MM_HOST_DEVICE bool balances() const {
    return outlooks[1].bits + probed_entries < outlooks[0].bits;
  }

  [[nodiscard]] MM_HOST_DEVICE bool is_hopeless() const {
    const Outlook& outlook = outlooks[balances() ? 1 : 0];
    return static_cast<float>(outlook.failures) / bounds.failures +
                   static_cast<float>(outlook.unfit) / bounds.unfit >
               1 ||
           outlook.moves > probed_entries * 15 / 16;
  }

  // `which` is 0 for A, and 1 for B once all of A has been measured.
  [[nodiscard]] MM_HOST_DEVICE Measure measure_of(const Tally& tally, int which) const {
    if (tally.has_one_part()) return Measure::only;
    return which == 0 || row_has_one_part != 0 ? Measure::smaller : Measure::both;
  }

  // Whether any entry could be flagged. It takes one more product to find which.
  [[nodiscard]] MM_HOST_DEVICE bool wants_guard() const {
    return !is_hopeless() &&
           (out_of_range != 0 || ((tried[0].rounded[0] || tried[0].rounded[1]) && !is_even));
  }

  // Sets the levels, from the fewest moduli that could do, for sums of so many real terms. Given
  // radices, the last is a wide one, with enough of them to be exact if it can.
  MM_HOST_DEVICE void propose(std::int64_t terms, const Basis* all_bases,
                              std::span<const Radix> wide_radices = {}) {
    double exact[2];
    double peak[2];
    for (int side = 0; side < 2; ++side) {
      exact[side] = fmax(needs[side].exact_reach, 1.0);
      peak[side] = static_cast<double>(needs[side].peaks + 1) / (needs[side].rounded + 1);
    }
    const auto least = [&](int side) { return fmin(exact[side], least_rounded_reach); };
    // In whole bits, toward none, so that panels of like data agree and equal rows stay equal.
    const double tilt = exp2(trunc(log2(peak[0] / peak[1])));
    int fewest = 1;
    while (least(0) * least(1) > all_bases[fewest - 1].room) ++fewest;
    for (int i = 0; i < levels; ++i) {
      Level& each = tried[i];
      each.wide = i == levels - 1 && !wide_radices.empty();
      const auto wanted = [&](int side) {
        return fmin(exact[side], each.wide ? most_wide_reach : most_reach);
      };
      const auto capped = [&](int side, double reach) {
        return fmax(least(side), fmin(reach, wanted(side)));
      };
      double room = 0;
      if (each.wide) {
        for (each.count = 0; room < wanted(0) * wanted(1) && each.count < std::ssize(wide_radices);)
          room = wide_radices[each.count++].room;
      } else {
        const int next = fewest + (wide_radices.empty() ? i : 2 * i);
        each.count = next < most_moduli ? next : most_moduli;
        room = all_bases[each.count - 1].room;
      }
      each.reach[1] = capped(1, room / capped(0, sqrt(room * tilt)));
      each.reach[0] = capped(0, room / each.reach[1]);
      for (int side = 0; side < 2; ++side) {
        each.rounded[side] = each.reach[side] < exact[side];
        // What might be a permutation must move the other operand's entries unchanged. No product
        // of weights is much under |A| |B|.
        const double share =
            needs[1 - side].nonzeros > 1 ? 1 / (each.reach[side] * allowed_error(terms)) : 4;
        each.share[side] = each.rounded[side] ? static_cast<float>(share) : 0;
      }
    }
    is_even = passes_by_norms(tried[0], terms);
  }

  // Two vectors of magnitudes are no further apart than the sum of their angles to a constant one,
  // which bounds |A| |B| from below. The most uneven pair is the worst, and all is in units of its
  // 2-norms. Such vectors are dense, so what both roundings do together is negligible, and an entry
  // moves by hardly more than half a unit.
  [[nodiscard]] MM_HOST_DEVICE bool passes_by_norms(const Level& first, std::int64_t terms) const {
    const double cosines[] = {sqrt(1 - needs[0].unevenness), sqrt(1 - needs[1].unevenness)};
    const double size =
        cosines[0] * cosines[1] - sqrt(needs[0].unevenness * needs[1].unevenness) - 0x1p-10;
    double error = 0;
    for (int side = 0; side < 2; ++side) {
      if (!first.rounded[side]) continue;
      if (needs[1 - side].nonzeros <= 1) return false;
      error += 0.51 * sqrt(static_cast<double>(terms)) * cosines[1 - side] / first.reach[side];
    }
    return error <= allowed_error(terms) * size;
  }

  // Takes the cheapest level, once the guard has counted their segments.
  MM_HOST_DEVICE void decide(const Costs& costs) {
    double least = costs.plain;
    for (int i = 0; i < levels && !is_hopeless(); ++i) {
      const double cost =
          tried[i].count * costs.modulus + static_cast<double>(tried[i].segments) * costs.segment;
      if (cost >= least) continue;
      least = cost;
      level = i;
      count = tried[i].count;
      wide = tried[i].wide;
    }
    gave_up = count == 0 ? 1 : 0;
  }

  // Of the moduli that the passes of one arithmetic have to form.
  [[nodiscard]] MM_HOST_DEVICE int count_if(bool is_wide) const {
    return wide == is_wide ? count : 0;
  }

  [[nodiscard]] MM_HOST_DEVICE bool has_flags() const {
    return count > 0 && tried[level].segments > 0;
  }

  // What a vector is multiplied by. One that is to stay exact gets a power of two, which wastes up
  // to a bit of the reach.
  [[nodiscard]] MM_HOST_DEVICE double scale_of(int side, double norm, Weights weights) const {
    const unsigned dropped = tried[level].rounded[side] && weights.rounded > 0 ? 44 : 52;
    const auto bits = std::bit_cast<std::uint64_t>(tried[level].reach[side] / norm);
    return norm > 0 ? std::bit_cast<double>(bits >> dropped << dropped) : 1;
  }
};

}  // namespace mm::ozaki
