// Where workspace comes from, in graphs and beside them, and when it goes back.
#include <algorithm>
#include <thread>

#include "support/cuda.hpp"
#include "support/fixture.hpp"

namespace matmill::test {
namespace {

using Graph = std::shared_ptr<CUgraph_st>;

Graph owned(cudaGraph_t graph) { return {graph, cudaGraphDestroy}; }

std::shared_ptr<CUgraphExec_st> instantiated(const Graph& graph) {
  cudaGraphExec_t executable = nullptr;
  cuda(cudaGraphInstantiateWithFlags(&executable, graph.get(), 0));
  return {executable, cudaGraphExecDestroy};
}

class Workspace : public OnTarget {
 protected:
  // It would like to copy its 64 MB of unaligned input.
  Trial& hungry() {
    Trial& trial =
        prepare({.types = f16, .shape = {4000, 256, 8001}, .a = {.padding = Padding::odd}});
    wanted_ = workspace_size(context(), trial.a.view(), trial.b.view(), trial.c.view());
    return trial;
  }

  Graph captured(const Trial& trial, int products = 1) {
    cuda(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeGlobal));
    for (int i = 0; i < products; ++i) launch(trial, {.stream = stream_.get()});
    cudaGraph_t graph = nullptr;
    cuda(cudaStreamEndCapture(stream_.get(), &graph));
    return owned(graph);
  }

  void SetUp() override {
    OnTarget::SetUp();
    if (!IsSkipped()) stream_ = make_stream();
  }

  static std::int64_t free_after_trim() {
    cuda(cudaDeviceSynchronize());
    trim();
    return static_cast<std::int64_t>(context().device().free_bytes);
  }

  std::size_t wanted_ = 0;
  std::shared_ptr<CUstream_st> stream_;
};

TEST_P(Workspace, OfAGraphServesItsClonesParentsAndInstances) {
  Trial& trial = hungry();
  Graph graph = captured(trial);
  cudaGraph_t raw = nullptr;
  cuda(cudaGraphClone(&raw, graph.get()));
  Graph clone = owned(raw);
  cuda(cudaGraphCreate(&raw, 0));
  Graph parent = owned(raw);
  cudaGraphNode_t node = nullptr;
  cuda(cudaGraphAddChildGraphNode(&node, parent.get(), nullptr, 0, graph.get()));
  std::vector instances{instantiated(graph), instantiated(graph), instantiated(clone),
                        instantiated(parent)};
  graph = clone = parent = nullptr;
  for (auto& instance : instances) {
    free_after_trim();
    trial.c.restore();
    cuda(cudaGraphLaunch(instance.get(), stream_.get()));
    instance = nullptr;
    EXPECT_TRUE(trial.check());
  }
}

TEST_P(Workspace, OfAGraphIsSharedByItsProductsAndEndsWithIt) {
  Trial& trial = hungry();
  if (wanted_ < 50'000'000) GTEST_SKIP() << "this GPU's method needs little workspace";
  launch(trial);  // Loading a kernel needs memory too.
  const std::int64_t before = free_after_trim();
  Graph graph = captured(trial, 20);
  const auto taken = static_cast<std::size_t>(before - free_after_trim());
  EXPECT_GE(taken, wanted_);
  EXPECT_LT(taken, 2 * wanted_);
  graph = nullptr;
  // CUDA gives notice on a thread of its own.
  for (int tries = 0; tries < 1000 && free_after_trim() < before; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  EXPECT_EQ(free_after_trim(), before);
}

TEST_P(Workspace, IsKeptUntilItIsTrimmed) {
  Trial& trial = hungry();
  launch(trial);
  const std::int64_t before = free_after_trim();
  launch(trial);
  EXPECT_TRUE(trial.check());
  EXPECT_LE(context().device().free_bytes, before - wanted_);
  EXPECT_EQ(free_after_trim(), before);
}

TEST_P(Workspace, ComesFromTheCallersAllocatorWhichMayHaveLess) {
  Trial& trial = hungry();
  if (wanted_ == 0) GTEST_SKIP() << "this GPU's method needs no workspace";
  struct Allocator {
    Memory memory;
    std::vector<std::size_t> asked{};
  };
  const auto allocate = [](std::size_t bytes, void* user) -> void* {
    auto& own = *static_cast<Allocator*>(user);
    own.asked.push_back(bytes);
    return bytes <= own.memory.size() ? own.memory.data() : nullptr;
  };
  for (const std::size_t bytes : {wanted_, wanted_ / 3}) {
    Allocator allocator{Memory(Where::gpu, bytes)};
    trial.c.restore();
    launch(trial, {.allocate = allocate, .allocate_user = &allocator});
    EXPECT_TRUE(trial.check());
    ASSERT_FALSE(allocator.asked.empty());
    EXPECT_EQ(allocator.asked.front(), wanted_);
    EXPECT_LE(std::ranges::count_if(allocator.asked, [&](auto each) { return each <= bytes; }), 1);
  }
}

TEST_P(Workspace, LeavesAnotherThreadsCaptureAlone) {
  Trial& trial = hungry();
  Trial streamed(Where::cpu, {.types = f32, .shape = {331, 347, 139}});
  const Memory mark(Where::gpu, 1);
  const auto aside = make_stream();
  const auto graph = capture(stream_.get(), [&] {
    cuda(cudaMemsetAsync(mark.data(), 1, 1, stream_.get()));
    std::thread([&] {
      const Context fresh = Context::gpu(0);
      ran(try_gemm(fresh, trial.a.view(), trial.b.view(), trial.c.view(), {.stream = aside.get()}));
      EXPECT_NO_THROW({
        multiply(streamed.a.view(), streamed.b.view(), streamed.c.view(), {.device = "0"});
        trim();
      });
    }).join();
  });
  cuda(cudaGraphLaunch(graph.get(), stream_.get()));
  EXPECT_TRUE(trial.check());
  EXPECT_TRUE(streamed.check());
}

MATMILL_TEST_ON(Workspace, std::vector{gpu_targets().front()});

}  // namespace
}  // namespace matmill::test
