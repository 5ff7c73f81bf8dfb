// The products of bytes: the Hopper main loop, for as many planes as the GPU has decided on.
#include "kernels/hopper/kernel.cuh"
#include "kernels/ozaki/finish.cuh"

namespace mm::ozaki {
namespace {

namespace ptx = hopper::ptx;

struct Named {
  static constexpr hopper::Shape shape = product_shape;
};
using C = hopper::Config<Named>;

__constant__ const std::array gpu_moduli{moduli<1>, moduli<2>};

template <bool weighs>
__global__ void __launch_bounds__(hopper::threads, 1)
    multiply_planes(const __grid_constant__ hopper::Params loads,
                    const __grid_constant__ Strip strip) {
  extern __shared__ __align__(1024) char shared[];
  const ptx::SharedAddress storage = ptx::shared_address(shared);
  const int warp = ptx::warp_index();
  hopper::begin_block<C>(loads, storage, warp);
  await_previous_kernel();
  const hopper::Schedule& schedule = loads.schedule;
  const int parts = strip.a.parts();
  const int planes = !weighs                            ? parts * strip.findings->count
                     : strip.findings->wants_exposure() ? 1
                                                        : 0;
  const int patches = __shfl_sync(~0U, planes, 0) * schedule.patches.count();
  if (patches == 0) return;

  hopper::Ring<C> ring(storage, loads);
  if (warp < 4) {
    ptx::release_registers<40>();
    if (warp == 0 && ptx::elect_one()) hopper::produce(loads, ring, patches, {false, false});
    return;
  }
  ptx::claim_registers<232>();
  const hopper::Seat<C> seat{loads.cluster};
  for (int index = seat.cluster; index < patches; index += seat.clusters) {
    const hopper::Patch patch = schedule[index];
    const int row = seat.first_row(patch) + (warp - 4) * Cells::rows;
    hopper::Sums<C> sums{};
    hopper::multiply(ring, (warp / 4 - 1) * 64, schedule.k_tiles, sums, [](int) {});
    if constexpr (weighs) {
      record_exposure(sums.value[0], strip, row, seat.first_col(patch));
    } else {
      keep_residues(sums.value[0], gpu_moduli[parts - 1][patch.matrix / parts], strip.cells, row,
                    seat.first_col(patch), patch.matrix);
    }
  }
}

template <bool weighs>
void launch(const hopper::Params& loads, int blocks, const Strip& strip, cudaStream_t stream) {
  void* arguments[] = {const_cast<hopper::Params*>(&loads), const_cast<Strip*>(&strip)};
  launch_kernel(
      reinterpret_cast<const void*>(&multiply_planes<weighs>),
      {static_cast<unsigned>(blocks), hopper::threads, sizeof(C::Storage), loads.cluster.size()},
      arguments, stream);
}

}  // namespace

void launch_weigh(const hopper::Params& loads, int blocks, const Strip& whole,
                  cudaStream_t stream) {
  launch<true>(loads, blocks, whole, stream);
}

void launch_multiply(const hopper::Params& loads, int blocks, const Strip& strip,
                     cudaStream_t stream) {
  launch<false>(loads, blocks, strip, stream);
}

}  // namespace mm::ozaki
