// Every contender is captured in a graph and replayed, over enough copies of the matrices that none
// is still in the L2 cache when its turn comes again.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <utility>

#include "bench/gemm/case.hpp"
#include "bench/rigs/gpu_sample.hpp"
#include "bench/rigs/rig.hpp"
#include "kernels/common/layout.hpp"
#include "kernels/cublas/library.hpp"
#include "kernels/passes/convert.hpp"
#include "runtime/cuda.hpp"

namespace mm::bench {
namespace {

constexpr std::size_t opponent_workspace = 256'000'000;
constexpr int opponent_methods = 8;
constexpr std::int64_t most_copies = 1024;
constexpr double graph_seconds = 2e-3;  // Long enough that the gap between replays does not count.

using Memory = Owned<void*, cudaFree>;
using Multiply = std::function<void(std::size_t copy)>;

Memory allocate(std::size_t bytes) {
  void* memory = nullptr;
  check_cuda(cudaMalloc(&memory, bytes), "allocate the benchmark's memory");
  return Memory(memory);
}

// Calls one of a build's functions that take gemm's arguments.
template <class Function, class... Rest>
void call_build(const Build& build, Function function, const Problem& problem,
                matmill::GemmOptions options, Rest... rest) {
  using matmill::detail::to_c;
  options.precision = static_cast<matmill::Precision>(problem.precision);
  const matmill_view a = to_c(to_public(problem.a));
  const matmill_view b = to_c(to_public(problem.b));
  const matmill_view c = to_c(to_public(problem.dst));
  const matmill::detail::CGemmOptions c_options(options);
  const matmill_status status = function(build.context, &a, &b, &c, &c_options, rest...);
  if (status != MATMILL_OK)
    throw matmill::Error(static_cast<matmill::Status>(status), build.last_error());
}

// A contender's product, and what has been found out about it so far.
struct Runner {
  Multiply multiply;
  double alone = 0;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph = nullptr;
  std::size_t products = 0;  // In the graph.
  double replay_seconds = 0;
};

class GraphRig final : public GpuRig {
 public:
  GraphRig(matmill::Context context, const Problem& problem, const Data& data)
      : context_(std::move(context)), grid_(problem) {
    int cache = 0;
    check_cuda(cudaDeviceGetAttribute(&cache, cudaDevAttrL2CacheSize, 0), "ask about the GPU");
    const std::int64_t each = slot(problem.a) + slot(problem.b) + slot(problem.dst);
    copies_.resize(
        static_cast<std::size_t>(std::min(ceil_div(3 * std::int64_t{cache}, each), most_copies)),
        problem);
    Arena measure;
    place(measure);
    memory_ = allocate(measure.used());
    Arena arena(memory_.get());
    place(arena);
    if (data != nullptr) {
      upload(data);
    } else {
      generate(copies_.front().a, 1);
      generate(copies_.front().b, 2);
    }
  }

  Contender ours(const char* kernel) override { return of_build({context_.handle()}, kernel); }

  Contender of_build(const Build& build, const char* kernel) override {
    const matmill::GemmOptions plain{.stream = stream_.get(), .kernel = kernel};
    auto choice = matmill::detail::sized<matmill_gemm_choice>();
    call_build(build, build.choose, copies_.front(), plain, &choice);
    matmill::GemmOptions options = plain;
    options.workspace = workspaces_.emplace_back(allocate(choice.workspace_bytes)).get();
    options.workspace_bytes = choice.workspace_bytes;
    const auto with = [this, build](const matmill::GemmOptions& given) {
      return [this, build, given](std::size_t copy) {
        call_build(build, build.gemm, copies_[copy], given);
      };
    };
    // The host's time is that of the usual call, which takes its workspace from the pool.
    return enter(choice.kernel, with(options), with(plain));
  }

  std::vector<Contender> opponents() override {
    const auto none = [](const char* reason) {
      fmt::print(stderr, "cuBLAS does not take the next product: {}\n", reason);
      return std::vector<Contender>{};
    };
    const Problem first = normalized(copies_.front());
    if (const char* reason = cublas::missing()) return none(reason);
    if (const char* reason = cublas::refusal(first)) return none(reason);
    // Its best f32 without tensor cores is the opponent of both auto and strict.
    Problem described = first;
    if (first.precision == Precision::strict) described.precision = Precision::automatic;
    const auto product = std::make_shared<const cublas::Product>(described);
    const auto problems = std::make_shared<std::vector<Problem>>();
    std::ranges::transform(copies_, std::back_inserter(*problems), normalized);
    void* workspace = workspaces_.emplace_back(allocate(opponent_workspace)).get();
    std::vector<Contender> found;
    for (const auto& method : product->methods(opponent_methods, opponent_workspace, false)) {
      const Multiply multiply = [=, stream = stream_.get()](std::size_t copy) {
        product->launch((*problems)[copy], method.algo, workspace, opponent_workspace, stream);
      };
      found.push_back(enter("cublas", multiply, multiply));
    }
    if (found.empty()) return none(cublas::no_method);
    return found;
  }

 private:
  static std::int64_t slot(const View& view) { return round_up(bytes_of(view), 256); }

  // The copies of an operand lie together, so that one launch fills them.
  void place(Arena& arena) {
    for (View Problem::*operand : {&Problem::a, &Problem::b, &Problem::dst}) {
      for (Problem& copy : copies_) (copy.*operand).data = arena.take(slot(copy.*operand));
    }
    for (Problem& copy : copies_) copy.addend = copy.dst;
    references_ =
        static_cast<Reference*>(arena.take(grid_.size() * std::int64_t{sizeof(Reference)}));
    samples_ = static_cast<Sample*>(arena.take(grid_.size() * std::int64_t{sizeof(Sample)}));
  }

