// A GPU as a Device: choose, find workspace, launch.
#include <atomic>

#include "core/error.hpp"
#include "gpu/choices.hpp"
#include "gpu/gpu.hpp"
#include "gpu/queue.hpp"
#include "gpu/scope.hpp"
#include "gpu/staging.hpp"
#include "gpu/workspace.hpp"
#include "kernels/passes.hpp"

namespace mm {
namespace {

Choice to_choice(const Chosen& chosen) {
  return {chosen.kernel != nullptr ? chosen.kernel->name() : no_kernel,
          chosen.offer.workspace_bytes};
}

void launch_chosen(const Chosen& chosen, const Problem& problem, const Launch& launch) {
  if (!chosen.second_pass) return chosen.kernel->launch(problem, launch);
  Problem first = problem;
  first.epilogue = {};
  chosen.kernel->launch(first, launch);
  Problem second = problem;
  second.addend = problem.dst;
  second.alpha = 0;
  second.beta = 1;
  launch_finish(second, {}, 0, launch.stream);
}

// What one job has pinned could be released under another, so meanwhile nothing counts as pinned.
std::atomic<int> own_pins = 0;

class CudaDevice final : public Device {
 public:
  // The GPU is current.
  CudaDevice(const Gpu& gpu, DeviceInfo info)
      : gpu_(gpu), info_(std::move(info)), pool_(gpu.index) {
    check_cuda(driver().get_context(&context_), "find the GPU's context");
  }

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  [[nodiscard]] std::vector<KernelInfo> kernels() const override {
    std::vector<KernelInfo> list;
    for (const Kernel* kernel : kernel_list()) {
      list.push_back({kernel->name(), kernel->summary(), kernel->unusable(gpu_)});
    }
    return list;
  }

  [[nodiscard]] std::uint64_t free_bytes() const override {
    const ContextScope scope(context_);
    std::size_t free = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "ask how much GPU memory is free");
    return free;
  }

  [[nodiscard]] Choice choose(const Problem& problem, const Request& request) const override {
    const ContextScope scope(context_);
    return to_choice(recall_choice(problem, gpu_, request, kernel_list()));
  }

  Choice product(const Problem& problem, const Request& asked, cudaStream_t stream) override {
    const ContextScope scope(context_);
    if (const Screen* screen = problem.screen) {
      check_cuda(cudaMemsetAsync(screen->skipped, 0,
                                 static_cast<std::size_t>(problem.m() * screen->pitch), stream),
                 "clear a screen");
    }
    for (Request request = asked;;) {
      const Chosen chosen = recall_choice(problem, gpu_, request, kernel_list());
      if (chosen.kernel == nullptr) {
        if (problem.beta != 1 || problem.addend != problem.dst ||
            problem.epilogue.changes_values()) {
          launch_finish(problem, {}, 0, stream);
        }
        return to_choice(chosen);
      }
      const std::size_t bytes = chosen.offer.workspace_bytes;
      WorkspacePool::Lease lease;
      if (bytes > 0 && request.workspace == nullptr) {
        if (asked.workspace_limit != SIZE_MAX || pool_.is_modest(bytes))
          lease = pool_.take(bytes, stream);
        if (!lease) {
          request.workspace_limit = bytes / 2;
          continue;
        }
      }
      launch_chosen(
          chosen, problem,
          {gpu_, lease ? lease.get() : request.workspace, bytes, stream, chosen.offer.tactic});
      return to_choice(chosen);
    }
  }

  Buffer allocate(std::size_t bytes) override {
    const ContextScope scope(context_);
    void* memory = nullptr;
    check_cuda(cudaMalloc(&memory, bytes),
               fmt::format("allocate {} bytes of GPU memory", bytes).c_str());
    return {memory, [context = context_](void* owned) {
              const ContextScope inner(context);
              Destroyer<cudaFree>{}(owned);
            }};
  }

  Buffer allocate_staging(std::size_t bytes) override { return take_staging(bytes, context_); }

  [[nodiscard]] bool is_pinned(const void* data, std::size_t bytes) const override {
    const ContextScope scope(context_);
    const auto first = own_pins == 0 ? pinned_buffer_at(data) : std::nullopt;
    return first && first == pinned_buffer_at(static_cast<const char*>(data) + bytes - 1) &&
           own_pins == 0;
  }

  Buffer pin(void* data, std::size_t bytes) override {
    const ContextScope scope(context_);
    ++own_pins;
    if (cudaHostRegister(data, bytes, cudaHostRegisterDefault) != cudaSuccess) {
      static_cast<void>(cudaGetLastError());
      --own_pins;
      return {};
    }
    return {data, [context = context_](void* pinned) {
              const ContextScope inner(context);
              Destroyer<cudaHostUnregister>{}(pinned);
              --own_pins;
            }};
  }

  std::unique_ptr<Queue> make_queue() override { return make_cuda_queue(*this, context_); }

 private:
  Gpu gpu_;
  DeviceInfo info_;
  CUcontext context_ = nullptr;  // The primary one, which CUDA's runtime keeps alive.
  WorkspacePool pool_;
};

}  // namespace

Gpu describe_gpu(int index) {
  const auto get = [&](cudaDeviceAttr attribute) {
    int value = 0;
    check_cuda(cudaDeviceGetAttribute(&value, attribute, index), "ask about the GPU");
    return value;
  };
  // Clocks are in kHz, the bus is in bits, and about 90% of its double data rate can be had.
  return {index,
          10 * get(cudaDevAttrComputeCapabilityMajor) + get(cudaDevAttrComputeCapabilityMinor),
          get(cudaDevAttrMultiProcessorCount), 1e3 * get(cudaDevAttrClockRate),
          0.9 * 2e3 * get(cudaDevAttrMemoryClockRate) * get(cudaDevAttrGlobalMemoryBusWidth) / 8};
}

std::shared_ptr<Device> open_gpu(int index) {
  const int count = gpu_count();
  if (index < 0 || index >= count) {
    fail(MATMILL_NO_DEVICE, "there is no GPU {}; this machine has {}, numbered from 0", index,
         count);
  }
  // A process's first call may come while it is capturing a graph.
  const RelaxedCapture relaxed;
  const ContextScope restore(nullptr);
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, index), "ask about the GPU");
  const Gpu gpu = describe_gpu(index);
  const std::string name = properties.name;

  if (const cudaError_t status = cudaSetDevice(index); status != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    fail(MATMILL_NO_DEVICE, "GPU {} ({}) cannot be used ({}); see who else holds it in nvidia-smi",
         index, name, cudaGetErrorString(status));
  }
  if (const char* reason = why_kernels_cannot_load()) {
    fail(MATMILL_NO_DEVICE,
         "GPU {} ({}, compute capability {}.{}) cannot run code built with CUDA {}.{} ({}); {}",
         index, name, properties.major, properties.minor, CUDART_VERSION / 1000,
         CUDART_VERSION % 1000 / 10, reason,
         gpu.capability < 75 && CUDART_VERSION >= 13000
             ? "build matmill with CUDA 12"
             : "update the driver, or add this GPU to MATMILL_PORTABLE_ARCHITECTURES and rebuild");
  }
  return std::make_shared<CudaDevice>(
      gpu, DeviceInfo{name, index, gpu.capability, gpu.processors, properties.totalGlobalMem,
                      std::string(properties.uuid.bytes, sizeof properties.uuid.bytes)});
}

}  // namespace mm
