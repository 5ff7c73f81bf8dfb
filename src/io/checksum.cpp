// The sink that keeps only the sum of each block.
#include "io/checksum.hpp"

#include <array>
#include <map>
#include <mutex>
#include <numeric>

#include "core/element.hpp"

namespace mm {
namespace {

using Sum = std::complex<double>;
using Report = std::function<void(const Window& block, Sum sum)>;

// Independent lanes let the compiler vectorise the sum without reordering it.
template <class T>
Sum sum_of(const View& view) {
  using Lane = std::conditional_t<Complex<T>, Sum, double>;
  constexpr std::int64_t width = 16;
  std::array<Lane, width> lanes{};
  for (std::int64_t i = 0; i < view.rows; ++i) {
    const auto* row = static_cast<const T*>(view.address(i, 0));
    std::int64_t j = 0;
    for (; view.col_stride == 1 && j + width <= view.cols; j += width) {
      for (std::int64_t lane = 0; lane < width; ++lane)
        lanes[lane] += round_to<Lane>(row[j + lane]);
    }
    for (; j < view.cols; ++j) lanes[j % width] += round_to<Lane>(row[j * view.col_stride]);
  }
  return std::accumulate(lanes.begin(), lanes.end(), Lane{});
}

class ChecksumWriter final : public SummingWriter {
 public:
  explicit ChecksumWriter(Report report) : report_(std::move(report)) {}

  void write(const View& piece, std::int64_t row, std::int64_t col) override {
    if (piece.empty()) return;
    const View lines = piece.runs_along_rows() ? piece : piece.transposed();
    const Sum sum = with_element(piece.type, [&]<class T>(T) { return sum_of<T>(lines); });
    const std::scoped_lock lock(mutex_);
    sums_[{row, col}] = sum;
  }

  void finish_block(const Window& block) override { report_(block, take_sum(block)); }

  void commit() override {}

  void put_sum(const Window& block, Sum sum) override {
    const std::scoped_lock lock(mutex_);
    sums_[{block.row, block.col}] = sum;
  }

  // Adds the block's pieces in the order of their positions, which is the same on every run.
  Sum take_sum(const Window& block) override {
    const std::scoped_lock lock(mutex_);
    Sum total = 0;
    auto piece = sums_.lower_bound({block.row, block.col});
    while (piece != sums_.end() && piece->first.first < block.row + block.rows) {
      const std::int64_t col = piece->first.second;
      if (col < block.col || col >= block.col + block.cols) {
        ++piece;
      } else {
        total += piece->second;
        piece = sums_.erase(piece);
      }
    }
    return total;
  }

 private:
  Report report_;
  std::mutex mutex_;
  std::map<std::pair<std::int64_t, std::int64_t>, Sum> sums_;  // By each piece's first entry.
};

class ChecksumSink final : public Sink {
 public:
  explicit ChecksumSink(Report report) : report_(std::move(report)) { info_.name = "checksums"; }

  [[nodiscard]] const SinkInfo& info() const override { return info_; }

  void check_distinct_from(const Source& /*input*/) const override {}

  [[nodiscard]] std::unique_ptr<Writer> begin(std::int64_t /*rows*/, std::int64_t /*cols*/,
                                              Type /*type*/) const override {
    return std::make_unique<ChecksumWriter>(report_);
  }

 private:
  Report report_;
  SinkInfo info_;
};

}  // namespace

SinkPtr checksum_sink(Report report) { return std::make_shared<ChecksumSink>(std::move(report)); }

}  // namespace mm
