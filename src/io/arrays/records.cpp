#include "io/arrays/records.hpp"

#include <cstdlib>

#include "core/convert.hpp"
#include "io/tiles.hpp"

namespace mm {
namespace {

// Its rows are the records.
class RecordsSource final : public Source {
 public:
  RecordsSource(const Matrix& matrix, Records records)
      : input_(matrix.input), records_(std::move(records)) {
    const DenseLayout& layout = matrix.layout;
    info_.type = layout.encoding.type;
    info_.file_bytes = (layout.column_major ? layout.cols : layout.rows) * records_.bytes;
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    const File file = input_->open();
    const std::int64_t packed = records_.entries_per_byte;
    if (packed == 0 || records_.bytes <= page_bytes) {
      return read_span(file, dst, row, col, 0, records_.bytes);
    }
    // A page of each of many records, if the view runs across them.
    const std::int64_t width = packed * (dst.runs_along_rows() ? buffer_bytes : page_bytes);
    for (std::int64_t left = 0; left < dst.cols; left += width) {
      const View strip = dst.block(0, left, dst.rows, std::min(width, dst.cols - left));
      const auto [skipped, first] = std::div(col + left, packed);
      read_span(file, strip, row, first, skipped, ceil_div(first + strip.cols, packed));
    }
  }

 private:
  static constexpr std::int64_t page_bytes = 4096;
  static constexpr std::int64_t buffer_bytes = 128 << 10;

  // From `bytes` of each record, after the `skipped`. `col` counts from there.
  void read_span(const File& file, const View& dst, std::int64_t row, std::int64_t col,
                 std::int64_t skipped, std::int64_t bytes) const {
    const std::int64_t step = std::clamp<std::int64_t>(buffer_bytes / bytes, 1, dst.rows);
    std::vector<char> stored(step * bytes);
    for (std::int64_t top = 0; top < dst.rows; top += step) {
      const View lines = dst.block(top, 0, std::min(step, dst.rows - top), dst.cols);
      const std::int64_t joined = bytes == records_.bytes ? lines.rows : 1;
      for (std::int64_t i = 0; i < lines.rows; i += joined) {
        file.read(&stored[i * bytes], joined * bytes,
                  records_.offset + (row + top + i) * records_.bytes + skipped);
      }
      const auto decode = [&](const View& part, std::int64_t down, std::int64_t left) {
        for (std::int64_t i = 0; i < part.rows; ++i) {
          records_.decode(&stored[(down + i) * bytes], row + top + down + i, col + left, part.cols,
                          part.address(i, 0));
        }
      };
      if (has_plain_rows(lines, info_.type)) {
        decode(lines, 0, 0);
        continue;
      }
      for_each_scratch_tile(lines, info_.type,
                            [&](const View& tile, std::int64_t down, std::int64_t left) {
                              decode(tile, down, left);
                              convert(lines.block(down, left, tile.rows, tile.cols), tile);
                            });
    }
  }

  std::shared_ptr<const InputFile> input_;
  Records records_;
  SourceInfo info_;
};

}  // namespace

SourcePtr records_source(const File& file, Matrix matrix, Records records) {
  SourcePtr lines = std::make_shared<RecordsSource>(matrix, std::move(records));
  if (matrix.layout.column_major) lines = transposed_source(lines);
  return computed_source(file, std::move(matrix), lines);
}

}  // namespace mm
