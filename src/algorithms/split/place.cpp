#include "algorithms/split/split.hpp"

#include <array>

#include "kernels/common/hi_lo.hpp"
#include "kernels/common/store_path.hpp"

namespace mm::split {
namespace {

template <class T>
T* take(Arena& arena, std::int64_t count) {
  return static_cast<T*>(arena.take(count * std::int64_t{sizeof(T)}));
}

Side describe_side(const View& vectors) {
  Side side{};
  side.vectors = distinct_matrices(vectors);
  side.along_k = copy_along_rows(vectors);
  side.scale_pitch = round_up(vectors.rows, 2) + longest_tile_side;
  return side;
}

bool is_aligned(View lines) {
  lines.cols = 4;
  return divides_into(lines, 4);
}

// As many as take about as long as one wave of the fallback's tiles. An operand that is read across
// its lines costs a sector for each term.
std::uint32_t most_singles(const Problem& problem, const Workspace& work) {
  const std::int64_t bytes = (work.a.along_k ? 4 : 32) + (work.b.along_k ? 4 : 32);
  const std::int64_t entries = problem.m() * problem.n() * problem.batch();
  return static_cast<std::uint32_t>(std::clamp<std::int64_t>(entries / 32, 1024, 32768) / bytes);
}

// For tf32 it is part of what the bound of a plain sum allows, and far below the inputs' rounding.
float tolerance_of(const Problem& problem) {
  const bool tf32 = problem.precision == Precision::tf32;
  return 0x1p-24F * static_cast<float>(tf32 ? std::clamp<std::int64_t>(problem.k(), 4, 2048) : 8);
}

}  // namespace

Workspace place_workspace(const Problem& problem, Arena& arena) {
  Workspace work{};
  work.a = describe_side(problem.a);
  work.b = describe_side(problem.b.transposed());
  work.planes = planes_at(problem.precision);
  work.tolerance = tolerance_of(problem);
  work.shared = problem.needed.triangle != Triangle::both && problem.a == problem.b.transposed();
  const std::array both{&work.a, &work.b};
  const auto distinct = std::span(both).first(work.shared ? 1 : 2);

  const std::size_t start = arena.used();
  work.findings = take<Findings>(arena, 1);
  Mask& mask = work.mask;
  mask.verdict = reinterpret_cast<Verdict*>(work.findings);
  mask.down = static_cast<int>(ceil_div(problem.m(), Mask::side));
  mask.across = static_cast<int>(ceil_div(problem.n(), Mask::side));
  const std::int64_t cells = problem.batch() * mask.down * mask.across;
  mask.bits = take<std::uint32_t>(arena, cells * Mask::side * Mask::row_words);
  mask.lengths = take<std::uint32_t>(arena, problem.batch() * (mask.down + mask.across));
  for (Side* side : distinct) {
    const std::int64_t count = side->vectors.batch * side->vectors.rows;
    side->tallies = {take<std::uint32_t>(arena, count),      take<std::uint32_t>(arena, count),
                     take<unsigned long long>(arena, count), take<unsigned long long>(arena, count),
                     take<std::uint32_t>(arena, count),      nullptr};
    side->measured = take<std::uint32_t>(
        arena, side->vectors.batch * ceil_div(side->vectors.rows, smallest_group));
  }
  work.cleared_bytes = static_cast<std::int64_t>(arena.used() - start);

  mask.most_singles = most_singles(problem, work);
  mask.singles = take<Entry>(arena, mask.most_singles);
  mask.listed = take<std::uint32_t>(arena, cells * Mask::row_words);
  mask.lists = take<int>(arena, 2 * cells * Mask::side);
  mask.gathers = take<Gather>(arena, 2 * cells);
  for (Side* side : distinct)
    side->tallies.places = take<int>(arena, side->vectors.batch * side->vectors.rows * few_terms);
  for (Side* side : {&work.a, &work.b}) {
    side->scales = take<Scale>(arena, side->vectors.batch * side->scale_pitch);
  }
  for (Side* side : distinct) {
    const View lines = side->along_k ? side->vectors : side->vectors.transposed();
    side->planes = arena.take(Type::f16, lines.rows, lines.cols, lines.batch * work.planes);
    if (work.planes == 1 || is_aligned(lines)) continue;
    const View copy = Arena(side->planes.data).take(Type::f32, lines.rows, lines.cols, lines.batch);
    side->copy = side->along_k ? copy : copy.transposed();
  }
  if (work.shared) {
    work.b.tallies = work.a.tallies;
    work.b.planes = work.a.planes;
    work.b.copy = work.a.copy;
  }
  return work;
}

}  // namespace mm::split
