// Streams a matrix from a source to a sink, on the host.
#pragma once

#include <cstdint>

#include "io/sink.hpp"
#include "io/source.hpp"
#include "stream/progress.hpp"

namespace mm {

// Entries are rounded to `type`. A `host_memory` of 0 means the default. The result is one block.
void copy_matrix(const Source& source, const Sink& sink, Type type, std::uint64_t host_memory,
                 const Progress& progress);

}  // namespace mm
