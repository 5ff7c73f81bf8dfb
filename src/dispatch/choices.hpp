// Choosing takes far longer than launching, so each thread remembers its recent choices.
#pragma once

#include "dispatch/chooser.hpp"

namespace mm {

// As choose_kernel(), for a list that follows from the problem. With MATMILL_LOG=1, a choice that
// is not remembered is explained on stderr.
Chosen recall_choice(const Problem& problem, const Gpu& gpu, const Request& request,
                     Operations kernels);

}  // namespace mm
