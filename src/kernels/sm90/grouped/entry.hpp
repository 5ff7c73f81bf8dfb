// The variants of the grouped kernel as operations.
#pragma once

#include "kernels/operation.hpp"

namespace mm::sm90::grouped {

Operations kernels();

}  // namespace mm::sm90::grouped
