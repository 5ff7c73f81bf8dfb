// Any normalized problem, as calls of OpenBLAS or oneDNN on tiles. A matrix that BLAS cannot take
// as it is (narrow, or with odd strides) is copied a tile at a time into workspace, in a type that
// it can.
#pragma once

#include <cstddef>

#include "core/problem.hpp"

namespace mm {

// The second is for a problem that it does not refuse, and falls back on the first.
enum class CpuKernel { openblas, onednn };

// What cpu_product would like, up to `limit`.
std::size_t cpu_workspace_bytes(const Problem& problem, CpuKernel kernel, std::size_t limit);

// `workspace` holds cpu_workspace_bytes(problem, kernel, limit).
void cpu_product(const Problem& problem, CpuKernel kernel, void* workspace, std::size_t limit);

}  // namespace mm
