#include "cli/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstdio>

#include "cli/output.hpp"

namespace mm::cli {
namespace {

constexpr std::string_view erase_line = "\r\033[K";

// 0 unless stderr is a terminal.
int terminal_columns() {
  winsize size{};
  if (ioctl(fileno(stderr), TIOCGWINSZ, &size) != 0) return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string ProgressText::figures(const matmill::Progress& progress) const {
  std::string text = fmt::format("{}%", static_cast<int>(100 * progress.fraction));
  const double gained = progress.fraction - first_->fraction;
  const double seconds = progress.seconds - first_->seconds;
  if (gained <= 0 || seconds <= 0) return text;
  if (bytes_ > 0) {
    text += fmt::format(", {}/s", size_text(static_cast<std::uint64_t>(bytes_ * gained / seconds)));
  } else if (last_product_.seconds > first_->seconds) {
    text += fmt::format(", {:.3g} TFLOP/s", 1e-12 * last_product_.operations /
                                                (last_product_.seconds - first_->seconds));
  }
  return fmt::format("{}, {} left", text, time_text((1 - progress.fraction) * seconds / gained));
}

std::string ProgressText::update(const matmill::Progress& progress, int columns) {
  if (!first_) first_ = progress;
  if (progress.operations > last_product_.operations) last_product_ = progress;

  // A short job shows nothing, and a log's lines thin out as a job goes on.
  const double pause = columns == 0 ? std::clamp(shown_at_ / 4, 10.0, 600.0) : 0.2;
  if (progress.seconds < shown_at_ + pause) return {};
  shown_at_ = progress.seconds;
  if (columns == 0) {
    return fmt::format("after {}: {}\n", time_text(progress.seconds), figures(progress));
  }

  // A line that reached the last column could wrap, and could then not be drawn over.
  constexpr int widest_figures = 42;
  const int cells = std::min(columns - widest_figures, 40);
  std::string line = figures(progress);
  if (cells > 0) {
    const std::string filled(static_cast<std::size_t>(progress.fraction * cells), '#');
    line = fmt::format("[{:.<{}}] {}", filled, cells, line);
  }
  showing_ = true;
  return fmt::format("{}{:.{}}", erase_line, line, columns - 1);
}

std::string ProgressText::erase() {
  return std::string(std::exchange(showing_, false) ? erase_line : "");
}

ProgressDisplay::ProgressDisplay(matmill::ProgressCallback& callback, const Style& style,
                                 double bytes)
    : text_(bytes) {
  if (style.quiet) return;
  callback = [this, cancels = callback](const matmill::Progress& progress) {
    std::fputs(text_.update(progress, terminal_columns()).c_str(), stderr);
    return cancels && cancels(progress);
  };
}

void ProgressDisplay::erase() { std::fputs(text_.erase().c_str(), stderr); }

}  // namespace mm::cli