  void generate(const View& first, std::uint64_t seed) {
    const std::int64_t line = 256 / size_of(first.type);
    const std::int64_t lines = slot(first) / 256 * std::ssize(copies_);
    launch_generate(View::row_major(first.data, first.type, lines, line, line),
                    {Distribution::normal, seed}, 0, 0, stream_.get());
  }

  void upload(const Data& data) {
    Problem host = copies_.front();
    const auto values = std::make_unique_for_overwrite<std::byte[]>(slot(host.a) + slot(host.b));
    host.a.data = values.get();
    host.b.data = values.get() + slot(host.a);
    data(host.a, host.b);
    for (View Problem::*operand : {&Problem::a, &Problem::b}) {
      const View& from = host.*operand;
      for (const Problem& copy : copies_) {
        check_cuda(cudaMemcpyAsync((copy.*operand).data, from.data,
                                   static_cast<std::size_t>(bytes_of(from)), cudaMemcpyHostToDevice,
                                   stream_.get()),
                   "upload the data");
      }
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

  // The seconds that plain calls take on the GPU, and on the host.
  std::pair<double, double> time_calls(const Multiply& multiply, int calls) {
    std::chrono::duration<double> on_host{};
    const double on_gpu = time([&] {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < calls; ++i) multiply(0);
      on_host = std::chrono::steady_clock::now() - start;
    });
    return {on_gpu, on_host.count()};
  }

  // The first call loads code. A timing stands if the host had next to no part in it, and
  // otherwise the best of three does.
  double alone(Runner& runner) {
    if (runner.alone > 0) return runner.alone;
    for (int tries = 0; tries < 3; ++tries) {
      const auto [taken, on_host] = time_calls(runner.multiply, 1);
      runner.alone = tries == 0 ? taken : std::min(runner.alone, taken);
      if (on_host < taken / 50) break;
    }
    return runner.alone;
  }

  double replay(const Runner& runner, int times) {
    return time([&] {
      for (int i = 0; i < times; ++i) {
        check_cuda(cudaGraphLaunch(runner.graph.get(), stream_.get()), "replay a graph");
      }
    });
  }

  void prepare(Runner& runner) {
    if (runner.graph) return;
    runner.products = static_cast<std::size_t>(
        round_up(static_cast<std::int64_t>(graph_seconds / alone(runner)) + 1, copies_.size()));
    check_cuda(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeGlobal), "start a graph");
    for (std::size_t i = 0; i < runner.products; ++i) runner.multiply(i % copies_.size());
    cudaGraph_t graph = nullptr;
    check_cuda(cudaStreamEndCapture(stream_.get(), &graph), "capture a graph");
    const Owned<cudaGraph_t, cudaGraphDestroy> owner(graph);
    cudaGraphExec_t executable = nullptr;
    check_cuda(cudaGraphInstantiate(&executable, graph, 0), "build a graph");
    runner.graph.reset(executable);
    // The first replay also uploads the graph, which is slow only if that is long.
    runner.replay_seconds = runner.products > 1 ? replay(runner, 1) : runner.alone;
  }

  // A block that falls short is topped up.
  double run(Runner& runner, double seconds) {
    prepare(runner);
    double taken = 0;
    int replays = 0;
    do {
      const int times = static_cast<int>((seconds - taken) / runner.replay_seconds) + 1;
      taken += replay(runner, times);
      replays += times;
      runner.replay_seconds = taken / replays;
    } while (taken < seconds);
    return runner.replay_seconds / static_cast<double>(runner.products);
  }

  // The result that is checked comes from the very graph that is timed.
  Errors check(Runner& runner) {
    prepare(runner);
    const Problem& first = copies_.front();
    if (!std::exchange(has_references_, true)) {
      launch_references(first, grid_, references_, stream_.get());
    }
    check_cuda(cudaMemsetAsync(first.dst.data, static_cast<int>(spoilt),
                               static_cast<std::size_t>(bytes_of(first.dst)), stream_.get()),
               "spoil C");
    replay(runner, 1);
    launch_sampling(first, grid_, references_, samples_, stream_.get());
    std::vector<Sample> samples(static_cast<std::size_t>(grid_.size()));
    check_cuda(cudaMemcpyAsync(samples.data(), samples_, samples.size() * sizeof(Sample),
                               cudaMemcpyDeviceToHost, stream_.get()),
               "fetch the samples");
    check_cuda(cudaStreamSynchronize(stream_.get()), "check the result");
    return errors_of(samples);
  }

  Contender enter(std::string kernel, Multiply multiply, Multiply usual) {
    const auto runner = std::make_shared<Runner>(Runner{std::move(multiply)});
    return {std::move(kernel),
            [this, runner](double seconds) { return run(*runner, seconds); },
            [this, runner] { return check(*runner); },
            [this, runner] { return alone(*runner); },
            [this, runner] { prepare(*runner); },
            [this, usual = std::move(usual)](int calls) {
              return time_calls(usual, calls).second / calls;
            }};
  }

  matmill::Context context_;
  OwnedStream stream_ = make_stream();
  OwnedEvent start_ = make_event(cudaEventDefault);
  OwnedEvent stop_ = make_event(cudaEventDefault);
  SampleGrid grid_;
  Memory memory_;
  Reference* references_ = nullptr;
  Sample* samples_ = nullptr;
  bool has_references_ = false;
  std::vector<Problem> copies_;
  std::vector<Memory> workspaces_;
};

}  // namespace

std::unique_ptr<GpuRig> make_gpu_rig(const matmill::Context& context, const Problem& problem,
                                     const Data& data) {
  return std::make_unique<GraphRig>(context, problem, data);
}

}  // namespace mm::bench
