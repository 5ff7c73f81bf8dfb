// gpu.hpp for a build without nvcc.
#include "bench/streaming/gpu.hpp"
#include "core/error.hpp"

namespace mm::bench {
namespace {

[[noreturn]] void refuse() { fail(MATMILL_NO_DEVICE, "this program was built without CUDA"); }

}  // namespace

Index gpu_bytes_in_use(int /*gpu*/) { refuse(); }
std::shared_ptr<void> pin_floats(int /*gpu*/, float* /*values*/, Index /*count*/) { refuse(); }
std::shared_ptr<void> allocate_on_gpu(int /*gpu*/, const View& /*shape*/) { refuse(); }
void generate_on_gpu(int /*gpu*/, const View& /*matrix*/, const Generator& /*generator*/) {
  refuse();
}
void copy_from_gpu(int /*gpu*/, void* /*dst*/, const void* /*src*/, std::size_t /*bytes*/) {
  refuse();
}
std::function<void()> open_syrk(int /*gpu*/, const View& /*a*/, const View& /*c*/) { refuse(); }
XtProduct open_cublasxt(int /*gpu*/, int /*block*/) { refuse(); }

}  // namespace mm::bench
