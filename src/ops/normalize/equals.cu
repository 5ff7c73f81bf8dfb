#include "ops/normalize/equals.hpp"

#include "ops/select/segment.cuh"

namespace mm {
namespace {

using namespace picking;

template <class T>
__global__ void __launch_bounds__(sifting_threads) match_equals(MatchEquals pass) {
  follow_prerequisite();
  const Candidates block{.sums = pass.sums, .absolute = true, .filter = pass.filter};
  if (warp_unit() >= stretches_in(block.sums.rows, block.sums.cols)) return;
  sift_stretch<T>(
      block, [](std::int64_t) { return static_cast<T>(nearly_one); },
      [&](std::int64_t row, const Segment<T>& segment, unsigned mask) {
        segment.for_each(mask, 0, [&](const Pick& pick) { pass.match<T>(row, pick.index); });
      });
}

}  // namespace

void MatchEquals::launch(cudaStream_t stream) const {
  launch_dependent(sums.type == Type::f64 ? match_equals<double> : match_equals<float>,
                   grid_for_warps(stretches_in(sums.rows, sums.cols)), sifting_threads, 0, stream,
                   *this);
}

}  // namespace mm
