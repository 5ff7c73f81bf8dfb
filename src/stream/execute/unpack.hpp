// The pass that turns a panel of packed genotypes into numbers.
#pragma once

#include "io/calls.hpp"
#include "stream/execute/pass.hpp"

namespace mm {

struct UnpackCalls {
  View lines;  // f64, f32, f16 or bf16, with a stride of 1 along its rows.
  View bytes;  // A row for each of those.

  void run() const;
  void launch(CUstream_st* stream) const;
  [[nodiscard]] std::vector<View> memory() const { return {lines, bytes}; }

  [[nodiscard]] MM_HOST_DEVICE double entry(std::int64_t row, std::int64_t col) const {
    const auto* all = static_cast<const std::uint8_t*>(bytes.data);
    return call_in(all[bytes.offset(row, col / calls_per_byte)], col);
  }
};

}  // namespace mm
