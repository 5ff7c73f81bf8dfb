// Products in CUDA contexts that the caller has made, and in forked children.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/cuda.hpp"
#include "support/fixture.hpp"

namespace matmill::test {
namespace {

// The tests must start on a machine with no driver.
template <class Function, class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libcuda.so.1", RTLD_LAZY);
  const auto function = reinterpret_cast<Function*>(dlsym(library, name));
  if (function == nullptr || function(arguments...) != CUDA_SUCCESS) {
    throw std::runtime_error(std::string(name) + " failed");
  }
}
#define MM_DRIVER(name, ...) call_driver<decltype(name)>(#name, __VA_ARGS__)

CUcontext current_context() {
  CUcontext context = nullptr;
  MM_DRIVER(cuCtxGetCurrent, &context);
  return context;
}

class Current {
 public:
  explicit Current(CUcontext context) { MM_DRIVER(cuCtxSetCurrent, context); }
  ~Current() { MM_DRIVER(cuCtxSetCurrent, previous_); }

 private:
  CUcontext previous_ = current_context();
};

class InContext : public OnTarget {
 protected:
  // A arrives late on the stream, so a product that is not ordered behind it is wrong.
  void expect_ordered(Trial& trial, CUcontext owner, cudaStream_t stream, CUcontext current) {
    SCOPED_TRACE(trial.spec);
    const Memory& a = trial.a.memory();
    const Memory saved(Where::gpu, a.size());
    saved.write(trial.a.initial_image());
    a.fill(0xff);
    const Current inside(owner);
    cuda(cudaLaunchHostFunc(
        stream, [](void*) { usleep(5000); }, nullptr));
    cuda(cudaMemcpyAsync(a.data(), saved.data(), a.size(), cudaMemcpyDeviceToDevice, stream));
    bool launched = false;
    {
      const Current caller(current);
      launched = launch(trial, {.stream = stream});
      EXPECT_EQ(current_context(), current);
    }
    cuda(cudaStreamSynchronize(stream));
    if (!launched) return;
    EXPECT_TRUE(trial.check());
  }

  // On its default stream, and on a stream of its own whether or not it is current.
  void expect_products_in(CUcontext context) {
    allow_refusing_all();
    const auto stream = [&] {
      const Current inside(context);
      return make_stream();
    }();
    for (const Case& spec :
         {Case{.types = f16, .shape = {64, 64, 16384}},
          Case{.types = bf16, .shape = {331, 347, 139}},
          Case{.types = f32, .shape = {331, 347, 139}},
          Case{.types = f64, .shape = {331, 347, 139}}, Case{.types = i8, .shape = {331, 347, 139}},
          Case{.types = e4m3, .shape = {16, 347, 2048}},
          Case{.types = f16, .shape = {1, 347, 4096}},
          Case{.types = c64, .shape = {31, 47, 139}}}) {
      Trial& trial = prepare(spec);
      expect_ordered(trial, context, nullptr, context);
      for (CUcontext current : {context, CUcontext{}}) {
        trial.c.restore();
        expect_ordered(trial, context, stream.get(), current);
      }
    }
  }
};

TEST_P(InContext, OfTheCallersOwn) {
  static CUcontext own = [] {
    CUcontext context = nullptr;
    call_driver<CUresult(CUcontext*, unsigned, CUdevice)>("cuCtxCreate_v2", &context, 0U, 0);
    call_driver<CUresult(CUcontext*)>("cuCtxPopCurrent_v2", &context);  // Creating it pushed it.
    return context;
  }();
  expect_products_in(own);
}

#if CUDA_VERSION >= 12040
class Green {
 public:
  Green(unsigned least_processors, unsigned flags) {
    CUdevResource all{};
    CUdevResource part{};
    unsigned groups = 1;
    MM_DRIVER(cuDeviceGetDevResource, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
    MM_DRIVER(cuDevSmResourceSplitByCount, &part, &groups, &all, nullptr, flags, least_processors);
    CUdevResourceDesc description = nullptr;
    MM_DRIVER(cuDevResourceGenerateDesc, &description, &part, 1U);
    MM_DRIVER(cuGreenCtxCreate, &green_, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    MM_DRIVER(cuCtxFromGreenCtx, &context, green_);
    processors = static_cast<int>(part.sm.smCount);
  }
  ~Green() { MM_DRIVER(cuGreenCtxDestroy, green_); }

  CUcontext context = nullptr;
  int processors = 0;

 private:
  CUgreenCtx green_ = nullptr;
};

TEST_P(InContext, ThatIsGreen) { expect_products_in(Green(16, 0).context); }

// Split without regard to the GPU's groups, they cannot hold large clusters.
TEST_P(InContext, ThatIsGreenAndScattered) {
  constexpr unsigned ignore_coscheduling = 1;
  for (const unsigned processors : {2, 12}) {
    expect_products_in(Green(processors, ignore_coscheduling).context);
  }
}

using GreenContext = OnTarget;

// Split-K slices are what fills idle multiprocessors, and each takes workspace.
TEST_P(GreenContext, IsPlannedForAsAGpuOfItsSize) {
  const Trial& trial = prepare({.types = f32, .shape = {64, 64, 65536}});
  const auto wanted = [&] {
    return choose(context(), trial.a.view(), trial.b.view(), trial.c.view(),
                  {.kernel = "fma-32x32"})
        .workspace_bytes;
  };
  const std::size_t on_all = wanted();
  const Green green(8, 0);
  const Current inside(green.context);
  EXPECT_LT(wanted(), on_all);
  ran(Status::ok);
}

TEST_P(GreenContext, RunsAJobAndMayEndAfterIt) {
  Trial trial(Where::cpu, {.types = f32, .shape = {331, 347, 139}});
  for (int job = 0; job < 2; ++job) {
    const Green green(8, 0);
    const Current inside(green.context);
    trial.c.restore();
    multiply(trial.a.view(), trial.b.view(), trial.c.view(), {.device = "0"});
    EXPECT_TRUE(trial.check());
  }
  trim();
  ran(Status::ok);
}

MATMILL_TEST_ON(GreenContext, std::vector{gpu_targets().front()});
#endif

MATMILL_TEST_ON(InContext, gpu_targets());

using ForkedChild = OnTarget;

TEST_P(ForkedChild, TakesTheCpuOrSaysWhyNot) {
  Trial& on_gpu = prepare({.types = f32, .shape = {31, 47, 139}});
  ASSERT_TRUE(launch(on_gpu));
  Trial trial(Where::cpu, on_gpu.spec);
  const pid_t child = fork();
  if (child == 0) {
    // A GPU budget would otherwise send even a small job there.
    const Report report =
        multiply(trial.a.view(), trial.b.view(), trial.c.view(), {.gpu_memory = 1 << 28});
    trim();
    const bool refused = try_gemm(context(), on_gpu.a.view(), on_gpu.b.view(), on_gpu.c.view()) ==
                             Status::no_device &&
                         std::string(last_error()).find("forked") != std::string::npos;
    _exit(report.device != "cpu" || !trial.check() ? 1 : refused ? 0 : 2);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

MATMILL_TEST_ON(ForkedChild, std::vector{gpu_targets().front()});

}  // namespace
}  // namespace matmill::test
