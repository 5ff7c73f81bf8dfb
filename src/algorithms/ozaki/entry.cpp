#include "algorithms/ozaki/entry.hpp"

#include <fmt/format.h>

#include "algorithms/ozaki/layout.hpp"
#include "dispatch/chooser.hpp"
#include "kernels/common/cost.hpp"
#include "kernels/common/tile_grid.hpp"

namespace mm::ozaki {
namespace {

constexpr int most_strips = 16;

struct Own {
  int strips;
  Method method;
};

// What a wide level is taken to be worth, beside its workspace, where some data would need it.
constexpr double worth_of_wide = 1.15;

std::int64_t strip_rows(const Problem& problem, const Own& own) {
  return round_up(ceil_div(problem.m(), own.strips), Cells::padding * (own.method.halved ? 2 : 1));
}

// At the shares of the peaks that large products reach, with their passes. A segment reads about a
// sector for each term.
Costs costs_of(const Problem& problem, const Gpu& gpu) {
  const Architecture& architecture = *gpu.architecture;
  const double formed = problem.needed.triangle == Triangle::both ? 1 : 0.5;
  const double parts = is_complex(problem.type()) ? 2 : 1;
  const int f64 = architecture.peak(Type::f64, Precision::strict);
  const double bytes = 32 * parts * static_cast<double>(problem.k());
  // Where FP64 is slow, the time is that of a tile that is half empty.
  const double adding = 2 * bytes * parts / (f64 * gpu.processors * gpu.cycles_per_second);
  return {formed * seconds_at(architecture.peaks.tensor_8_bit, problem, gpu) / parts / 0.66 /
              architecture.mma_share,
          std::max(bytes / gpu.bytes_per_second, adding),
          formed * seconds_at(f64, problem, gpu) / 0.84};
}

// Whether even twice the usual moduli are far faster than FP64.
bool has_slow_f64(const Gpu& gpu) {
  const Architecture& architecture = *gpu.architecture;
  return architecture.peaks.tensor_8_bit * architecture.mma_share >=
         128 * architecture.peak(Type::f64, Precision::strict);
}

Operations first_usable(Operations list, const Gpu& gpu) {
  while (!list.empty() && list.front()->unusable(gpu) != nullptr) list = list.subspan(1);
  return list.first(list.empty() ? 0 : 1);
}

class Ozaki final : public Operation {
 public:
  explicit Ozaki(const Kernels& kernels)
      : Operation({.name = "ozaki",
                   .summary = "f64 and c128 as exact products of int8 residues",
                   .fuses = true,
                   .most_panels = 4096}),
        kernels_(kernels) {}

  [[nodiscard]] const char* unusable(const Gpu& gpu) const override {
    return first_usable(kernels_.residues, gpu).empty() ? "it needs int8 tensor cores" : nullptr;
  }

  // Smaller panels would cost a very large product an eighth of its speed.
  [[nodiscard]] std::size_t default_workspace(const Problem& problem) const override {
    const Problem one = problem.matrices(0, 1);
    const double matrices = bytes_of(one.a) + bytes_of(one.b) + bytes_of(one.dst);
    return std::max(modest_workspace, static_cast<std::size_t>(std::min(2 * matrices, 0x1p62)));
  }

  [[nodiscard]] const char* refusal(const Problem& problem) const override {
    if (real_type(problem.type()) != Type::f64) return "it takes f64 and c128";
    if (problem.precision == Precision::strict) return "emulation is not strict IEEE";
    if (problem.k() < shortest_k) return "it needs k >= 128";
    if (problem.k() > longest_k && !problem.epilogue.empty())
      return "with bias, activation or a triangle it needs k <= 65,536";
    return within_reach(problem) ? nullptr : "it counts only up to 2^31";
  }

  [[nodiscard]] std::vector<Tactic> tactics(const Problem& problem, const Gpu& gpu) const override {
    std::vector<Tactic> list;
    for (int strips = 1; strips <= most_strips; ++strips) {
      const auto add = [&](Method method) {
        const Own own{strips, method};
        if (ceil_div(problem.m(), strip_rows(problem, own)) == strips) list.push_back({.own = own});
      };
      if (has_slow_f64(gpu)) add({.wide = true, .halved = false});
      add({.wide = false, .halved = false});
      // Quadrants have no triangle, and their gain has been measured on wgmma alone.
      if (gpu.architecture->wgmma && !has_slow_f64(gpu) &&
          problem.needed.triangle == Triangle::both) {
        add({.wide = false, .halved = true});
      }
    }
    return list;
  }

