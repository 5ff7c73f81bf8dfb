// How one variant of the Hopper kernel would run a problem, and what that should cost. Pure
// arithmetic: nothing here touches a GPU.
#pragma once

#include "kernels/hopper/panels.hpp"
#include "kernels/hopper/schedule.hpp"
#include "kernels/hopper/shape.hpp"
#include "kernels/kernel.hpp"
#include "kernels/split/split.hpp"

namespace mm::hopper {

// An operand as the kernel loads it.
struct Operand {
  View lines;  // Its rows are the lines that TMA moves.
  Major major;
  bool copied;  // Whether it is first copied to `lines`, because TMA cannot read it where it is.
};

struct Plan {
  Offer offer;
  Operand a;
  Operand b;
  split::Cut cut;     // For Input::pieces.
  View partial_sums;  // If k is split.
  Schedule schedule;
  int clusters;
  int run_k_tiles;  // The most that tensor cores may sum in one go.
};

// The fastest plan within the limit. Given what that plan asks for as the limit, it returns the
// same plan again. Views of workspace are placed from `workspace` on.
Plan make_plan(const Shape& shape, const Problem& problem, const Gpu& gpu,
               std::size_t workspace_limit, void* workspace = nullptr);

// The problem, or its transpose if that makes A the operand that the variant can turn. The other
// functions here take it so.
Problem oriented(const Shape& shape, const Problem& problem);

// Why the variant takes no problem of this kind, or null.
const char* refusal(const Shape& shape, const Problem& problem);

struct PanelledOffer {
  Panels panels;
  Offer offer;  // For them all.
};

// The largest panels that have a plan within the limit, which is usually the whole problem.
PanelledOffer fit_panels(const Shape& shape, const Problem& problem, const Gpu& gpu,
                         std::size_t workspace_limit);

}  // namespace mm::hopper
