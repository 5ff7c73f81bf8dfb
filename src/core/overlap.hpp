// Whether strided views share memory.
#pragma once

#include "core/view.hpp"

namespace mm {

// Whether some byte lies in an element of both. Interleaved views, such as two blocks of one array,
// are told apart exactly. Strides so tangled that a bounded search cannot settle it count as
// overlapping. Both views must have passed checked_view.
bool overlap(const View& x, const View& y);

// Whether two entries of the view share an element, by the same search.
bool overlaps_itself(const View& view);

}  // namespace mm
