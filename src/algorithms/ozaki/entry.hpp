// The emulation of f64 as an operation.
#pragma once

#include <memory>

#include "kernels/sm80/mma/variant.hpp"

namespace mm::ozaki {

// What it may ask for. The first two lists are products of bytes, which take a PlaneCount through
// Fused::scheduler and a Strip through Fused::epilogue.
struct Kernels {
  Operations guard;
  Operations residues;
  Operations fallback;  // As dmma::fallback_kernels(). The first that the GPU can run is used.
};

Operations sm90_guard_kernels();
Operations sm90_residue_kernels();
template <mma::Form>
Operations mma_guard_kernels();
template <mma::Form>
Operations mma_residue_kernels();

std::unique_ptr<Operation> make_algorithm(const Kernels& kernels);

}  // namespace mm::ozaki
