#include "algorithms/ozaki/layout.hpp"

#include "kernels/common/layout.hpp"

namespace mm::ozaki {
namespace {

// The planes of residues, with no address. A quadrant is whole cells.
View planes_of(const View& vectors, const Strip& strip, int moduli) {
  const int cuts = strip.halved ? 2 : 1;
  const std::int64_t rows =
      strip.halved ? round_up(ceil_div(vectors.rows, 2), Cells::cols) : vectors.rows;
  return Arena().take(Type::i8, rows, round_up(ceil_div(vectors.cols, cuts), group),
                      std::int64_t{moduli} * strip.products_for_each_modulus());
}

Side place_side(const View& vectors, const View& residues, Arena& arena) {
  const auto each = [&]<class T>(T) {
    return static_cast<T*>(arena.take(vectors.rows * static_cast<std::int64_t>(sizeof(T))));
  };
  View planes = Arena().take(Type::e5m2, vectors.rows, round_up(vectors.cols, group), 1);
  planes.data =
      arena.take(std::max(planes.rows * planes.row_stride, residues.batch * residues.batch_stride));
  auto* balance = static_cast<double*>(arena.take(vectors.cols * 8));
  return {vectors, planes, balance, each(0.0), each(0.0), each(Weights{}), each(Gauge{})};
}

}  // namespace

Layout::Layout(const Problem& problem, std::int64_t strip_rows, Method method, void* workspace) {
  Arena arena(workspace);
  whole_.findings = static_cast<Findings*>(arena.take(sizeof(Findings)));
  kernel_workspace_ = arena.take(kernel_bytes);
  whole_.needed = problem.needed;
  whole_.wide = method.wide;
  whole_.halved = method.halved;
  whole_.a.vectors = problem.a;
  const View of_a = planes_of(problem.a.block(0, 0, std::min(strip_rows, problem.m()), problem.k()),
                              whole_, whole_.most_count());
  const View of_b = planes_of(problem.b.transposed(), whole_, whole_.most_count());
  whole_.a = place_side(problem.a, of_a, arena);
  whole_.b = place_side(problem.b.transposed(), of_b, arena);
  Flags& flags = whole_.flags;
  flags = {nullptr, round_up(problem.m(), Flags::side), ceil_div(problem.n(), Flags::side)};
  flags.words = static_cast<std::uint32_t*>(arena.take(flags.level_words() * 4 * levels));
  Cells& cells = whole_.cells;
  cells.down = static_cast<int>(round_up(of_a.rows, Cells::padding) / Cells::rows);
  cells.across = static_cast<int>(round_up(of_b.rows, Cells::padding) / Cells::cols);
  cells.data = static_cast<std::uint32_t*>(arena.take(cells.plane_words() * 4 * of_a.batch));
  bytes_ = arena.used();
}

Strip Layout::strip(std::int64_t row, std::int64_t rows, int moduli) const {
  Strip strip = whole_;
  strip.needed.diagonal += row;
  if (row > 0) {
    strip.flags.words += row * strip.flags.across;
    strip.a.norms += row;
    strip.a.weights += row;
    strip.a.unscales += row;
  }
  strip.a.vectors = strip.a.vectors.block(row, 0, rows, strip.a.vectors.cols);
  for (Side* side : {&strip.a, &strip.b}) {
    void* data = side->planes.data;
    side->planes = planes_of(side->vectors, strip, moduli);
    side->planes.data = data;
  }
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
