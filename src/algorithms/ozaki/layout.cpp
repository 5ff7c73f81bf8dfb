#include "algorithms/ozaki/layout.hpp"

#include "kernels/common/layout.hpp"

namespace mm::ozaki {
namespace {

Side place_side(const View& vectors, std::int64_t rows_of_planes, Arena& arena) {
  const auto each = [&]<class T>(T) {
    return static_cast<T*>(arena.take(vectors.rows * static_cast<std::int64_t>(sizeof(T))));
  };
  View planes = arena.take(Type::e5m2, std::max(vectors.rows, rows_of_planes),
                           round_up(vectors.cols, group), 1);
  planes.rows = vectors.rows;
  auto* balance = static_cast<double*>(arena.take(vectors.cols * 8));
  return {vectors, planes, balance, each(0.0), each(0.0), each(Weights{})};
}

void stack_planes(Side& side, std::int64_t count) {
  side.planes.rows = side.vectors.rows;
  side.planes.batch = count;
  side.planes.batch_stride = side.planes.rows * side.planes.row_stride;
}

}  // namespace

Layout::Layout(const Problem& problem, std::int64_t strip_rows, bool wide, void* workspace) {
  const std::int64_t rows = std::min(strip_rows, problem.m());
  Arena arena(workspace);
  whole_.findings = static_cast<Findings*>(arena.take(sizeof(Findings)));
  kernel_workspace_ = arena.take(kernel_bytes);
  whole_.needed = problem.needed;
  whole_.wide = wide;
  whole_.a.vectors = problem.a;
  const int planes = whole_.most_planes();
  whole_.a = place_side(problem.a, planes * rows, arena);
  whole_.b = place_side(problem.b.transposed(), planes * problem.n(), arena);
  Flags& flags = whole_.flags;
  flags = {nullptr, round_up(problem.m(), Flags::side), ceil_div(problem.n(), Flags::side)};
  flags.words = static_cast<std::uint32_t*>(arena.take(flags.level_words() * 4 * levels));
  Cells& cells = whole_.cells;
  cells.down = static_cast<int>(round_up(rows, Cells::padding) / Cells::rows);
  cells.across = static_cast<int>(round_up(problem.n(), Cells::padding) / Cells::cols);
  cells.data = static_cast<std::uint32_t*>(arena.take(cells.plane_words() * 4 * planes));
  bytes_ = arena.used();
}

Strip Layout::strip(std::int64_t row, std::int64_t rows, int planes) const {
  Strip strip = whole_;
  strip.needed.diagonal += row;
  if (row > 0) {
    strip.flags.words += row * strip.flags.across;
    strip.a.norms += row;
    strip.a.weights += row;
    strip.a.unscales += row;
  }
  strip.a.vectors = strip.a.vectors.block(row, 0, rows, strip.a.vectors.cols);
  strip.a.planes.type = strip.b.planes.type = Type::i8;
  stack_planes(strip.a, planes);
  stack_planes(strip.b, planes);
  return strip;
}

Problem product_of(const Strip& strip) {
  const View& a = strip.a.planes;
  const View& b = strip.b.planes;
  // For the cost, the residues' arithmetic passes for the wider stores.
  const View dst =
      Arena().take(a.type == Type::i8 ? Type::i32 : Type::f32, a.rows, b.rows, a.batch);
  return {.a = a, .b = b.transposed(), .addend = dst, .dst = dst, .needed = strip.needed};
}

}  // namespace mm::ozaki
