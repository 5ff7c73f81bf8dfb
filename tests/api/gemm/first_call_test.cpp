// A program of its own, with one test: nothing may have made a context or loaded a kernel before.
#include "support/cuda.hpp"
#include "support/trial.hpp"

namespace matmill::test {
namespace {

TEST(FirstCall, IsCapturedInAGraph_gpu) {
  int count = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess) {
    GTEST_SKIP() << cudaGetErrorString(error);
  }
  // This shape would like workspace.
  Case spec{.types = f16, .shape = {64, 64, 65536}, .a = by_cols, .b = by_cols, .c = by_cols};
  Trial trial(Where::gpu, spec);
  spec.fill_a = [once = spec.fill_a](Index i, Index p, Index) { return 2 * once(i, p, 0); };
  const Trial doubled(Where::gpu, spec);

  const auto data = [](const Operand& x) { return static_cast<__half*>(x.view().data); };
  const auto stream = make_stream();
  Status status = Status::ok;
  const auto graph = capture(stream.get(), [&] {
    status = try_gemm('N', 'N', 64, 64, 65536, 1, data(trial.a), trial.a.view().col_stride,
                      data(trial.b), trial.b.view().col_stride, 0, data(trial.c),
                      trial.c.view().col_stride, stream.get());
  });
  if (status == Status::no_device) GTEST_SKIP() << last_error();
  ASSERT_EQ(status, Status::ok) << last_error();

  cuda(cudaGraphLaunch(graph.get(), stream.get()));
  EXPECT_TRUE(trial.check());
  trial.a.memory().write(doubled.a.initial_image());
  cuda(cudaGraphLaunch(graph.get(), stream.get()));
  EXPECT_TRUE(doubled.checker(trial.c.values(trial.c.current_image())));
}

}  // namespace
}  // namespace matmill::test
