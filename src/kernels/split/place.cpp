#include "kernels/split/split.hpp"

#include <array>

namespace mm::split {
namespace {

template <class T>
T* take(Arena& arena, std::int64_t count) {
  return static_cast<T*>(arena.take(count * std::int64_t{sizeof(T)}));
}

Side describe_side(const View& vectors, int patch_side) {
  Side side{};
  side.vectors = distinct_matrices(vectors);
  side.along_k = copy_along_rows(vectors);
  side.scale_pitch = round_up(vectors.rows, patch_side);
  return side;
}

}  // namespace

Cut place_cut(const Problem& problem, int patch_rows, int patch_cols, Arena& arena) {
  Cut cut{};
  cut.a = describe_side(problem.a, patch_rows);
  cut.b = describe_side(problem.b.transposed(), patch_cols);
  cut.pieces = problem.precision == Precision::tf32 ? 1 : 2;
  cut.shared = problem.same_factors;
  const std::array both{&cut.a, &cut.b};
  const auto distinct = std::span(both).first(cut.shared ? 1 : 2);

  std::size_t start = arena.used();
  cut.findings = take<Findings>(arena, 1);
  Selection& selection = cut.selection;
  selection.verdict = reinterpret_cast<Verdict*>(cut.findings);
  selection.cells_down = static_cast<int>(ceil_div(problem.m(), Selection::cell_side));
  selection.cells_across = static_cast<int>(ceil_div(problem.n(), Selection::cell_side));
  const std::int64_t cells = problem.batch() * selection.cells_down * selection.cells_across;
  selection.counts = take<std::uint32_t>(arena, cells);
  selection.bits = take<std::uint32_t>(arena, cells * Selection::cell_words);
  for (Side* side : distinct) {
    const std::int64_t count = side->vectors.batch * side->vectors.rows;
    side->tallies = {take<std::uint32_t>(arena, count), take<std::uint32_t>(arena, count),
                     take<unsigned long long>(arena, count),
                     take<unsigned long long>(arena, count)};
    side->surveyed = take<std::uint32_t>(
        arena, side->vectors.batch * ceil_div(side->vectors.rows, smallest_group));
  }
  cut.cleared_bytes = static_cast<std::int64_t>(arena.used() - start);

  for (Side* side : {&cut.a, &cut.b}) {
    side->scales = take<Scale>(arena, side->vectors.batch * side->scale_pitch);
  }
  start = arena.used();
  for (Side* side : distinct) {
    const View lines = side->along_k ? side->vectors : side->vectors.transposed();
    side->pieces = arena.take(Type::f16, lines.rows, lines.cols, lines.batch * cut.pieces);
  }
  cut.piece_bytes = arena.used() - start;
  if (cut.shared) {
    cut.b.tallies = cut.a.tallies;
    cut.b.pieces = cut.a.pieces;
  }
  return cut;
}

}  // namespace mm::split
