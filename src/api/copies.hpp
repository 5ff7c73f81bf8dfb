// Inputs that must be unpacked share the host budget with the job that reads them.
#pragma once

#include <functional>
#include <vector>

#include "io/source.hpp"

namespace mm {

// What one operand may take of a host budget, which is 0 for the default.
Room room_within(std::uint64_t host_memory);

// Calls `work` with what the copies of the sources leave of the budget, and returns what they take.
// If that is too little they go to disk, and it is called again. They are made first, while that
// can still be cancelled and has claimed no output, unless `poll` is empty. A source can be null.
std::uint64_t beside_copies(const std::vector<SourcePtr>& sources, std::uint64_t host_memory,
                            const Poll& poll, const std::function<void(std::uint64_t)>& work);

}  // namespace mm
