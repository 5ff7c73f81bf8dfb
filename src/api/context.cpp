#include "api/context.hpp"

#include <map>
#include <mutex>

#include "api/boundary.hpp"
#include "cpu/cpu.hpp"
#include "gpu/gpu.hpp"

using namespace mm;

Device& mm::device_of(const matmill_context* context) {
  return context != nullptr ? *context->device : shared_gpu(current_gpu());
}

Device& mm::shared_gpu(int index) {
  // Never destroyed: CUDA may have shut down before static destructors run.
  static auto& devices = *new std::map<int, std::shared_ptr<Device>>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Device>& device = devices[index];
  if (!device) device = open_gpu(index, Binding::each_call);
  return *device;
}

matmill_status matmill_gpu_count(int32_t* count) {
  return guarded([&] {
    required(count, "count") = 0;
    *count = gpu_count();
  });
}

matmill_status matmill_context_create_gpu(int32_t index, matmill_context** context) {
  return create(context, "context", [&] { return open_gpu(index, Binding::each_call); });
}

matmill_status matmill_context_create_cpu(matmill_context** context) {
  return create(context, "context", [] { return open_cpu(); });
}

void matmill_context_destroy(matmill_context* context) { delete context; }

matmill_status matmill_trim() { return guarded(trim_gpus); }

matmill_status matmill_context_device(const matmill_context* context, matmill_device_info* info) {
  return guarded([&] {
    const Device& device = device_of(context);
    const DeviceInfo& about = device.info();
    write_struct(
        info,
        {0, about.name.c_str(), about.gpu, about.capability, about.processors,
         static_cast<int32_t>(device.kernels().size()), about.memory_bytes, device.free_bytes()},
        "info");
  });
}

matmill_status matmill_context_kernel(const matmill_context* context, int32_t index,
                                      matmill_kernel_info* info) {
  return guarded([&] {
    const std::vector<KernelInfo> kernels = device_of(context).kernels();
    if (index < 0 || index >= std::ssize(kernels)) {
      fail(MATMILL_INVALID_ARGUMENT, "there is no kernel {}; this device has {}", index,
           kernels.size());
    }
    const KernelInfo& kernel = kernels[static_cast<std::size_t>(index)];
    write_struct(info, {0, kernel.name, kernel.summary, kernel.unusable}, "info");
  });
}