  [[nodiscard]] Offer offer(const Problem& problem, const Gpu& gpu,
                            const Tactic& tactic) const override {
    if (problem.batch() > 1 || problem.k() > longest_k) return {"it would take too many panels"};
    const Own& own = tactic.as<Own>();
    const std::int64_t rows = strip_rows(problem, own);
    const Layout layout(problem, rows, own.method);
    // The middle of a triangle stands for all its strips.
    Strip strip =
        layout.strip(0, std::min(rows, problem.m()), usual_moduli(layout.whole().a.parts()));
    strip.needed.diagonal += (problem.m() - strip.a.vectors.rows) / 2;
    const auto strips = static_cast<double>(ceil_div(problem.m(), rows));
    const auto seconds = [&](Operations kernels, const Strip& of) {
      return choose(kernels, product_of(of), gpu, Layout::kernel_bytes).offer.seconds;
    };
    const double products =
        seconds(kernels_.guard, layout.whole()) + strips * seconds(kernels_.residues, strip);
    if (std::isinf(products)) return {"a size is past what it reaches"};

    // A and B are read up to three times, and the residues of C once.
    const auto planes =
        static_cast<double>(strip.a.planes.batch) / (strip.halved ? strassen::quadrants : 1);
    const auto size = static_cast<double>(size_of(problem.type()));
    const double bytes = (bytes_of(problem.a) + bytes_of(problem.b)) * (3 + (planes + 1) / size) +
                         bytes_of(problem.dst) * ((problem.beta != 0 ? 2 : 1) + planes / size);
    // A block that measures waits for memory once for every 512 terms, in each of two passes.
    const double waiting = 4.0 * static_cast<double>(problem.k());
    const Rates& rates = *gpu.rates;
    // About so many FP64 instructions go to each real number.
    const double instructions =
        (20 * (bytes_of(problem.a) + bytes_of(problem.b)) + 70 * bytes_of(problem.dst)) / 8;
    const double passes = (16 + 3 * strips) * rates.pass_start + waiting +
                          std::max(memory_cycles(bytes, gpu),
                                   instructions / gpu.processors / gpu.architecture->peaks.f64);
    const double share = gpu.architecture->wgmma ? rates.ozaki_product : 1;
    const double risk = has_slow_f64(gpu) && !own.method.wide ? worth_of_wide : 1;
    return {nullptr, risk * (passes / gpu.cycles_per_second + share * products), layout.bytes(),
            tactic};
  }

  void launch(const Problem& problem, const Launch& launch) const override {
    const Own& own = launch.tactic.as<Own>();
    const std::int64_t most_rows = strip_rows(problem, own);
    const Layout layout(problem, most_rows, own.method, launch.workspace);
    const Strip& whole = layout.whole();
    const auto multiply = [&](Operations kernels, const Strip& strip, int each) {
      const PlaneCount count{strip.findings, each};
      launch_cheapest(kernels, product_of(strip),
                      {launch.gpu, layout.kernel_workspace(), Layout::kernel_bytes, launch.stream,
                       launch.tactic, Fused{.scheduler = &count, .epilogue = &strip}});
    };
    const Costs costs = costs_of(problem, launch.gpu);
    launch_probe(whole, costs, launch);
    launch_measure(whole, launch.stream);
    multiply(kernels_.guard, whole, 0);
    launch_decide(whole, costs, launch.stream);
    for (std::int64_t row = 0; row < problem.m(); row += most_rows) {
      const std::int64_t rows = std::min(most_rows, problem.m() - row);
      const Strip strip = layout.strip(row, rows, whole.most_count());
      if (row == 0) launch_split(strip, 1, launch.stream);
      launch_split(strip, 0, launch.stream);
      multiply(kernels_.residues, strip, strip.products_for_each_modulus());
      launch_rebuild(problem.block(row, 0, rows, problem.n()), strip, launch.stream);
    }
    launch_fix_up(problem, whole, launch);
    const std::uint32_t* gave_up = &whole.findings->gave_up;
    launch_cheapest(
        first_usable(kernels_.fallback, launch.gpu), problem,
        {launch.gpu, nullptr, 0, launch.stream, launch.tactic, Fused{.scheduler = gave_up}});
  }

  [[nodiscard]] std::string details(const Tactic& tactic) const override {
    const Own& own = tactic.as<Own>();
    return (own.strips > 1 ? fmt::format(", in {} strips", own.strips) : "") +
           (own.method.wide ? ", with room for more moduli" : "") +
           (own.method.halved ? ", with Strassen's seven products" : "");
  }

 private:
  Kernels kernels_;
};

}  // namespace

std::unique_ptr<Operation> make_algorithm(const Kernels& kernels) {
  return std::make_unique<Ozaki>(kernels);
}

}  // namespace mm::ozaki
