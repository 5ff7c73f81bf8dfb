// A matrix in a device's memory, which says so even if the device is simulated.
#pragma once

#include <gtest/gtest.h>

#include "core/convert.hpp"
#include "core/device.hpp"
#include "io/source.hpp"

namespace mm::test {

class Resident final : public Source {
 public:
  Resident(Device& device, Type type, std::int64_t rows, std::int64_t cols,
           std::vector<double> values)
      : Resident(device, type, View::row_major(values.data(), Type::f64, rows, cols, cols)) {}

  Resident(Device& device, Type type, const View& values)
      : memory_(device.allocate(values.rows * values.cols * size_of(type))) {
    const std::int64_t rows = values.rows;
    const std::int64_t cols = values.cols;
    const Buffer staging = device.allocate_staging(rows * cols * size_of(type));
    const View slot = View::row_major(staging.get(), type, rows, cols, cols);
    convert(slot, values);
    view = View::row_major(memory_.get(), type, rows, cols, cols);
    const std::unique_ptr<Queue> queue = device.make_queue();
    queue->copy(view, slot);
    queue->record()->synchronize();
    plain_ = memory_source(view);
    info_ = plain_->info();
    if (device.info().gpu >= 0) info_.gpu = device.info().gpu;
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    ASSERT_FALSE(info_.gpu);
    plain_->read(dst, row, col);
  }

  View view;

 private:
  Buffer memory_;
  SourcePtr plain_;
  SourceInfo info_;
};

}  // namespace mm::test
