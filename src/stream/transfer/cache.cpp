#include "stream/transfer/cache.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include "core/convert.hpp"
#include "cpu/cpu.hpp"
#include "io/files/direct.hpp"
#include "runtime/thread_pool.hpp"

namespace mm {
namespace {

// Lines are fetched in bands of about this size, which is enough for a disk's full rate.
constexpr std::int64_t band_bytes = std::int64_t{2} << 20;

constexpr int readers_ahead = 4;
constexpr std::int64_t readers_bytes = readers_ahead * direct_buffer_bytes;

// Within it, every view and position is transposed if need be, so that its rows are the stored
// lines.
class CachedSource final : public Source {
 public:
  CachedSource(SourcePtr source, Type type, const Kept& kept)
      : info_(source->info()),
        turned_(kept.column_major),
        stored_(turned_ ? transposed_source(std::move(source)) : std::move(source)),
        height_(turned_ ? kept.cols : kept.rows),
        width_(turned_ ? kept.rows : kept.cols),
        strips_((kept.ahead ? 2 : 1) + kept.more_strips),
        reads_ahead_(kept.ahead),
        eviction_(kept.eviction),
        memory_(allocate_host(static_cast<std::size_t>(held_bytes(kept)))),
        lines_(View::row_major(memory_.get(), type, kept.lines, width_, width_)),
        band_lines_(ceil_div(band_bytes, width_ * size_of(type))),
        bands_(strips_ * ceil_div(kept.lines, band_lines_)) {}
  CachedSource(const CachedSource&) = delete;
  CachedSource& operator=(const CachedSource&) = delete;
  ~CachedSource() override { ahead_ = -1; }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    const View lines = turned_ ? dst.transposed() : dst;
    if (turned_) std::swap(row, col);
    // By a strip's second panel, the strip before it is done with.
    if (reads_ahead_ && col > 0) read_ahead(row / height_ + 1);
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
    std::int64_t missed = 0;  // Entries, since the band was last of use.
  };

  static std::int64_t held_bytes(const Kept& kept) {
    return kept.bytes - (kept.ahead ? readers_bytes : 0);
  }

  // Strips take the parts of the memory in turn, if it has several.
  [[nodiscard]] std::int64_t part_of(std::int64_t row, std::int64_t col) const {
    return (row / height_ + col / width_) % strips_;
  }

  Band& band_of(std::int64_t row, std::int64_t col) const {
    return bands_[part_of(row, col) * (std::ssize(bands_) / strips_) + row % height_ / band_lines_];
  }

  // The band that has this entry, which is locked. It is read if need be.
  View fetch(Band& band, std::int64_t row, std::int64_t col) const {
    const std::int64_t line = row % height_;
    const std::int64_t first = line - line % band_lines_;
    Window wanted{row - line + first, col - col % width_};
    wanted.rows = std::min({band_lines_, lines_.rows - first, stored_->info().rows - wanted.row});
    wanted.cols = std::min(width_, stored_->info().cols - wanted.col);
    const View place =
        lines_.block(part_of(row, col) * lines_.rows + first, 0, wanted.rows, wanted.cols);
    if (band.holds != wanted) {
      band.holds = {};  // In case the read fails.
      stored_->read(place, wanted.row, wanted.col);
      band.holds = wanted;
    }
    return place;
  }

  // Whether a band keeps what it holds, though that lacks the entries from (row, col) on.
  bool stays(Band& band, std::int64_t row, std::int64_t col, std::int64_t entries) const {
    const Window& held = band.holds;
    const bool earlier = row < held.row || col < held.col;
    const bool later = row >= held.row + held.rows || col >= held.col + held.cols;
    const bool resists =
        (earlier && eviction_ != Eviction::always) || (later && eviction_ == Eviction::reluctant);
    const bool keeps = resists && band.missed < held.rows * held.cols;
    band.missed = keeps ? band.missed + entries : 0;
    return keeps;
  }

  // `dst` lies within one band of one region.
  void read_band(const View& dst, std::int64_t row, std::int64_t col) const {
    Band& band = band_of(row, col);
    std::unique_lock lock(band.mutex);
    if (stays(band, row, col, dst.rows * dst.cols)) {
      lock.unlock();
      return stored_->read(dst, row, col);
    }
    const View place = fetch(band, row, col);
    convert(dst, place.block(row - band.holds.row, col - band.holds.col, dst.rows, dst.cols));
  }

  // A failure is dropped, since the read is made again when its band is wanted.
  void read_ahead(std::int64_t strip) const {
    const std::scoped_lock starting(mutex_);
    // After a prepass, a device that works alone starts from the first strip again.
    const bool starts_again = eviction_ == Eviction::always && strip + 1 < ahead_;
    if (strip <= ahead_ && !starts_again) return;
    ahead_ = strip;
    const std::int64_t end = std::min((strip + 1) * height_, stored_->info().rows);
    for (std::int64_t row = strip * height_; row < end; row += band_lines_) {
      readers_.submit([this, strip, row] {
        Band& band = band_of(row, 0);
        const std::scoped_lock lock(band.mutex);
        if (ahead_ != strip) return;
        const DirectBuffers::Loan loan(buffers_);
        fetch(band, row, 0);
      });
    }
  }

