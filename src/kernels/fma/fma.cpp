// The FMA kernels as entries of the kernel list, and as the mender of emulated products.
#include "kernels/fma/fma.hpp"

#include <array>

#include "kernels/fma/launch.hpp"

namespace mm::fma {
namespace {

bool divides_into_quads(const View& view) { return has_aligned_rows(view) && view.cols % 4 == 0; }

Output final_output(const Problem& problem) {
  return {.dst = problem.dst,
          .addend = problem.addend,
          .alpha = static_cast<float>(problem.alpha.real),
          .beta = static_cast<float>(problem.beta.real),
          .partial = false,
          .by_quads = divides_into_quads(problem.dst) &&
                      (problem.beta == 0 || divides_into_quads(problem.addend))};
}

Output partial_output(const View& sums) {
  return {.dst = sums,
          .addend = sums,
          .alpha = 1,
          .beta = 0,
          .partial = true,
          .by_quads = divides_into_quads(sums)};
}

Shape shape_for(const Family& family, const Problem& problem, const Gpu& gpu) {
  return family.shape(problem.a, problem.b.transposed(), *gpu.rates);
}

// The family is given `oriented`, which is the problem or its transpose.
void run(const Family& family, const Problem& oriented, int parts, const Selection& selection,
         const Launch& launch) {
  const Schedule schedule = make_schedule(shape_for(family, oriented, launch.gpu), oriented, parts);
  Params params{oriented.a, oriented.b.transposed(), final_output(oriented), schedule, selection};
  if (schedule.parts == 1) {
    family.launch(params, launch);
    return;
  }
  const View sums = partial_sums(oriented.dst, schedule.parts, launch.workspace);
  params.output = partial_output(sums);
  family.launch(params, launch);
  // A selection is tied to the axes that it was made for.
  if (selection.verdict != nullptr || oriented.dst.runs_along_rows()) {
    launch_sum(sums, schedule.parts, final_output(oriented), selection, launch);
  } else {
    launch_sum(sums.transposed(), schedule.parts, final_output(oriented.transposed()), selection,
               launch);
  }
}

class Entry final : public TacticalKernel {
 public:
  enum class Orientation { as_given, short_side_first };

  Entry(const char* name, const char* summary, Family family,
        Orientation orientation = Orientation::as_given)
      : TacticalKernel({.name = name, .summary = summary}),
        family_(family),
        orientation_(orientation) {}

  [[nodiscard]] std::vector<Offer> offers(const Problem& given, const Gpu& gpu) const override {
    if (given.type() != Type::f32) return {{.refusal = "it takes f32"}};
    const Problem problem = oriented(given);
    return fma::offers(shape_for(family_, problem, gpu), problem, gpu);
  }

  void launch(const Problem& problem, const Launch& launch) const override {
    run(family_, oriented(problem), launch.tactic.parts, {}, launch);
  }

 private:
  [[nodiscard]] Problem oriented(const Problem& problem) const {
    const bool swap = orientation_ == Orientation::short_side_first && problem.n() < problem.m();
    return swap ? problem.transposed() : problem;
  }

  Family family_;
  Orientation orientation_;
};

struct Mender {
  Family family;
  Offer offer;
};

Mender choose_mender(const Problem& problem, const Gpu& gpu, std::size_t workspace_limit) {
  const auto ask = [&](const Family& family) {
    return Mender{family,
                  cheapest(offers(shape_for(family, problem, gpu), problem, gpu), workspace_limit)};
  };
  const Mender large = ask(large_tiles());
  const Mender small = ask(small_tiles());
  return small.offer.seconds < large.offer.seconds ? small : large;
}

}  // namespace

std::span<const Kernel* const> kernels() {
  static const Entry least("fma-32x32", "f32 multiply-adds, for a small C", least_tiles());
  static const Entry small("fma-64x64", "f32 multiply-adds in small register tiles", small_tiles());
  static const Entry large("fma-128x256", "f32 multiply-adds in large register tiles",
                           large_tiles());
  static const Entry skinny("fma-skinny", "f32 multiply-adds at memory speed, for a short side",
                            skinny_tiles(), Entry::Orientation::short_side_first);
  static const std::array<const Kernel*, 4> list{&least, &small, &large, &skinny};
  return list;
}

Offer offer_to_mend(const Problem& problem, const Gpu& gpu, std::size_t workspace_limit) {
  return choose_mender(problem, gpu, workspace_limit).offer;
}

void mend(const Problem& problem, const Selection& selection, const Launch& launch) {
  const Mender mender = choose_mender(problem, launch.gpu, launch.workspace_bytes);
  run(mender.family, problem, mender.offer.tactic.parts, selection, launch);
}

}  // namespace mm::fma
