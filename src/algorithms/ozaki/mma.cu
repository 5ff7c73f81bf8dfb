// The products of bytes on mma.sync. It is compiled once for each form.
#include "algorithms/ozaki/entry.hpp"
#include "algorithms/ozaki/epilogues.cuh"
#include "kernels/sm80/mma/kernel.cuh"

namespace mm::ozaki {
namespace {

struct OfStrip {
  static constexpr bool stores = false;

  explicit OfStrip(const mma::Setup& setup)
      : strip(*std::any_cast<const Strip*>(setup.launch.fused.epilogue)),
        planes(*std::any_cast<const PlaneCount*>(setup.launch.fused.scheduler)) {}

  __device__ bool wants(int plane) const { return plane < planes(); }

  Strip strip;
  PlaneCount planes;
};

struct Guard : OfStrip {
  using OfStrip::OfStrip;

  // So that the sums are lower bounds even if a GPU's tensor cores round, and do not truncate.
  template <int count>
  __device__ __forceinline__ void take(float (&sums)[count], const Place& place) const {
    for (float& sum : sums) sum *= 1 - 0x1p-7F;
    flag(sums, strip, place);
  }
};

struct Residues : OfStrip {
  using OfStrip::OfStrip;

  template <int count>
  __device__ __forceinline__ void take(std::uint32_t (&sums)[count], const Place& place) const {
    store_residues(sums, strip, place);
  }
};

}  // namespace

template <>
Operations mma_guard_kernels<mma::form>() {
  static const mma::Variant variant =
      mma::variant<mma::Square, mma::Magnitudes, Guard>("guard", "");
  static const OperationList<mma::Product> all({std::span(&variant, 1)});
  return all.list();
}

template <>
Operations mma_residue_kernels<mma::form>() {
  static const mma::Variant list[] = {
#ifndef MATMILL_TURING
      mma::variant<mma::Wide, mma::UnsignedIntegers, Residues>("residues", ""),
#endif
      mma::variant<mma::Square, mma::UnsignedIntegers, Residues>("residues", "")};
  static const OperationList<mma::Product> all({std::span<const mma::Variant>(list)});
  return all.list();
}

}  // namespace mm::ozaki
