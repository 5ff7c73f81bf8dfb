#include "dispatch/list.hpp"

#include "algorithms/complex/complex.hpp"
#include "algorithms/ozaki/entry.hpp"
#include "algorithms/split/entry.hpp"
#include "kernels/cublas/entry.hpp"
#include "kernels/simt/fma/fma.hpp"
#include "kernels/simt/gemv/gemv.hpp"
#include "kernels/simt/list.hpp"
#include "kernels/sm80/dmma/dmma.hpp"
#include "kernels/sm90/bf16x3/entry.hpp"
#include "kernels/sm90/direct/direct.hpp"
#include "kernels/sm90/light/entry.hpp"
#include "kernels/sm90/persistent/entry.hpp"

namespace mm {
namespace {

using List = std::vector<const Operation*>;

List joined(std::initializer_list<Operations> lists) {
  List all;
  for (const Operations list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

#ifdef MATMILL_NO_SM90
List sm90_operations() { return {}; }
#else
List pointers_to(const std::vector<std::unique_ptr<Operation> >& owned) {
  List all;
  for (const auto& operation : owned) all.push_back(operation.get());
  return all;
}

List sm90_operations() {
  static const List small{&gemv::kernel(), &direct::kernel()};
  static const auto ozaki = ozaki::make_algorithm(
      {ozaki::sm90_guard_kernels(), ozaki::sm90_residue_kernels(), dmma::fallback_kernels()});
  static const auto splits = split::make_algorithms(
      {split::sm90_scaled_kernels(), split::sm90_unscaled_kernels(), split::sm90_fallbacks()});
  return joined({small, light::kernels(), sm90::persistent_kernels(), pointers_to(splits),
                 sm90::bf16x3::kernels(), List{ozaki.get()}});
}
#endif

}  // namespace

// Each algorithm is told here which kernels it may ask for.
Operations kernel_list() {
  static const List plain{&naive_kernel(), &tiled_kernel(), &dots_kernel(), &brief_kernel(),
                          &tiny_kernel()};
  static const List real = joined({plain, fma::kernels(), dmma::kernels(), sm90_operations()});
  static const auto complex = complex::make_algorithm(real);
  static const List all = joined({real, List{complex.get(), &cublas_kernel()}});
  return all;
}

}  // namespace mm
