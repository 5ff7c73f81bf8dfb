#include "dispatch/list.hpp"

#include <cstring>

#include "algorithms/complex/complex.hpp"
#include "algorithms/ozaki/entry.hpp"
#include "algorithms/split/entry.hpp"
#include "core/error.hpp"
#include "kernels/cublas/entry.hpp"
#include "kernels/simt/fma/fma.hpp"
#include "kernels/simt/gemv/gemv.hpp"
#include "kernels/simt/list.hpp"
#include "kernels/sm80/dmma/dmma.hpp"
#include "kernels/sm80/mma/entry.hpp"
#include "kernels/sm90/bf16x3/entry.hpp"
#include "kernels/sm90/direct/direct.hpp"
#include "kernels/sm90/grouped/entry.hpp"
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

List pointers_to(const std::vector<std::unique_ptr<Operation>>& owned) {
  List all;
  for (const auto& operation : owned) all.push_back(operation.get());
  return all;
}

#ifdef MATMILL_NO_SM90
List sm90_operations() { return {}; }
List sm90_segmented() { return {}; }
ozaki::Kernels sm90_for_ozaki() { return {}; }
#else
List sm90_operations() {
  static const List small{&gemv::kernel(), &direct::kernel()};
  static const auto splits = split::make_algorithms(
      {split::sm90_scaled_kernels(), split::sm90_unscaled_kernels(), split::sm90_fallbacks()});
  return joined({small, light::kernels(), sm90::persistent_kernels(), pointers_to(splits),
                 sm90::bf16x3::kernels()});
}

List sm90_segmented() {
  return joined({sm90::grouped::kernels(), sm90::bf16x3::grouped_kernels()});
}

ozaki::Kernels sm90_for_ozaki() {
  return {ozaki::sm90_guard_kernels(), ozaki::sm90_residue_kernels(), {}};
}
#endif

template <mma::Form form>
List mma_operations() {
  static const OperationList<mma::Product> plain({mma::variants<form>()});
  static const auto splits =
      split::make_algorithms({split::mma_kernels<form>(), {}, split::plain_fallbacks(), false});
  return joined({plain.list(), pointers_to(splits)});
}

const Operation* ozaki_algorithm() {
  using enum mma::Form;
  static const List guards = joined({sm90_for_ozaki().guard, ozaki::mma_guard_kernels<ampere>(),
                                     ozaki::mma_guard_kernels<turing>()});
  static const List residues =
      joined({sm90_for_ozaki().residues, ozaki::mma_residue_kernels<ampere>(),
              ozaki::mma_residue_kernels<turing>()});
  static const List fallbacks = joined({dmma::fallback_kernels(), List{&tiled_kernel()}});
  static const auto algorithm = ozaki::make_algorithm({guards, residues, fallbacks});
  return algorithm.get();
}

}  // namespace

// Each algorithm is told here which kernels it may ask for.
Operations kernel_list() {
  static const List plain{&naive_kernel(), &tiled_kernel(), &dots_kernel(), &brief_kernel(),
                          &tiny_kernel()};
  static const List real =
      joined({plain, fma::kernels(), dmma::kernels(), mma_operations<mma::Form::turing>(),
              mma_operations<mma::Form::ampere>(), sm90_operations(), List{ozaki_algorithm()}});
  static const auto complex = complex::make_algorithm(real);
  static const List all = joined({real, List{complex.get(), &cublas_kernel()}});
  return all;
}

Operations segmented_kernel_list() {
  static const List all = joined({List{&grouped_kernel()}, sm90_segmented()});
  return all;
}

Operations kernel_list_for(const Problem& problem, const char* named) {
  const bool segmented = problem.is_segmented();
  const auto is_named = [&](const Operation* each) {
    return std::strcmp(each->name(), named) == 0;
  };
  if (named != nullptr &&
      std::ranges::any_of(segmented ? kernel_list() : segmented_kernel_list(), is_named)) {
    fail(MATMILL_UNSUPPORTED,
         "kernel {} does not take this product: it is {} groups or block scales", named,
         segmented ? "not for" : "only for");
  }
  return segmented ? segmented_kernel_list() : kernel_list();
}

}  // namespace mm
