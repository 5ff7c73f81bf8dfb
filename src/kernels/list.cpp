#include <vector>

#include "kernels/complex/complex.hpp"
#include "kernels/cublas/entry.hpp"
#include "kernels/direct/direct.hpp"
#include "kernels/dmma/dmma.hpp"
#include "kernels/fma/fma.hpp"
#include "kernels/gemv/gemv.hpp"
#include "kernels/hopper/entry.hpp"
#include "kernels/kernel.hpp"
#include "kernels/light/entry.hpp"
#include "kernels/ozaki/entry.hpp"
#include "kernels/portable/entry.hpp"

namespace mm {

std::span<const Kernel* const> kernel_list() {
  static const std::vector<const Kernel*> list = [] {
    std::vector<const Kernel*> all{&naive_kernel(), &tiled_kernel(), &dots_kernel(),
                                   &brief_kernel(), &tiny_kernel()};
    for (const Kernel* kernel : fma::kernels()) all.push_back(kernel);
    for (const Kernel* kernel : dmma::kernels()) all.push_back(kernel);
    all.push_back(&gemv::kernel());
    all.push_back(&direct::kernel());
    for (const Kernel* kernel : light_kernels()) all.push_back(kernel);
    for (const Kernel* kernel : hopper_kernels()) all.push_back(kernel);
    all.push_back(&ozaki::kernel());
    all.push_back(&complex::kernel());
    all.push_back(&cublas_kernel());
    return all;
  }();
  return list;
}

}  // namespace mm
