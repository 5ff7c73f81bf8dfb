// Puts a scheduler, a main loop and an epilogue together as one variant of the persistent kernel.
#pragma once

#include "kernels/sm90/persistent/mainloop.cuh"

namespace mm::sm90 {

// The sizes of a tile and of its pipeline. `chunks` is for each consumer warp's stores.
template <Input input, int tile_m, int tile_n, int stages, int chunks = 2>
struct Sizes {
  static constexpr Shape shape{input, tile_m, tile_n, stages, chunks};
};

// The same for a main loop that reads an unaligned A, and has no registers to hold a tile.
template <int tile_n, int stages>
struct UnalignedSizes {
  static constexpr Shape shape{.tile_m = UnalignedShape::vectors,
                               .tile_n = tile_n,
                               .stages = stages,
                               .holds = false,
                               .unaligned_a = true};
};

// What each part is told of the whole.
template <class Sizes, bool ping_pong, Summation summation, Store store>
struct Config {
  static constexpr Shape shape = [] {
    Shape whole = Sizes::shape;
    whole.ping_pong = ping_pong;
    whole.summation = summation;
    whole.store = store;
    return whole;
  }();

  static_assert(shape.consumer_rows() % 64 == 0 && shape.tile_n % 16 == 0 && shape.tile_n <= 256);
  static_assert(shape.widest_a().strip_lines() % 16 == 0 &&
                    shape.widest_b().strip_lines() % 16 == 0,
                "a block's share of a k-tile is whole spans of the swizzle");
  static_assert(shape.shared_bytes() <= shared_capacity);
};

template <class Scheduler, class Mainloop, class Epilogue>
void launch_instance(const Setup& setup) {
  const int cluster = setup.plan.cluster.size();
  launch<Kernel<Scheduler, Mainloop, Epilogue>>(
      {typename Scheduler::Params(setup), typename Mainloop::Params(setup),
       typename Epilogue::Params(setup)},
      static_cast<unsigned>(setup.plan.clusters * cluster), setup.shape.shared_bytes(), cluster,
      setup.launch.stream);
}

template <class>
struct Unfiltered {};

// With a last argument there is a second instance, for problems that have a filter.
template <class Sizes, template <class> class Scheduler, template <class> class Mainloop,
          template <class> class Epilogue, template <class> class Filtered = Unfiltered>
Variant variant(const char* name, const char* summary) {
  constexpr bool ping_pong = std::is_same_v<Scheduler<Sizes>, PingPong<Sizes>>;
  // The parts' traits do not depend on one another.
  using Bare = Config<Sizes, ping_pong, Summation::plain, Store::none>;
  using C = Config<Sizes, ping_pong, Mainloop<Bare>::summation, Epilogue<Bare>::kind>;
  Variant made{name,
               summary,
               C::shape,
               Epilogue<C>::fuses,
               launch_instance<Scheduler<C>, Mainloop<C>, Epilogue<C>>,
               nullptr,
               Epilogue<C>::reduce};
  if constexpr (!std::is_same_v<Filtered<C>, Unfiltered<C>>)
    made.launch_filtered = launch_instance<Scheduler<C>, Mainloop<C>, Filtered<C>>;
  return made;
}

}  // namespace mm::sm90
