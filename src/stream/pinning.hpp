// Which of a job's matrices in RAM the device can copy by itself, with no staging.
//
// Memory that the caller has pinned always qualifies. A job whose products are kept waiting by
// staging may pin one operand itself. That is decided by the clock, and has no effect on the
// result.
#pragma once

#include <optional>

#include "core/device.hpp"
#include "stream/job.hpp"
#include "stream/plan.hpp"

namespace mm {

// Whether the matrix is pinned, and lies as a device's buffer of that type and order does.
bool is_pinned(const Device& device, const std::optional<View>& memory, Type type,
               bool column_major);

// Pinning takes device memory too, for the driver's tables of pages. This is how much of a budget
// to keep for that: nothing, if the tables would be a trifle or a large share.
std::int64_t pinning_reserve(const Job& job, const Workload& work, std::int64_t budget);

class Pinning {
 public:
  // It pins nothing whose tables would need more than `room`.
  Pinning(const Job& job, const Plan& plan, Device& device, std::int64_t room);

  // Says how long the products of one block waited for their panels. Returns the operand that it
  // has just pinned, if it has. That lasts as long as this object.
  const Source* after_block(double waited_seconds, std::int64_t blocks_left);

 private:
  Device& device_;
  const Source* candidate_ = nullptr;
  double share_ = 0;          // The candidate's, of all that is staged.
  double block_seconds_ = 0;  // What a block would take if nothing were staged.
  Buffer pinned_;
};

}  // namespace mm
