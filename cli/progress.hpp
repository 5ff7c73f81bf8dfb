// Shows on stderr how far a job is: a bar on a terminal, and occasional plain lines in a log.
#pragma once

#include <matmill/matmill.hpp>

#include <optional>
#include <string>

#include "cli/commands.hpp"

namespace mm::cli {

// Decides what to show and when, from the reports alone.
class ProgressText {
 public:
  // `bytes` is what a whole copy writes. Without it, the rate is that of the job's products.
  explicit ProgressText(double bytes = 0) : bytes_(bytes) {}

  // What to print now, which is mostly nothing. `columns` is the terminal's width, or 0 for a log.
  std::string update(const matmill::Progress& progress, int columns);

  // What to print to take the bar away, if one is showing.
  std::string erase();

 private:
  [[nodiscard]] std::string figures(const matmill::Progress& progress) const;

  double bytes_;
  std::optional<matmill::Progress> first_;  // A resumed job does not start from 0.
  matmill::Progress last_product_;          // The rate stands still while a result is checked.
  double shown_at_ = 0;
  bool showing_ = false;
};

// Adds the display to a job's callback for as long as it lives.
class ProgressDisplay {
 public:
  ProgressDisplay(matmill::ProgressCallback& callback, const Style& style, double bytes = 0);
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { erase(); }

  // Call before printing anything else.
  void erase();

 private:
  ProgressText text_;
};

}  // namespace mm::cli
