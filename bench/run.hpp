// Runs cases on the first GPU, or on the CPU if there is none, and prints the results.
#pragma once

#include <string>
#include <vector>

#include "bench/case.hpp"

namespace mm::bench {

// `kernels` is empty for the library's choice, or {"all"}, or names. Throws
// MATMILL_VERIFICATION_FAILED, after printing it, for a result that is wrong.
void run(const std::vector<Case>& cases, const std::vector<std::string>& kernels, bool json);

}  // namespace mm::bench
