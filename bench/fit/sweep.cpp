// Thousands of timings have to fit in a minute, so each is far shorter than the benchmark's. It is
// still a graph over matrices that are not in the L2 cache, and is held if power could limit it.
#include <fmt/format.h>

#include <algorithm>

#include "bench/fit/timings.hpp"
#include "bench/gemm/random_shapes.hpp"
#include "bench/rigs/gpu_sample.hpp"
#include "dispatch/list.hpp"
#include "gpu/gpu.hpp"
#include "kernels/common/layout.hpp"
#include "kernels/cublas/library.hpp"
#include "kernels/passes/convert.hpp"
#include "runtime/cuda.hpp"

namespace mm::bench {
namespace {

constexpr std::int64_t region_bytes = 4'500'000'000;  // For each of A, B, C and the workspace.
constexpr std::int64_t rotated_bytes = 160'000'000;
constexpr int most_ways_of_a_kernel = 7;
constexpr double held_seconds = 0.025;
constexpr double marking_seconds = 3e-6;  // What the two events add.

using Multiply = std::function<void(const Problem&)>;

// All the ways to form a product, the cheapest first.
std::vector<Chosen> offers_for(const Problem& problem, const Gpu& gpu) {
  std::vector<Chosen> list;
  for (const auto& [operation, tactic] : ways_of(kernel_list(), problem, gpu)) {
    const Offer offer = operation->offer(problem, gpu, tactic);
    if (offer.refusal == nullptr) list.push_back({operation, offer});
  }
  std::ranges::sort(list, {}, [](const Chosen& each) { return each.offer.seconds; });
  return list;
}

class Sweeper {
 public:
  Sweeper() {
    for (auto& region : regions_) {
      void* memory = nullptr;
      check_cuda(cudaMalloc(&memory, region_bytes), "allocate the matrices");
      region.reset(memory);
    }
  }

  Timings measure(const Case& shape, const SweepOptions& options) {
    described_ = describe(shape);
    Timings timings{shape, gpu_.architecture->capability, gpu_, {}};
    const std::vector<Chosen> ways = offers_for(copy(0), gpu_);
    const double least = ways.front().offer.seconds;
    if (1e6 * least < options.least || 1e6 * least > options.most) return timings;
    fill();
    // A large product's time is easier to model, and dearer to measure.
    const double within = 1 + (options.within - 1) / (1 + std::min(least, 1e-3) / 3e-4);
    for (const Chosen& way : ways) {
      const Operation* kernel = way.operation;
      const Offer& offer = way.offer;
      if (offer.seconds > within * least || timings.ways.size() == options.ways) break;
      // One kernel's many ways must not crowd out a kernel whose model is too gloomy.
      const auto same = std::ranges::count(timings.ways, kernel->name(), &Timing::kernel);
      if (offer.workspace_bytes > region_bytes || same == most_ways_of_a_kernel) continue;
      const std::string tactic = describe(*kernel, offer.tactic);
      const Launch launch{gpu_, regions_[3].get(), offer.workspace_bytes, stream_.get(),
                          offer.tactic};
      const Multiply multiply = [&](const Problem& problem) { kernel->launch(problem, launch); };
      if (const double error = check(multiply); !(error <= normal_tolerance(described_))) {
        ++wrong_;
        fmt::print(stderr, "{} {} {}: {}{} has an error of {:.2e}\n", shape.type, shape.op,
                   sizes_of(shape), kernel->name(), tactic, error);
      }
      timings.ways.push_back({kernel->name(), tactic, time(multiply, least)});
    }
    if (options.cublas) timings.cublas_seconds = time_cublas(least);
    return timings;
  }

  [[nodiscard]] int wrong() const { return wrong_; }

 private:
  void fill() {
    const Problem& problem = described_;
    has_references_ = false;
    // Tiny matrices stay in the cache in the benchmark too.
    const std::int64_t each = bytes_of(problem);
    copies_ = each < 32768 ? 16 : ceil_div(rotated_bytes, each);
    for (int i = 0; i < 2; ++i) {
      const View& view = i == 0 ? problem.a : problem.b;
      const std::int64_t line = 256 / size_of(view.type);
      launch_generate(View::row_major(regions_[i].get(), view.type,
                                      ceil_div(bytes_of(view), 256) * copies_, line, line),
                      {Distribution::normal, 1U + i}, 0, 0, stream_.get());
    }
  }

  [[nodiscard]] Problem copy(std::int64_t index) const {
    Problem problem = described_;
    const auto* region = regions_.begin();
    for (View* view : {&problem.a, &problem.b, &problem.dst}) {
      view->data =
          static_cast<char*>(region++->get()) + index % copies_ * round_up(bytes_of(*view), 256);
    }
    problem.addend = problem.dst;
    return normalized(problem);
  }

