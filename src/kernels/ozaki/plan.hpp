// How an emulated product fits its workspace, and what it should cost. Pure arithmetic: nothing
// here touches a GPU.
//
// A panel keeps the residues of its B, and takes its A and C a strip of rows at a time.
#pragma once

#include "kernels/hopper/plan.hpp"
#include "kernels/ozaki/ozaki.hpp"

namespace mm::ozaki {

struct Plan {
  Offer offer;
  Panels panels;
  std::int64_t strip_rows;
};

// Given what it asks for as the limit, it returns the same again.
Plan make_plan(const Problem& problem, const Gpu& gpu, std::size_t workspace_limit);

// A panel's workspace.
class Layout {
 public:
  Layout(const Problem& panel, std::int64_t strip_rows, void* workspace = nullptr);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  // All of the panel, with the magnitudes as its planes. The residues overwrite them.
  [[nodiscard]] const Strip& whole() const { return whole_; }

  [[nodiscard]] Strip strip(std::int64_t row, std::int64_t rows) const;

 private:
  Strip whole_{};
  std::int64_t strip_rows_;
  std::size_t bytes_;
};

// The product of a strip's planes, as the Hopper kernel sees it.
struct Product {
  Product(const Strip& strip, const Gpu& gpu);

  Problem problem;
  hopper::Plan plan;
};

}  // namespace mm::ozaki
