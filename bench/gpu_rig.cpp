// Every contender is captured in a graph and replayed, over enough copies of the matrices that none
// is still in the L2 cache when its turn comes again.
#include <algorithm>

#include "bench/case.hpp"
#include "bench/gpu_sample.hpp"
#include "bench/rig.hpp"
#include "kernels/cublas/library.hpp"
#include "kernels/cuda.hpp"
#include "kernels/layout.hpp"
#include "kernels/passes.hpp"

namespace mm::bench {
namespace {

constexpr std::size_t opponent_workspace = 256'000'000;
constexpr int opponent_methods = 8;
constexpr std::int64_t most_copies = 1024;
constexpr double graph_seconds = 2e-3;  // Long enough that the gap between replays does not count.

using Memory = Owned<void*, cudaFree>;
using Multiply = std::function<void(const Problem&)>;

Memory allocate(std::size_t bytes) {
  void* memory = nullptr;
  check_cuda(cudaMalloc(&memory, bytes), "allocate the benchmark's memory");
  return Memory(memory);
}

class GpuRig final : public Rig {
 public:
  GpuRig(matmill::Context context, const Problem& problem, const Family* data)
      : context_(std::move(context)) {
    int cache = 0;
    check_cuda(cudaDeviceGetAttribute(&cache, cudaDevAttrL2CacheSize, 0), "ask about the GPU");
    Arena measure;
    place(problem, measure);
    const std::int64_t copies =
        std::min(ceil_div(3 * std::int64_t{cache}, measure.used()), most_copies);
    matrices_ = allocate(measure.used() * static_cast<std::size_t>(copies));
    Arena arena(matrices_.get());
    for (std::int64_t i = 0; i < copies; ++i) {
      const Problem& copy = copies_.emplace_back(place(problem, arena));
      if (data != nullptr) continue;
      launch_generate(as_stored(copy.a), {Distribution::normal, 1}, 0, 0, stream_.get());
      launch_generate(as_stored(copy.b), {Distribution::normal, 2}, 0, 0, stream_.get());
    }
    if (data == nullptr) return;
    upload(*data, Side::a, &Problem::a);
    upload(*data, Side::b, &Problem::b);
  }

  Contender ours(const char* kernel) override {
    matmill::GemmOptions options{.stream = stream_.get(), .kernel = kernel};
    const matmill::GemmChoice choice = call(matmill::choose, context_, copies_.front(), options);
    options.workspace = workspaces_.emplace_back(allocate(choice.workspace_bytes)).get();
    options.workspace_bytes = choice.workspace_bytes;
    return enter(choice.kernel, [&](const Problem& copy) { gemm(context_, copy, options); });
  }

  std::vector<Contender> opponents() override {
    std::vector<Contender> found;
    const Problem first = normalized(copies_.front());
    if (cublas::missing() != nullptr || cublas::refusal(first) != nullptr) return found;
    // Its best f32 without tensor cores is the opponent of both auto and strict.
    Problem described = first;
    if (first.precision == Precision::strict) described.precision = Precision::automatic;
    const cublas::Product product(described);
    void* workspace = workspaces_.emplace_back(allocate(opponent_workspace)).get();
    for (const auto& method : product.methods(opponent_methods, opponent_workspace, false)) {
      found.push_back(enter("cublas", [&](const Problem& copy) {
        product.launch(normalized(copy), method.algo, workspace, opponent_workspace, stream_.get());
      }));
    }
    return found;
  }

 private:
  static Problem place(Problem problem, Arena& arena) {
    for (View* view : {&problem.a, &problem.b, &problem.dst})
      view->data = arena.take(bytes_of(*view));
    problem.addend = problem.dst;
    return problem;
  }

