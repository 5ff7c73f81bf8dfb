#include "gpu/methods.hpp"

#include "dispatch/choices.hpp"
#include "dispatch/list.hpp"
#include "kernels/common/cost.hpp"
#include "kernels/common/reducer.hpp"
#include "kernels/cublas/entry.hpp"
#include "kernels/simt/list.hpp"

namespace mm {
namespace {

// Room for a copy of a piece of an operand, which lies as the operand does.
View place_copy(const View& operand, std::int64_t rows, std::int64_t cols, std::int64_t batch,
                Arena& arena) {
  const std::int64_t distinct = operand.batch_stride != 0 ? batch : 1;
  View copy = operand.runs_along_rows()
                  ? arena.take(operand.type, rows, cols, distinct)
                  : arena.take(operand.type, cols, rows, distinct).transposed();
  copy.batch = batch;
  copy.conjugate = operand.conjugate;
  return copy;
}

}  // namespace

DirectMethod::DirectMethod(const Problem& problem, const Gpu& gpu, const Request& request)
    : problem_(problem),
      gpu_(gpu),
      chosen_(recall_choice(problem, gpu, request, kernel_list_for(problem, request.kernel))) {}

Choice DirectMethod::choice() const {
  return {chosen_.operation != nullptr ? chosen_.operation->name() : no_kernel,
          chosen_.offer.workspace_bytes, chosen_.offer.seconds, cublas_seconds(problem_, gpu_)};
}

void DirectMethod::launch(void* workspace, CUstream_st* stream) const {
  if (chosen_.operation == nullptr) {
    if (problem_.beta != 1 || problem_.addend != problem_.dst || problem_.epilogue.changes_values())
      launch_reducer(problem_, {}, 0, stream);
    return;
  }
  launch_chosen(chosen_, problem_,
                {gpu_, workspace, chosen_.offer.workspace_bytes, stream, chosen_.offer.tactic});
  if (!chosen_.second_pass) return;
  Problem second = problem_;
  second.addend = problem_.dst;
  second.alpha = 0;
  second.beta = 1;
  launch_reducer(second, {}, 0, stream);
}

IndirectMethod::IndirectMethod(const Problem& problem, const Gpu& gpu, const Request& request)
    : problem_(problem), gpu_(gpu), indirect_(request.indirect), pieces_(problem) {
  if (problem.dst.empty() || problem.k() == 0) return;
  const std::size_t limit = std::min(request.workspace_limit, modest_workspace);
  do {
    Arena arena;
    const Problem piece = piece_at({}, arena);
    if (arena.used() > limit / 2) continue;
    piece_bytes_ = arena.used();
    Request inner = request;
    inner.workspace_limit = limit - piece_bytes_;
    chosen_ = recall_choice(piece, gpu, inner, kernel_list());
    return;
  } while (pieces_.shrink_dst());
}

Problem IndirectMethod::piece_at(const Corner& corner, Arena& arena) const {
  const std::int64_t batch = std::min(pieces_.batch, problem_.batch() - corner.matrix);
  const std::int64_t rows = std::min(pieces_.m, problem_.m() - corner.row);
  const std::int64_t cols = std::min(pieces_.n, problem_.n() - corner.col);
  Problem piece = into_partials(
      problem_.matrices(corner.matrix, batch).block(corner.row, corner.col, rows, cols),
      arena.take(sum_type(problem_.type()), rows, cols, batch));
  piece.needed = {};
  piece.rounded_later = piece.dst.type != problem_.dst.type;
  if (indirect_.pointer_arrays) {
    piece.a = place_copy(problem_.a, rows, problem_.k(), batch, arena);
    piece.b = place_copy(problem_.b, problem_.k(), cols, batch, arena);
  }
  return piece;
}

Choice IndirectMethod::choice() const {
  const double rival = cublas_seconds(problem_, gpu_);
  if (problem_.dst.empty() || problem_.k() == 0) return {no_kernel, 0, 0, rival};
  if (chosen_.operation == nullptr) {
    // A load for each multiply-add.
    return {naive_kernel().name(), 0, seconds_at(4, problem_, gpu_), rival};
  }
  const double passes = pass_seconds(4.0 * static_cast<double>(piece_bytes_), gpu_);
  return {chosen_.operation->name(), piece_bytes_ + chosen_.offer.workspace_bytes,
          static_cast<double>(pieces_.count(problem_)) * (chosen_.offer.seconds + passes), rival};
}

void IndirectMethod::launch(void* workspace, CUstream_st* stream) const {
  if (problem_.dst.empty()) return;
  if (chosen_.operation == nullptr) {
    const View shape{.type = sum_type(problem_.type()),
                     .rows = problem_.m(),
                     .cols = problem_.n(),
                     .batch = problem_.batch()};
    return launch_indirect_finish(problem_, indirect_, shape, {}, stream);
  }
  const Launch launch{.gpu = gpu_,
                      .workspace = static_cast<char*>(workspace) + piece_bytes_,
                      .workspace_bytes = chosen_.offer.workspace_bytes,
                      .stream = stream,
                      .tactic = chosen_.offer.tactic,
                      .is_panel = pieces_.count(problem_) > 1};
  for (std::int64_t matrix = 0; matrix < problem_.batch(); matrix += pieces_.batch) {
    for (std::int64_t row = 0; row < problem_.m(); row += pieces_.m) {
      for (std::int64_t col = 0; col < problem_.n(); col += pieces_.n) {
        Arena arena(workspace);
        const Problem piece = piece_at({matrix, row, col}, arena);
        if (indirect_.pointer_arrays) {
          launch_gather(distinct_matrices(piece.a), problem_.a, {matrix, row, 0}, stream);
          launch_gather(distinct_matrices(piece.b), problem_.b, {matrix, 0, col}, stream);
        }
        launch_chosen(chosen_, piece, launch);
        launch_indirect_finish(problem_, indirect_, piece.dst, {matrix, row, col}, stream);
      }
    }
  }
}

}  // namespace mm
