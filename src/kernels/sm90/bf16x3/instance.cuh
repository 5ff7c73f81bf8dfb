// Puts a scheduler and an epilogue together with the bf16x3 main loop.
#pragma once

#include "kernels/sm90/bf16x3/store.cuh"

namespace mm::sm90::bf16x3 {

template <Shape shape, class Scheduler, class Epilogue>
Variant variant(const char* name, const char* summary, bool inner = false) {
  const auto start = [](const Setup& setup) {
    launch<Kernel<Scheduler, Mainloop<shape>, Epilogue>>(
        {typename Scheduler::Params(setup), LoadParams(setup), typename Epilogue::Params(setup)},
        static_cast<unsigned>(std::min(setup.schedule.count, setup.launch.gpu.processors)),
        shape.shared_bytes(), 1, setup.launch.stream);
  };
  return {name, summary, shape, inner, start, Epilogue::reduce};
}

}  // namespace mm::sm90::bf16x3
