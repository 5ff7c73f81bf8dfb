// The register-tiled kernel, in four sizes.
#include "kernels/common/dependent_launch.cuh"
#include "kernels/simt/fma/multiply.cuh"
#include "kernels/simt/fma/store.cuh"

namespace mm::fma {
namespace {

// Warps down and across, a thread's quads down and across, depth, resident blocks.
using Large = Config<2, 4, 4, 2, 8, 1>;
using Medium = Config<4, 2, 2, 2, 8, 2>;
using Small = Config<2, 2, 2, 1, 16, 3>;
using Least = Config<2, 1, 1, 1, 32, 4>;

template <class C, Access a_access, Access b_access>
__global__ void __launch_bounds__(C::threads, C::resident)
    tiles(const __grid_constant__ Params params) {
  __shared__ typename C::Storage storage;
  begin_product();
  wait_for_operands();
  if (params.wanted != nullptr && *params.wanted == 0) return;
  const Job job = params.schedule.job(blockIdx.x);
  if (!params.schedule.needs(job)) return;
  __shared__ Job kept;  // If there are no registers for it.
  if (C::is_crowded && threadIdx.x == 0) kept = job;
  Accumulators<C> sums = {};
  multiply<C, a_access, b_access>(params, job, storage.stages, sums);
  __syncthreads();  // The strips share memory with the stages.
  store<C>(params, C::is_crowded ? Job(kept) : job, sums, storage.strips[C::warp()]);
}

Access access_to(const View& view) {
  if (has_aligned_rows(view) && view.cols % 4 == 0) return Access::quads_along_k;
  if (has_aligned_rows(view.transposed()) && view.rows % 4 == 0) return Access::quads_across_lines;
  return Access::singles;
}

// If one operand needs single loads, both get them, which keeps the instances few.
bool needs_singles(const View& a, const View& b) {
  return access_to(a) == Access::singles || access_to(b) == Access::singles;
}

template <class C>
auto instance(const View& a, const View& b) {
  constexpr Access along = Access::quads_along_k;
  constexpr Access across = Access::quads_across_lines;
  if (needs_singles(a, b)) return tiles<C, Access::singles, Access::singles>;
  if (access_to(a) == along) {
    return access_to(b) == along ? tiles<C, along, along> : tiles<C, along, across>;
  }
  return access_to(b) == along ? tiles<C, across, along> : tiles<C, across, across>;
}

template <class C>
Sizes tile_sizes(const View& a, const View& b) {
  return {C::tile_m, C::tile_n, C::depth, C::resident, !needs_singles(a, b), false};
}

template <class C>
void launch_tiles(const Params& params, const Launch& launch) {
  constexpr std::size_t own = sizeof(typename C::Storage);
  const std::size_t claimed = claimed_bytes(params.schedule, C::resident, own, launch.gpu);
  launch_dependent(instance<C>(params.a, params.b), grid_for(params.schedule.count), C::threads,
                   claimed - own, launch, params);
}

}  // namespace

Family large_tiles() { return {tile_sizes<Large>, launch_tiles<Large>}; }
Family medium_tiles() { return {tile_sizes<Medium>, launch_tiles<Medium>}; }
Family least_tiles() { return {tile_sizes<Least>, launch_tiles<Least>}; }
Family small_tiles() { return {tile_sizes<Small>, launch_tiles<Small>}; }

}  // namespace mm::fma
