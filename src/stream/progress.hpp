// Tells the caller how far a job is, and lets the caller cancel it.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <utility>

#include "core/error.hpp"

namespace mm {

// Only the thread that runs the job uses it.
class Progress {
 public:
  // Given the fraction done, and the seconds and operations so far. True cancels.
  using Callback = std::function<bool(double fraction, double seconds, double operations)>;

  explicit Progress(Callback callback = nullptr) : callback_(std::move(callback)) {}

  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  // Throws MATMILL_CANCELLED if the callback asks for that.
  void report(double fraction) const {
    done_->whole = from_ + share_ * std::min(fraction, 1.0);
    repeat();
  }

  // The same, with the fraction that any phase last reported.
  void repeat() const {
    if (callback_ && callback_(done_->whole, seconds(), done_->operations)) {
      fail(MATMILL_CANCELLED, "cancelled at {:.0f}%", 100 * done_->whole);
    }
  }

  void count(double operations) const { done_->operations += operations; }

  // For a phase that takes the job from one fraction to another.
  [[nodiscard]] Progress phase(double from, double to) const {
    Progress part = *this;
    part.from_ = from;
    part.share_ = to - from;
    return part;
  }

 private:
  struct Done {
    double whole = 0;
    double operations = 0;
  };

  Callback callback_;
  std::shared_ptr<Done> done_ = std::make_shared<Done>();  // Shared with its phases.
  double from_ = 0;
  double share_ = 1;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace mm
