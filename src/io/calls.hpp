// Genotypes as PLINK packs them: four calls to a byte, from its low bits up.
#pragma once

#include <cmath>
#include <cstdint>

#include "io/source.hpp"

namespace mm {

inline constexpr std::int64_t calls_per_byte = 4;
inline constexpr char four_missing_calls = 0x55;

// A count of the first allele, or NaN.
MM_HOST_DEVICE constexpr float call_in(unsigned byte, std::int64_t place) {
  const unsigned code = byte >> (2 * (place % calls_per_byte)) & 3U;
  return code == 0 ? 2 : code == 1 ? NAN : code == 2 ? 1 : 0;
}

// The bytes that hold a window of calls, which starts on a whole byte of each stored line.
inline Window packed_window(const Window& calls, bool column_major) {
  if (column_major) return packed_window(calls.transposed(), false).transposed();
  return {calls.row, calls.col / calls_per_byte, calls.rows, ceil_div(calls.cols, calls_per_byte)};
}

}  // namespace mm
