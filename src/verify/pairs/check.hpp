// Checks a whole result entry by entry. A stored result is checked in full.
// One that is seen once, in pieces, is checked in the rows that there is time and room for.
#pragma once

#include "verify/verify.hpp"

namespace mm::verify {

HostDemand pair_check_memory(const Job& job);

std::unique_ptr<Verifier> make_pair_check(const Job& job, std::uint64_t allowance);

}  // namespace mm::verify
