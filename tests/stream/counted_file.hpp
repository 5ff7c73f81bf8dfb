#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <vector>

#include "io/sink.hpp"

namespace mm::test {

// Generated entries that pass for a file, and count what is read of them.
struct CountedFile final : Source {
  SourceInfo about;
  mutable std::atomic<std::int64_t> bytes_read = 0;

  CountedFile(std::int64_t rows, std::int64_t cols, bool column_major) {
    about.rows = rows;
    about.cols = cols;
    about.column_major = column_major;
    about.file = FileId{0, static_cast<std::uint64_t>(rows)};
    about.file_bytes = 4 * rows * cols;
  }
  [[nodiscard]] const SourceInfo& info() const override { return about; }
  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    EXPECT_TRUE(row + dst.rows <= about.rows && col + dst.cols <= about.cols);
    generate(dst, {}, row, col);
    bytes_read += 4 * dst.rows * dst.cols;
  }
};

inline std::vector<float> read_window(const Source& source, const Window& window) {
  std::vector<float> values(window.rows * window.cols);
  source.read(View::row_major(values.data(), Type::f32, window.rows, window.cols, window.cols),
              window.row, window.col);
  return values;
}

}  // namespace mm::test
