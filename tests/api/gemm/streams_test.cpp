// How gemm lives with a caller's own use of CUDA: streams, graphs, errors and memory.
#include "support/cuda.hpp"
#include "support/fixture.hpp"

namespace matmill::test {
namespace {

using Streams = OnTarget;

// The first would like workspace, the second needs none, and the third can be emulated. The rest
// need their operands prepared.
const std::array<Case, 6>& cases() {
  static const std::array list{
      Case{.types = f16, .shape = {64, 64, 16384}},  Case{.types = bf16, .shape = {331, 347, 139}},
      Case{.types = f32, .shape = {331, 347, 139}},  Case{.types = i8, .shape = {331, 347, 139}},
      Case{.types = e4m3, .shape = {331, 347, 139}}, Case{.types = c64, .shape = {331, 347, 139}}};
  return list;
}

// Nothing waits between the allocation, the fill, the product and the release.
TEST_P(Streams, WorkIsOrderedOnTheStream) {
  const auto owner = make_stream();
  cudaStream_t stream = owner.get();
  for (const Case& spec : cases()) {
    Trial& trial = prepare(spec);
    const Memory& source = trial.a.memory();
    void* copy = nullptr;
    cuda(cudaMallocAsync(&copy, source.size(), stream));
    for (int i = 0; i < 20; ++i) cuda(cudaMemsetAsync(copy, 0xff, source.size(), stream));
    cuda(cudaMemcpyAsync(copy, source.data(), source.size(), cudaMemcpyDefault, stream));
    View a = trial.a.view();
    a.data = static_cast<char*>(copy) + (static_cast<unsigned char*>(a.data) - source.data());
    const Status status = try_gemm(context(), a, trial.b.view(), trial.c.view(),
                                   options_for(spec, {.stream = stream}));
    cuda(cudaMemsetAsync(copy, 0xff, source.size(), stream));
    cuda(cudaFreeAsync(copy, stream));
    if (!ran(status)) continue;
    EXPECT_TRUE(trial.check());
  }
}

// Each product reads the one before, so a launch that starts too early gives a wrong result.
TEST_P(Streams, ChainedProductsSeeEachOther) {
  constexpr Index side = 328;
  constexpr Index steps = 9;
  const auto rotation = [](Index by) -> Fill {
    return [by](Index row, Index col, Index) { return col == (row + by) % side ? 1 : 0; };
  };
  Trial& trial = prepare({.types = f16, .shape = {side, side, side}, .fill_b = rotation(steps)});
  const Operand step(where(), Role::input, Type::f16, {side, side}, by_rows, rotation(1));
  const Operand other(where(), Role::output, Type::f16, {side, side}, by_rows, constant(0));
  const auto stream = make_stream();
  View from = trial.a.view();
  for (Index i = 0; i < steps; ++i) {
    const View& to = i % 2 == 0 ? trial.c.view() : other.view();
    if (!ran(try_gemm(context(), from, step.view(), to,
                      options_for(trial.spec, {.stream = stream.get()})))) {
      return;
    }
    from = to;
  }
  EXPECT_TRUE(trial.check());
}

TEST_P(Streams, GraphCanBeReplayed) {
  const auto stream = make_stream();
  for (const Case& spec : cases()) {
    Trial& trial = prepare(spec);
    bool captured = false;
    const auto graph =
        capture(stream.get(), [&] { captured = launch(trial, {.stream = stream.get()}); });
    if (!captured) continue;
    EXPECT_TRUE(trial.c.current_image() == trial.c.initial_image()) << "it ran during capture";
    for (int replay = 0; replay < 2; ++replay) {
      trial.c.restore();
      cuda(cudaGraphLaunch(graph.get(), stream.get()));
      EXPECT_TRUE(trial.check());
    }
  }
}

TEST_P(Streams, LargeKGivesIdenticalBitsOnFourStreams) {
  allow_refusing_all();
  Trial& trial = prepare(Case{.types = f16, .shape = {64, 64, 65536}}.with_normal_data());
  if (!launch(trial)) return;
  ASSERT_TRUE(trial.check());
  const Bytes expected = trial.c.current_image();

  // The default choice gets the most runs. Some forced kernels take milliseconds for each.
  const std::size_t runs = GetParam().kernel.empty() ? 100 : 12;
  const std::size_t pitch = (expected.size() + 255) / 256 * 256;
  const Memory outputs(where(), runs * pitch);
  for (std::size_t i = 0; i < runs; ++i) outputs.write(trial.c.initial_image(), i * pitch);
  const std::array streams{make_stream(), make_stream(), make_stream(), make_stream()};
  View c = trial.c.view();
  const auto origin = static_cast<unsigned char*>(c.data) - trial.c.memory().data();
  for (std::size_t i = 0; i < runs; ++i) {
    c.data = outputs.data() + i * pitch + origin;
    gemm(context(), trial.a.view(), trial.b.view(), c,
         options_for(trial.spec, {.stream = streams[i % streams.size()].get()}));
  }
  Bytes image(expected.size());
  for (std::size_t i = 0; i < runs; ++i) {
    outputs.read(image, i * pitch);
    ASSERT_TRUE(image == expected) << "run " << i;
  }
}

// With one GPU the current device cannot change, so only the error is really tested there.
TEST_P(Streams, CurrentDeviceAndPendingErrorAreLeftAlone) {
  const int last_gpu = gpu_count() - 1;
  for (const Case& spec : cases()) {
    Trial& trial = prepare(spec);
    cuda(cudaSetDevice(last_gpu));
    ASSERT_EQ(cudaSetDevice(last_gpu + 1), cudaErrorInvalidDevice);
    const bool launched = launch(trial);
    EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
    int current = -1;
    cuda(cudaGetDevice(&current));
    EXPECT_EQ(current, last_gpu);
    cuda(cudaSetDevice(0));
    if (!launched) continue;
    EXPECT_TRUE(trial.check());
  }
}

MATMILL_TEST_ON(Streams, gpu_targets());

// What does not depend on the kernel.
using Contexts = OnTarget;

TEST_P(Contexts, WorkOutlivesItsContext) {
  Trial& trial = prepare(cases()[0]);
  ASSERT_TRUE(ran(try_gemm(Context::gpu(0), trial.a.view(), trial.b.view(), trial.c.view())));
  EXPECT_TRUE(trial.check());
}

TEST_P(Contexts, BlasOrderUsesTheCurrentGpu) {
  Trial& trial = prepare(
      {.types = f32, .shape = {37, 45, 29}, .alpha = 2, .beta = -1, .a = by_cols, .c = by_cols});
  const auto data = [](const Operand& x) { return static_cast<float*>(x.view().data); };
  const auto stream = make_stream();
  ASSERT_TRUE(ran(try_gemm('N', 'T', 37, 45, 29, 2, data(trial.a), trial.a.view().col_stride,
                           data(trial.b), trial.b.view().row_stride, -1, data(trial.c),
                           trial.c.view().col_stride, stream.get())));
  EXPECT_TRUE(trial.check());
}

// The product would like to copy 64 MB of unaligned input, and a new context's pool is empty.
TEST_P(Contexts, LargeShareOfTheGpuTakenMeansASlowerMethod) {
  Trial& trial = prepare({.types = f16, .shape = {4000, 64, 8001}, .a = {.padding = Padding::odd}});
  // Loading a kernel needs memory too, so all that could be chosen are loaded first.
  for (std::size_t limit = 1U << 25U; limit > 0; limit /= 2) {
    ASSERT_TRUE(launch(trial, {.workspace_limit = limit}));
    trial.c.restore();
  }
  const Context fresh = Context::gpu(0);
  std::vector<Memory> taken;
  for (std::size_t piece = std::size_t{1} << 36U; piece >= 1U << 24U; piece /= 2) {
    while (fresh.device().free_bytes > piece + (1U << 25U)) taken.emplace_back(where(), piece);
  }
  ASSERT_TRUE(ran(try_gemm(fresh, trial.a.view(), trial.b.view(), trial.c.view())));
  EXPECT_TRUE(trial.check());
}

MATMILL_TEST_ON(Contexts, std::vector{gpu_targets().front()});

}  // namespace
}  // namespace matmill::test
