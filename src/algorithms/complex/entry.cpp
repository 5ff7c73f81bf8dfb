// The complex product as an operation.
#include "algorithms/complex/complex.hpp"
#include "dispatch/chooser.hpp"
#include "kernels/common/cost.hpp"
#include "kernels/common/reducer.hpp"
#include "kernels/passes/convert.hpp"

namespace mm::complex {
namespace {

bool has_real_rows(const View& view) { return view.cols == 1 || view.col_stride == 1; }

// Each row as twice as many real numbers.
View real_rows(const View& view) {
  return {view.data,  real_type(view.type), view.rows, 2 * view.cols, 2 * view.row_stride, 1,
          view.batch, 2 * view.batch_stride};
}

// A copy of an operand's distinct matrices stands for its whole batch.
View broadcast(View copy, const Problem& problem) {
  copy.batch = problem.batch();
  return copy;
}

// The workspace that is not the real product's, which follows it.
struct Layout {
  Layout(const Problem& problem, void* workspace = nullptr)
      : a(distinct_matrices(problem.a)),
        b(distinct_matrices(problem.b)),
        along_k(!copy_along_rows(b)) {
    Arena arena(workspace);
    const Type type = real_type(b.type);
    wide = along_k ? arena.take(type, 2 * b.cols, 2 * b.rows, b.batch).transposed()
                   : arena.take(type, 2 * b.rows, 2 * b.cols, b.batch);
    if (!has_real_rows(a)) a_copy = arena.take(a.type, a.rows, a.cols, a.batch);
    if (!has_real_rows(problem.dst) || !has_real_rows(problem.addend) || problem.addend.conjugate ||
        problem.alpha.imag != 0 || problem.beta.imag != 0 || !problem.epilogue.empty()) {
      sums = arena.take(a.type, problem.m(), problem.n(), problem.batch());
    }
    bytes = arena.used();

    real = sums ? into_partials(problem, *sums) : problem;
    real.a = broadcast(real_rows(a_copy.value_or(a)), problem);
    real.b = broadcast(wide, problem);
    real.addend = real_rows(real.addend);
    real.dst = real_rows(real.dst);
    real.needed = {};
    real = normalized(real);
  }

  View a;
  View b;
  bool along_k;  // Whether `wide` is K-major.
  View wide;
  std::optional<View> a_copy;
  std::optional<View> sums;  // Unless the real product can finish C.
  std::size_t bytes;
  Problem real;
};

double passes_seconds(const Layout& layout, const Gpu& gpu) {
  const auto pass = [&](double bytes) { return pass_seconds(bytes, gpu); };
  return pass(1.2 * (bytes_of(layout.b) + bytes_of(layout.wide))) +
         (layout.a_copy ? pass(4 * bytes_of(layout.a)) : 0) +
         (layout.sums ? pass(3 * bytes_of(*layout.sums)) : 0);
}

// A tactic's `own` is the Way of the real product. With the operands swapped, it is A that is
// widened.
class Complex final : public Operation {
 public:
  explicit Complex(Operations real)
      : Operation({.name = "complex",
                   .summary = "c64 and c128 as one real product",
                   .fuses = true,
                   .most_panels = INT64_MAX}),
        real_(real) {}

  [[nodiscard]] std::size_t default_workspace(const Problem& /*problem*/) const override {
    return modest_workspace;
  }

  [[nodiscard]] const char* refusal(const Problem& problem) const override {
    return is_complex(problem.type()) ? nullptr : "it takes c64 and c128";
  }

  [[nodiscard]] std::vector<Tactic> tactics(const Problem& problem, const Gpu& gpu) const override {
    std::vector<Tactic> list;
    for (const bool swapped : {false, true}) {
      const Layout layout(swapped ? problem.transposed() : problem);
      for (Way& way : ways_of(real_, layout.real, gpu))
        list.push_back({.swapped = swapped, .own = std::move(way)});
    }
    return list;
  }

  [[nodiscard]] Offer offer(const Problem& problem, const Gpu& gpu,
                            const Tactic& tactic) const override {
    const auto& [inner, its_tactic] = tactic.as<Way>();
    const Layout layout(arranged(problem, tactic));
    if (const char* reason = inner->refusal(layout.real)) return {reason};
    Offer real = inner->offer(layout.real, gpu, its_tactic);
    return {real.refusal,
            real.seconds + passes_seconds(layout, gpu),
            real.workspace_bytes + layout.bytes,
            {.swapped = tactic.swapped, .own = Way{inner, std::move(real.tactic)}}};
  }

  void launch(const Problem& given, const Launch& launch) const override {
    const Layout layout(arranged(given, launch.tactic), launch.workspace);
    launch_widen(layout.wide, layout.b, layout.along_k, layout.a.conjugate, launch.stream);
    if (layout.a_copy) {
      View stored = layout.a;
      stored.conjugate = false;
      launch_convert(*layout.a_copy, stored, launch.stream);
    }
    const auto& [inner, its_tactic] = launch.tactic.as<Way>();
    inner->launch(layout.real, launch.inner(layout.bytes, its_tactic));
    if (layout.sums) {
      launch_reducer(given, launch.tactic.swapped ? layout.sums->transposed() : *layout.sums, 1,
                     launch.stream);
    }
  }

  [[nodiscard]] std::string details(const Tactic& tactic) const override {
    const auto& [inner, its_tactic] = tactic.as<Way>();
    return std::string(", on ") + inner->name() + describe(*inner, its_tactic);
  }

 private:
  Operations real_;
};

}  // namespace

std::unique_ptr<Operation> make_algorithm(Operations real) {
  return std::make_unique<Complex>(real);
}

}  // namespace mm::complex
