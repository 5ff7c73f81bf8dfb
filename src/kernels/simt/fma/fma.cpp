// The FMA kernels as operations.
#include "kernels/simt/fma/fma.hpp"

#include <array>

#include "dispatch/rates.hpp"
#include "kernels/common/store_path.hpp"
#include "kernels/simt/fma/launch.hpp"

namespace mm::fma {
namespace {

class Fma final : public Operation {
 public:
  enum class Orientation { as_given, short_side_first };

  Fma(const char* name, const char* summary, Family family,
      Orientation orientation = Orientation::as_given)
      : Operation({.name = name, .summary = summary}), family_(family), orientation_(orientation) {}

  [[nodiscard]] const char* refusal(const Problem& problem) const override {
    return problem.type() == Type::f32 ? nullptr : "it takes f32";
  }

  [[nodiscard]] std::vector<Tactic> tactics(const Problem& given, const Gpu& gpu) const override {
    const bool swapped = orientation_ == Orientation::short_side_first && given.n() < given.m();
    const Problem problem = swapped ? given.transposed() : given;
    return tile_plan::tactics(shape_for(problem, gpu), problem, gpu, swapped);
  }

  [[nodiscard]] Offer offer(const Problem& given, const Gpu& gpu,
                            const Tactic& tactic) const override {
    const Problem problem = arranged(given, tactic);
    const Shape shape = shape_for(problem, gpu);
    const tile_plan::Schedule schedule = make_schedule(shape, problem, tactic.slices);
    if (std::max(schedule.count, schedule.slice_length / shape.depth) > most_counted)
      return {"it counts only up to 2^30"};
    return tile_plan::offer(shape, problem, gpu, tactic);
  }

  void launch(const Problem& given, const Launch& launch) const override {
    const Problem problem = arranged(given, launch.tactic);
    const tile_plan::Schedule schedule =
        make_schedule(shape_for(problem, launch.gpu), problem, launch.tactic.slices);
    Arena arena(launch.workspace);
    const SplitK split(problem, schedule.slices, arena);
    const Problem product = split.product(problem);
    family_.launch({problem.a, problem.b.transposed(), product,
                    divides_into(product.dst, 4) && divides_into(product.addend, 4), schedule,
                    condition_in(launch.fused)},
                   launch);
    split.reduce(problem, launch.stream);
  }

 private:
  [[nodiscard]] Shape shape_for(const Problem& problem, const Gpu& gpu) const {
    const Rates& rates = *gpu.rates;
    const auto [tile_m, tile_n, depth, resident, aligned, skinny] =
        family_.sizes(problem.a, problem.b.transposed());
    Shape shape{tile_m, tile_n, depth, resident, 0, 0, 0, rates.fma_overlap};
    if (skinny) {
      shape.step_cycles = rates.skinny_row * tile_m + rates.skinny_copy * (aligned ? 1 : 2);
      shape.stall_cycles = rates.skinny_stall;
      shape.overlap = rates.skinny_overlap;
      shape.crowding_cycles = rates.skinny_crowding;
      shape.store_cycles = rates.skinny_store_row * tile_m;
      return shape;
    }
    const double area = tile_m * tile_n;
    const bool is_medium = resident == 2;
    const double instructions =
        area * (is_medium ? rates.fma_medium_slowdown : rates.fma_slowdown) +
        (aligned ? 0 : (tile_m + tile_n) * rates.fma_unaligned_line);
    shape.step_cycles = depth * instructions / gpu.architecture->peaks.f32;
    shape.stall_cycles = resident <= 2 ? 0 : rates.fma_stall * depth;
    shape.store_cycles =
        area * (rates.fma_entry + (divides_into(problem.dst, 4) ? 0 : rates.fma_unaligned_entry));
    return shape;
  }

  Family family_;
  Orientation orientation_;
};

}  // namespace

Operations kernels() {
  static const Fma least("fma-32x32", "f32 multiply-adds, for a small C", least_tiles());
  static const Fma small("fma-64x64", "f32 multiply-adds in small register tiles", small_tiles());
  static const Fma large("fma-128x256", "f32 multiply-adds in large register tiles", large_tiles());
  static const Fma medium("fma-128x128", "f32 multiply-adds, for a short k", medium_tiles());
  static const Fma skinny("fma-skinny", "f32 multiply-adds at memory speed, for a short side",
                          skinny_tiles(), Fma::Orientation::short_side_first);
  static const std::array<const Operation*, 5> list{&least, &small, &large, &medium, &skinny};
  return list;
}

const Operation& fallback_kernel() { return *kernels()[2]; }

}  // namespace mm::fma
