// What bounds the error of a distance, for the passes that form it and for the check.
#pragma once

namespace mm {

// A squared distance is taken from a product only if the two vectors' squared distances from the
// pivot add up to at most this many times itself. Its relative error is that many times a
// product's.
inline constexpr double most_cancellation = 16;

}  // namespace mm
