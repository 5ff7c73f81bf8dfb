#include "kernels/cuda.hpp"

#include "core/error.hpp"

namespace mm {
namespace {

template <class Function>
void look_up(Function& function, const char* name) {
  void* address = nullptr;
#if CUDART_VERSION >= 13000
  const cudaError_t status =
      cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr);
#else
  const cudaError_t status = cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, nullptr);
#endif
  check_cuda(status, "look up a function of the NVIDIA driver");
  if (address == nullptr) fail(MATMILL_NO_DEVICE, "the NVIDIA driver has no {}; update it", name);
  function = reinterpret_cast<Function>(address);
}

}  // namespace

void throw_cuda_error(cudaError_t error, const char* action) {
  // It is reported here, so the next launch's check must not find it. This runtime is our own copy.
  static_cast<void>(cudaGetLastError());
  fail(error == cudaErrorMemoryAllocation ? MATMILL_OUT_OF_MEMORY : MATMILL_DEVICE_ERROR,
       "could not {}: {}", action, cudaGetErrorString(error));
}

void throw_cuda_error(CUresult error, const char* action) {
  const char* text = nullptr;
  driver().error_string(error, &text);
  fail(MATMILL_DEVICE_ERROR, "could not {}: {}", action, text != nullptr ? text : "unknown error");
}

OwnedStream make_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return OwnedStream(stream);
}

OwnedEvent make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, flags), "create an event");
  return OwnedEvent(event);
}

const Driver& driver() {
  static const Driver functions = [] {
    Driver found{};
    look_up(found.error_string, "cuGetErrorString");
    look_up(found.get_context, "cuCtxGetCurrent");
    look_up(found.set_context, "cuCtxSetCurrent");
    look_up(found.encode_tensor_map, "cuTensorMapEncodeTiled");
    return found;
  }();
  return functions;
}

}  // namespace mm
