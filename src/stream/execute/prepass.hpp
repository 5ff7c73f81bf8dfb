// Passes over a whole operand, in a plan's panels, before its first step.
#pragma once

#include "stream/execute/feed.hpp"

namespace mm {

class Prepass {
 public:
  // `meanwhile` is called often.
  Prepass(const Plan& plan, Feed& a, Feed& b, std::function<void()> meanwhile)
      : plan_(plan), a_(a), b_(b), meanwhile_(std::move(meanwhile)) {}

  // The panels of one strip of A's rows, or of B's columns, come one after another along k.
  void over(Factor factor, const Feed::Visit& visit) {
    const bool of_a = factor == Factor::a;
    const std::int64_t vectors = of_a ? plan_.work.m : plan_.work.n;
    const std::int64_t strip = of_a ? plan_.block_rows : plan_.block_cols;
    const auto window_at = [&](std::int64_t index) {
      const std::int64_t first = index / plan_.panels() * strip;
      const std::int64_t start = index % plan_.panels() * plan_.depth;
      const Window window{first, start, std::min(strip, vectors - first),
                          std::min(plan_.depth, plan_.work.k - start)};
      return of_a ? window : window.transposed();
    };
    const auto counted = [&](const View& panel, const Window& window) {
      visit(panel, window);
      ++steps_;
    };
    (of_a ? a_ : b_)
        .pass_over(ceil_div(vectors, strip) * plan_.panels(), window_at, counted, meanwhile_);
  }

  [[nodiscard]] std::int64_t steps() const { return steps_; }

 private:
  const Plan& plan_;
  Feed& a_;
  Feed& b_;
  std::function<void()> meanwhile_;
  std::int64_t steps_ = 0;
};

}  // namespace mm
