// oneDNN, for the CPU's own i8 and bf16 instructions. It is opened at run time, if it is there.
#pragma once

#include <cstdint>

#include "core/problem.hpp"

namespace mm::onednn {

// It may add 128 to each entry of one factor, and an i32 holds any sum of this many such terms.
inline constexpr std::int64_t max_i8_depth = 1 << 15;

// Why it cannot serve this type on this machine, or null. The first call loads the library.
const char* unusable(Type type);

// Likewise for a problem's factors.
const char* refusal(const Problem& problem);

// dst = a * b, for a single matrix of a problem that it does not refuse, and with no scalars or
// epilogue. dst is i32, or else f32 or bf16, and has plain rows. It returns false, with dst
// undefined, if the result would not keep our rules or oneDNN has no fast way to it.
bool multiply(const View& dst, const View& a, const View& b, const Needed& needed);

}  // namespace mm::onednn
