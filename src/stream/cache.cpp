#include "stream/cache.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include "core/convert.hpp"
#include "cpu/cpu.hpp"

namespace mm {
namespace {

// Lines are fetched in bands of about this size, which is enough for a disk's full rate.
constexpr std::int64_t band_bytes = std::int64_t{2} << 20;

// Within it, every view and position is turned so that its rows are the stored lines.
class CachedSource final : public Source {
 public:
  CachedSource(SourcePtr source, Type type, const Kept& kept)
      : info_(source->info()),
        turned_(kept.column_major),
        stored_(turned_ ? transposed_source(std::move(source)) : std::move(source)),
        height_(turned_ ? kept.cols : kept.rows),
        width_(turned_ ? kept.rows : kept.cols),
        memory_(allocate_host(static_cast<std::size_t>(kept.bytes))),
        lines_(View::row_major(memory_.get(), type, kept.lines, width_, width_)),
        band_lines_(ceil_div(band_bytes, width_ * size_of(type))),
        bands_(ceil_div(kept.lines, band_lines_)) {}

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    const View lines = turned_ ? dst.transposed() : dst;
    if (turned_) std::swap(row, col);
    for (std::int64_t i = 0, rows = 0; i < lines.rows; i += rows) {
      const std::int64_t line = (row + i) % height_;
      const bool kept = line < lines_.rows;
      const std::int64_t end =
          kept ? std::min(round_up(line + 1, band_lines_), lines_.rows) : height_;
      rows = std::min(end - line, lines.rows - i);
      for (std::int64_t j = 0, cols = 0; j < lines.cols; j += cols) {
        cols = std::min(width_ - (col + j) % width_, lines.cols - j);
        if (kept) {
          read_band(lines.block(i, j, rows, cols), row + i, col + j);
        } else {
          stored_->read(lines.block(i, j, rows, cols), row + i, col + j);
        }
      }
    }
  }

 private:
  struct Band {
    std::mutex mutex;
    Window holds;
  };

  // `dst` lies within one band of one region.
  void read_band(const View& dst, std::int64_t row, std::int64_t col) const {
    const std::int64_t line = row % height_;
    const std::int64_t first = line - line % band_lines_;
    Window wanted{row - line + first, col - col % width_};
    wanted.rows = std::min({band_lines_, lines_.rows - first, stored_->info().rows - wanted.row});
    wanted.cols = std::min(width_, stored_->info().cols - wanted.col);

    Band& band = bands_[line / band_lines_];
    const std::scoped_lock lock(band.mutex);
    if (band.holds != wanted) {
      band.holds = {};  // In case the read fails.
      stored_->read(lines_.block(first, 0, wanted.rows, wanted.cols), wanted.row, wanted.col);
      band.holds = wanted;
    }
    convert(dst, lines_.block(line, col - wanted.col, dst.rows, dst.cols));
  }

  SourceInfo info_;
  bool turned_;
  SourcePtr stored_;
  std::int64_t height_;  // Of a region.
  std::int64_t width_;
  Buffer memory_;
  View lines_;
  std::int64_t band_lines_;
  mutable std::vector<Band> bands_;
};

}  // namespace

double Kept::share() const {
  return lines == 0 ? 0
                    : static_cast<double>(lines) / static_cast<double>(column_major ? cols : rows);
}

Caching caching_of(const Plan& plan) {
  const Workload& work = plan.work;
  if (work.cache_bytes == 0 || work.k == 0 || plan.blocks() == 0) return {};
  Caching caching{
      {plan.row_by_row ? std::min(plan.block_rows, work.m) : work.m, work.k, work.a.column_major},
      {work.k, plan.row_by_row ? work.n : std::min(plan.block_cols, work.n), work.b.column_major}};

  // A byte of cache saves that many of reading: once for each later pass, in each region.
  const auto worth = [](const Operand& operand, std::int64_t passes, std::int64_t regions) {
    return operand.from_disk ? (passes - 1) * regions : 0;
  };
  const std::int64_t a = worth(work.a, plan.passes_over_a(), ceil_div(work.m, caching.a.rows));
  const std::int64_t b = worth(work.b, plan.passes_over_b(), ceil_div(work.n, caching.b.cols));
  const auto fill = [&](Kept& kept) {
    const std::int64_t line_bytes =
        (kept.column_major ? kept.rows : kept.cols) * size_of(work.type);
    kept.lines = std::min(kept.column_major ? kept.cols : kept.rows,
                          (work.cache_bytes - caching.bytes()) / line_bytes);
    kept.bytes = kept.lines * line_bytes;
  };
  if (std::max(a, b) > 0) fill(a >= b ? caching.a : caching.b);
  if (std::min(a, b) > 0) fill(a >= b ? caching.b : caching.a);
  return caching;
}

SourcePtr cached_source(SourcePtr source, Type type, const Kept& kept) {
  if (kept.lines == 0) return source;
  return std::make_shared<CachedSource>(std::move(source), type, kept);
}

}  // namespace mm
