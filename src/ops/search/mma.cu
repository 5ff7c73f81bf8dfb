// The screen on mma.sync. It is compiled once for each form.
#include "kernels/sm80/mma/kernel.cuh"
#include "ops/search/bins.cuh"
#include "ops/search/launch.hpp"

namespace mm::search {
namespace {

struct Binned {
  static constexpr bool stores = false;
  static constexpr int span = Method{Screen::mma}.span();
  static_assert(span == mma::Square::warp_n);

  explicit Binned(const mma::Setup& setup)
      : arguments(*std::any_cast<const Arguments*>(setup.launch.fused.epilogue)) {}

  __device__ bool wants(int) const { return true; }

  template <class Sum>
  __device__ __forceinline__ void take(Sum (&sums)[span / 2], const Place& place) const {
    if (place.col >= arguments.search.corpus.rows) return;
    float factors[2];
    load_factors(arguments, place.row, factors);
    const auto* columns = reinterpret_cast<const float4*>(arguments.scratch.columns + place.col);
    keep_bins<span>(arguments, sums, place.row, place.col, factors,
                    [&](int j) { return columns[4 * j + lane() % 4]; });
  }

  Arguments arguments;
};

template <class Mainloop>
Operations screen() {
  static const mma::Variant variant = mma::variant<mma::Square, Mainloop, Binned>("screen", "");
  static const OperationList<mma::Product> all({std::span(&variant, 1)});
  return all.list();
}

}  // namespace

template <>
Operations mma_screen<mma::form>(Type type) {
  if (type == Type::i8) return screen<mma::Integers>();
#ifndef MATMILL_TURING
  if (type == Type::bf16) return screen<mma::Plain<Type::bf16>>();
#endif
  return screen<mma::Plain<Type::f16>>();
}

}  // namespace mm::search
