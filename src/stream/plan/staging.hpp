// The slots of host memory through which a plan's panels and blocks travel.
#pragma once

#include "io/files/direct.hpp"
#include "stream/plan/plan.hpp"
#include "stream/transfer/pump.hpp"

namespace mm {

struct Staging {
  Slots in;
  Slots out;
  bool direct_in = false;  // Whether files are read, and written, past the page cache.
  bool direct_out = false;

  [[nodiscard]] std::int64_t bytes() const { return in.bytes() + out.bytes(); }

  // Beside those.
  [[nodiscard]] std::int64_t direct_bytes() const {
    return direct_buffer_bytes * ((direct_in ? in.count : 0) + (direct_out ? out.count : 0));
  }
};

inline constexpr std::int64_t least_staging_bytes = 2 * least_slot_bytes;

// More threads than these only contend for the memory bus, and for an output file.
inline constexpr int most_moving_threads = 16;
inline constexpr int most_file_writers = 8;

// It fits `allowance`, which is at least least_staging_bytes.
Staging plan_staging(const Plan& plan, int threads, std::int64_t allowance);

}  // namespace mm