  SourceInfo info_;
  bool turned_;
  SourcePtr stored_;
  std::int64_t height_;  // Of a region.
  std::int64_t width_;
  std::int64_t strips_;
  bool reads_ahead_;
  Eviction eviction_;
  Buffer memory_;
  View lines_;
  std::int64_t band_lines_;
  mutable std::vector<Band> bands_;
  mutable std::mutex mutex_;                     // For starting the readers.
  mutable std::atomic<std::int64_t> ahead_ = 0;  // The strip that they are to read.
  mutable DirectBuffers buffers_;
  mutable ThreadPool readers_{readers_ahead};  // Last, so that they finish first.
};

}  // namespace

double Kept::share() const {
  return lines == 0 ? 0
                    : static_cast<double>(lines) / static_cast<double>(column_major ? cols : rows);
}

Caching caching_of(const Plan& plan, const std::optional<SharedOrder>& shared) {
  const Workload& work = plan.work;
  if (work.cache_bytes == 0 || work.k == 0 || plan.blocks() == 0) return {};
  Caching caching{
      {plan.row_by_row ? std::min(plan.block_rows, work.m) : work.m, work.k, work.a.column_major},
      {work.k, plan.row_by_row ? work.n : std::min(plan.block_cols, work.n), work.b.column_major}};
  Kept& strip = plan.row_by_row ? caching.a : caching.b;
  if (shared) {
    std::int64_t& across = plan.row_by_row ? caching.b.cols : caching.a.rows;
    across = std::min(across, shared->lane);
    caching.a.eviction = caching.b.eviction = Eviction::reluctant;
    strip.eviction = Eviction::forwards;
  }

  // A byte of cache saves that many of reading: once for each later pass, in each region. Where
  // panels cut the stored lines into short runs, even the first pass gains. The cache would hold
  // packed entries at many times their size.
  const bool thin =
      plan.panels() > 1 && plan.depth * size_of(work.product.type) < least_direct_bytes;
  const auto worth = [&](const Operand& operand, bool along_k, double passes,
                         std::int64_t regions) {
    const double saved = passes - (thin && along_k ? 0 : 1);
    return operand.from_disk && !operand.packed ? saved * static_cast<double>(regions) : 0;
  };
  const double a =
      worth(work.a, !work.a.column_major, plan.passes_over_a(), ceil_div(work.m, caching.a.rows));
  const double b =
      worth(work.b, work.b.column_major, plan.passes_over_b(), ceil_div(work.n, caching.b.cols));
  const auto fill = [&](Kept& kept) {
    const std::int64_t line_bytes =
        (kept.column_major ? kept.rows : kept.cols) * size_of(work.product.type);
    kept.lines = std::min(kept.column_major ? kept.cols : kept.rows,
                          (work.cache_bytes - caching.bytes()) / line_bytes);
    kept.bytes = kept.lines * line_bytes;
  };
  if (std::max(a, b) > 0) fill(a >= b ? caching.a : caching.b);
  if (std::min(a, b) > 0) fill(a >= b ? caching.b : caching.a);

  // A first panel that cuts the stored lines needs all of its strip at once. Unless that was read
  // ahead, the disk and the device would wait for each other in turn.
  const std::int64_t strips = plan.row_by_row ? plan.blocks_down() : plan.blocks_across();
  const std::int64_t strip_bytes = strip.bytes;
  strip.ahead = strips > 1 && !(shared && shared->skips) && plan.panels() > 1 &&
                strip.column_major != plan.row_by_row && strip.share() == 1 &&
                strip.bytes + readers_bytes <= work.cache_bytes - caching.bytes();
  if (strip.ahead) strip.bytes += strip.bytes + readers_bytes;
  if (shared && strip.share() == 1) {
    strip.more_strips = static_cast<int>(
        std::min<std::int64_t>({shared->strips - 1, strips - (strip.ahead ? 2 : 1),
                                (work.cache_bytes - caching.bytes()) / strip_bytes}));
    strip.bytes += strip.more_strips * strip_bytes;
  }
  return caching;
}

SourcePtr cached_source(SourcePtr source, Type type, const Kept& kept) {
  if (kept.lines == 0) return source;
  return std::make_shared<CachedSource>(std::move(source), type, kept);
}

Plan cached_plan(Plan plan, const Caching& caching) {
  Product& product = plan.work.product;
  product.a = cached_source(product.a, product.type, caching.a);
  product.b = cached_source(product.b, product.type, caching.b);
  return plan;
}

}  // namespace mm
