#include "ops/search/launch.hpp"

#include "dispatch/chooser.hpp"
#include "gpu/context.hpp"
#include "kernels/common/layout.hpp"

namespace mm::search {
namespace {

// Each term loses up to 1.5 u in a tensor core, and half as much again in the norms and the score.
// Rounding to f16 moves each entry by up to 2^-11 of itself.
float error_of(const Sizes& sizes) {
  return static_cast<float>(2 * sizes.length + 128) * 0x1p-24F +
         (sizes.type == Type::f32 ? 0x1p-10F + 0x1p-18F : 0);
}

// Empty if the GPU has none that can be trusted.
Operations screen_of(Screen screen, Type type, const Gpu& gpu) {
  if (screen == Screen::none || (type != Type::i8 && gpu.rounding_fault != nullptr)) return {};
#ifndef MATMILL_NO_SM90
  if (screen != Screen::mma) return sm90_screen(screen, type);
#endif
  return gpu.architecture->turing_mma ? mma_screen<mma::Form::turing>(type)
                                      : mma_screen<mma::Form::ampere>(type);
}

}  // namespace

void Search::launch(CUstream_st* stream) const {
  const Gpu gpu = current_share();
  const bool copied = queries.type == Type::f32;
  const Operations screen = screen_of(method.screen, copied ? Type::f16 : queries.type, gpu);
  const Arguments arguments{*this, Scratch(sizes(), screen.empty() ? Method{} : method, scratch),
                            error_of(sizes())};
  if (screen.empty()) return launch_scan(arguments, stream);
  const Scratch& own = arguments.scratch;
  check_cuda(cudaMemsetAsync(own.wild.count, 0, 2 * sizeof *own.wild.count, stream),
             "clear a count");
  launch_measure(arguments, stream);
  const View unused =
      Arena().take(queries.type == Type::i8 ? Type::i32 : Type::f32, queries.rows, corpus.rows, 1);
  const Problem product{.a = copied ? own.queries : queries,
                        .b = (copied ? own.corpus : corpus).transposed(),
                        .addend = unused,
                        .dst = unused};
  launch_cheapest(screen, product, {gpu, own.keys, 256, stream, {}, {.epilogue = &arguments}});
  launch_rerank(arguments, gpu, stream);
  launch_sweep(arguments, gpu, stream);
}

}  // namespace mm::search
