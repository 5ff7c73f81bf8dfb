// Reads a suite: a CSV file with a case on each line.
#pragma once

#include <string>
#include <vector>

#include "bench/gemm/case.hpp"

namespace mm::bench {

// The header names the columns group, type, op, m, n, k and batch, in any order and among others.
// Lines above it, and blank ones, are passed over.
std::vector<Case> read_suite(const std::string& path);

}  // namespace mm::bench