  void upload(const Family& data, Side side, View Problem::*operand) {
    View host = copies_.front().*operand;
    const auto bytes = static_cast<std::size_t>(bytes_of(host));
    const auto values = std::make_unique_for_overwrite<float[]>(bytes / sizeof(float));
    host.data = values.get();
    data.fill(side, host);
    for (const Problem& copy : copies_) {
      check_cuda(cudaMemcpyAsync((copy.*operand).data, host.data, bytes, cudaMemcpyHostToDevice,
                                 stream_.get()),
                 "upload the data");
    }
    check_cuda(cudaStreamSynchronize(stream_.get()), "upload the data");
  }

  double time(const std::function<void()>& enqueue) {
    check_cuda(cudaEventRecord(start_.get(), stream_.get()), "start the clock");
    enqueue();
    check_cuda(cudaEventRecord(stop_.get(), stream_.get()), "stop the clock");
    check_cuda(cudaEventSynchronize(stop_.get()), "run the benchmark");
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "read the clock");
    return 1e-3 * milliseconds;
  }

  std::shared_ptr<CUgraphExec_st> capture(const Multiply& multiply, std::size_t products) {
    check_cuda(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeGlobal), "start a graph");
    for (std::size_t i = 0; i < products; ++i) multiply(copies_[i % copies_.size()]);
    cudaGraph_t graph = nullptr;
    check_cuda(cudaStreamEndCapture(stream_.get(), &graph), "capture a graph");
    const Owned<cudaGraph_t, cudaGraphDestroy> owner(graph);
    cudaGraphExec_t executable = nullptr;
    check_cuda(cudaGraphInstantiate(&executable, graph, 0), "build a graph");
    return {executable, Destroyer<cudaGraphExecDestroy>{}};
  }

  Errors error_of(const Problem& problem) {
    const SampleGrid grid(problem);
    std::vector<Sample> samples(static_cast<std::size_t>(grid.size()));
    const std::size_t bytes = samples.size() * sizeof(Sample);
    const Memory on_gpu = allocate(bytes);
    time(
        [&] { launch_sampling(problem, grid, static_cast<Sample*>(on_gpu.get()), stream_.get()); });
    check_cuda(cudaMemcpy(samples.data(), on_gpu.get(), bytes, cudaMemcpyDeviceToHost),
               "fetch the samples");
    return errors_of(samples);
  }

  // The result that is checked comes from the very graph that is timed.
  Contender enter(std::string kernel, const Multiply& multiply) {
    const Problem& first = copies_.front();
    multiply(first);  // Loads the code.
    const double once = time([&] { multiply(first); });
    const auto products = static_cast<std::size_t>(
        round_up(static_cast<std::int64_t>(graph_seconds / once) + 1, copies_.size()));
    const auto replay = [this, graph = capture(multiply, products)](int times) {
      return time([&] {
        for (int i = 0; i < times; ++i) {
          check_cuda(cudaGraphLaunch(graph.get(), stream_.get()), "replay a graph");
        }
      });
    };
    // All ones is NaN in every type.
    check_cuda(cudaMemsetAsync(first.dst.data, 0xff, static_cast<std::size_t>(bytes_of(first.dst)),
                               stream_.get()),
               "spoil C");
    double each = replay(1);
    return {std::move(kernel), error_of(first), [=](double seconds) mutable {
              for (;;) {
                const int times = static_cast<int>(1.02 * seconds / each) + 1;
                const double taken = replay(times);
                each = taken / times;
                if (taken >= seconds) return each / static_cast<double>(products);
              }
            }};
  }

  matmill::Context context_;
  OwnedStream stream_ = make_stream();
  OwnedEvent start_ = make_event(cudaEventDefault);
  OwnedEvent stop_ = make_event(cudaEventDefault);
  Memory matrices_;
  std::vector<Problem> copies_;
  std::vector<Memory> workspaces_;
};

}  // namespace

std::unique_ptr<Rig> make_gpu_rig(const matmill::Context& context, const Problem& problem,
                                  const Family* data) {
  return std::make_unique<GpuRig>(context, problem, data);
}

}  // namespace mm::bench