  // It also loads the code, which a capture could not.
  double check(const Multiply& multiply) {
    const Problem problem = copy(0);
    const SampleGrid grid(problem);
    auto* references =
        reinterpret_cast<Reference*>(static_cast<char*>(regions_[2].get()) + region_bytes) -
        grid.size();
    auto* found = reinterpret_cast<Sample*>(references) - grid.size();
    if (!std::exchange(has_references_, true))
      launch_references(problem, grid, references, stream_.get());
    check_cuda(cudaMemsetAsync(problem.dst.data, static_cast<int>(spoilt),
                               static_cast<std::size_t>(bytes_of(problem.dst)), stream_.get()),
               "spoil C");
    multiply(problem);
    launch_sampling(problem, grid, references, found, stream_.get());
    std::vector<Sample> samples(static_cast<std::size_t>(grid.size()));
    check_cuda(cudaMemcpyAsync(samples.data(), found, samples.size() * sizeof(Sample),
                               cudaMemcpyDeviceToHost, stream_.get()),
               "fetch the samples");
    check_cuda(cudaStreamSynchronize(stream_.get()), "run a kernel");
    return errors_of(samples).frobenius;
  }

  double time(const Multiply& multiply, double expected) {
    const double work = described_.flops() * static_cast<double>(size_of(described_.type()));
    if (work > 6e14 * expected && expected > 2e-5) return time_once(multiply, expected, true);
    std::array<double, 3> times{};
    for (double& seconds : times) seconds = time_once(multiply, expected, false);
    std::ranges::sort(times);
    return times[1];
  }

  double time_once(const Multiply& multiply, double expected, bool held) {
    const int products = std::clamp(static_cast<int>(4e-4 / expected), 1, 32);
    check_cuda(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeGlobal), "start a graph");
    const auto mark = [&](const OwnedEvent& event) {
      check_cuda(cudaEventRecordWithFlags(event.get(), stream_.get(), cudaEventRecordExternal),
                 "mark a time");
    };
    if (products > 4) multiply(copy(next_++));
    mark(start_);
    for (int i = 0; i < products; ++i) multiply(copy(next_++));
    mark(stop_);
    cudaGraph_t graph = nullptr;
    check_cuda(cudaStreamEndCapture(stream_.get(), &graph), "capture a graph");
    const Owned<cudaGraph_t, cudaGraphDestroy> owner(graph);
    cudaGraphExec_t executable = nullptr;
    check_cuda(cudaGraphInstantiate(&executable, graph, 0), "build a graph");
    const Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_owner(executable);
    check_cuda(cudaGraphUpload(executable, stream_.get()), "upload a graph");
    const int replays = held            ? static_cast<int>(held_seconds / (products * expected)) + 1
                        : copies_ <= 16 ? 2
                                        : 1;
    for (int i = 0; i < replays; ++i)
      check_cuda(cudaGraphLaunch(executable, stream_.get()), "replay a graph");
    check_cuda(cudaStreamSynchronize(stream_.get()), "run a graph");
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "read the clock");
    return (1e-3 * milliseconds - marking_seconds) / products;
  }

  double time_cublas(double expected) {
    constexpr std::size_t workspace = 256'000'000;
    if (cublas::missing() != nullptr || cublas::refusal(copy(0)) != nullptr) return 0;
    const cublas::Product product(copy(0));
    Multiply best;
    double least = HUGE_VAL;
    for (const auto& method : product.methods(8, workspace, false)) {
      const Multiply multiply = [&, method](const Problem& problem) {
        product.launch(problem, method.algo, regions_[3].get(), workspace, stream_.get());
      };
      multiply(copy(0));
      const double seconds = time_once(multiply, expected, false);
      if (seconds < least) best = multiply;
      least = std::min(least, seconds);
    }
    return best ? time(best, expected) : 0;
  }

  Gpu gpu_ = describe_gpu(0);
  std::array<Owned<void*, cudaFree>, 4> regions_;
  OwnedStream stream_ = make_stream();
  OwnedEvent start_ = make_event(cudaEventDefault);
  OwnedEvent stop_ = make_event(cudaEventDefault);
  Problem described_;
  std::int64_t copies_ = 1;
  std::int64_t next_ = 0;
  bool has_references_ = false;
  int wrong_ = 0;
};

}  // namespace

int sweep(const std::vector<Case>& cases, const SweepOptions& options) {
  Sweeper sweeper;
  for (const Case& shape : cases) {
    if (bytes_of(describe(shape)) > most_random_bytes) continue;
    const Timings timings = sweeper.measure(shape, options);
    if (timings.ways.empty()) continue;
    fmt::print("{}\n", nlohmann::json(timings).dump());
    std::fflush(stdout);
  }
  return sweeper.wrong();
}

}  // namespace mm::bench
