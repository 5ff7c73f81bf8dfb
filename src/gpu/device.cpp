// A GPU as a Device: choose, find workspace, launch.
#include "core/error.hpp"
#include "dispatch/list.hpp"
#include "gpu/context.hpp"
#include "gpu/gpu.hpp"
#include "gpu/methods.hpp"
#include "gpu/queue.hpp"
#include "gpu/staging.hpp"
#include "gpu/workspace.hpp"
#include "kernels/cublas/entry.hpp"
#include "kernels/passes/convert.hpp"

namespace mm {
namespace {

void* callers_workspace(const Request& request, std::size_t bytes) {
  void* memory = request.allocate(bytes, request.allocate_user);
  if (reinterpret_cast<std::uintptr_t>(memory) % 256 != 0) {
    fail(MATMILL_INVALID_ARGUMENT, "the allocator gave {}, which is not aligned to 256 bytes",
         memory);
  }
  return memory;
}

class CudaDevice final : public Device {
 public:
  // The GPU is current. With a null context, each call finds its own.
  CudaDevice(DeviceInfo info, CUcontext context)
      : info_(std::move(info)), context_(context), pool_(info_.gpu) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  [[nodiscard]] std::vector<KernelInfo> kernels() const override {
    const ContextScope scope(context());
    const Gpu gpu = current_share();
    std::vector<KernelInfo> list;
    for (const Operations kernels : {kernel_list(), segmented_kernel_list()}) {
      for (const Operation* kernel : kernels)
        list.push_back({kernel->name(), kernel->traits().summary, kernel->unusable(gpu)});
    }
    return list;
  }

  [[nodiscard]] std::uint64_t free_bytes() const override {
    const ContextScope scope(context());
    std::size_t free = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "ask how much GPU memory is free");
    return free;
  }

  [[nodiscard]] Choice choose(const Problem& problem, const Request& request) const override {
    const ContextScope scope(context(request.stream));
    const Gpu gpu = checked_share();
    return request.indirect.any() ? IndirectMethod(problem, gpu, request).choice()
                                  : DirectMethod(problem, gpu, request).choice();
  }

  Choice product(const Problem& problem, const Request& asked) override {
    cudaStream_t stream = asked.stream;
    const ContextScope scope(context(stream));
    const Gpu gpu = checked_share();
    if (!gpu.architecture->measured) say_once_if_cublas_is_missing();
    if (const Filter* filter = problem.epilogue.filter) {
      check_cuda(cudaMemsetAsync(filter->skipped, 0,
                                 static_cast<std::size_t>(problem.m() * filter->pitch), stream),
                 "clear a filter");
    }
    return asked.indirect.any() ? run<IndirectMethod>(problem, gpu, asked)
                                : run<DirectMethod>(problem, gpu, asked);
  }

  Buffer allocate(std::size_t bytes) override {
    const ContextScope scope(context());
    void* memory = nullptr;
    check_cuda(cudaMalloc(&memory, bytes),
               fmt::format("allocate {} bytes of GPU memory", bytes).c_str());
    return {memory, [owner = context()](void* owned) {
              const ContextScope inner(owner);
              Destroyer<cudaFree>{}(owned);
            }};
  }

  Buffer allocate_staging(std::size_t bytes) override {
    return take_staging(bytes, info_.gpu, context());
  }

  [[nodiscard]] bool is_pinned(const void* data, std::size_t bytes) const override {
    const ContextScope scope(context());
    const auto first = pinned_buffer_at(data);
    return first && first == pinned_buffer_at(static_cast<const char*>(data) + bytes - 1);
  }

  std::unique_ptr<Queue> make_queue() override { return make_cuda_queue(*this, context()); }

  Buffer lease(std::size_t bytes, const Request& request) override {
    CUcontext owner = context(request.stream);
    const ContextScope scope(owner);
    static_cast<void>(checked_share());
    WorkspacePool::Lease lease;
    void* memory = find_workspace(bytes, request, lease);
    if (!lease) return {memory, [](void* /*callers*/) {}};
    return {lease.release(), [owner, give_back = lease.get_deleter()](void* owned) {
              const ContextScope inner(owner);
              give_back(owned);
            }};
  }

  std::unique_ptr<Queue> queue_on(CUstream_st* stream) override {
    return make_cuda_queue(*this, context(stream), stream);
  }

 private:
  // What comes from the pool is held by `lease`.
  void* find_workspace(std::size_t bytes, const Request& request, WorkspacePool::Lease& lease) {
    if (request.allocate != nullptr) return callers_workspace(request, bytes);
    if (request.workspace_limit == SIZE_MAX && !pool_.is_modest(bytes)) return nullptr;
    lease = pool_.take(bytes, request.stream);
    return lease.get();
  }

  template <class Method>
  Choice run(const Problem& problem, const Gpu& gpu, const Request& asked) {
    for (Request request = asked;;) {
      const Method method(problem, gpu, request);
      const Choice choice = method.choice();
      if (choice.seconds > request.time_limit) {
        fail(MATMILL_BUDGET_TOO_SMALL,
             "with the workspace that it can have, the product is modelled at {:.3g} s, over the "
             "limit of {:.3g} s",
             choice.seconds, request.time_limit);
      }
      const std::size_t bytes = choice.workspace_bytes;
      WorkspacePool::Lease lease;
      void* workspace = request.workspace;
      if (bytes > 0 && workspace == nullptr) workspace = find_workspace(bytes, asked, lease);
      if (bytes > 0 && workspace == nullptr) {
        request.workspace_limit = bytes / 2;
        continue;
      }
      method.launch(workspace, request.stream);
      return choice;
    }
  }

  [[nodiscard]] CUcontext context(cudaStream_t stream = nullptr) const {
    if (context_ != nullptr) return context_;
    check_not_forked();
    CUcontext streams = context_of(stream);
    return streams != nullptr ? streams : context_on(info_.gpu);
  }

  [[nodiscard]] Gpu checked_share() const {
    const Gpu gpu = current_share();
    if (gpu.index == info_.gpu) return gpu;
    fail(MATMILL_INVALID_ARGUMENT, "the stream belongs to GPU {}, but the product is for GPU {}",
         gpu.index, info_.gpu);
  }

  DeviceInfo info_;
  CUcontext context_;
  WorkspacePool pool_;
};

}  // namespace

std::shared_ptr<Device> open_gpu(int index, Binding binding) {
  const int count = gpu_count();
  if (index < 0 || index >= count) {
    fail(MATMILL_NO_DEVICE, "there is no GPU {}; this machine has {}, numbered from 0", index,
         count);
  }
  CUcontext context = context_on(index);
  const ContextScope scope(context);
  DeviceInfo info = identify_gpu(index);
  const int capability = info.capability;
  if (const char* reason = why_kernels_cannot_load()) {
    fail(MATMILL_NO_DEVICE,
         "GPU {} ({}, compute capability {}.{}) cannot run code built with CUDA {}.{} ({}); {}",
         index, info.name, capability / 10, capability % 10, CUDART_VERSION / 1000,
         CUDART_VERSION % 1000 / 10, reason,
         capability < 75 && CUDART_VERSION >= 13000
             ? "build matmill with CUDA 12"
             : "update the driver, or add this GPU to MATMILL_PORTABLE_ARCHITECTURES and rebuild");
  }
  const bool once = binding == Binding::once;
  if (once) info.processors = current_share().processors;
  return std::make_shared<CudaDevice>(std::move(info), once ? context : nullptr);
}

void trim_gpus() {
  if (was_forked()) return;
  WorkspacePool::trim_all();
  free_kept_staging();
}

}  // namespace mm
