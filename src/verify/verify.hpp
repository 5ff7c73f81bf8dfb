// Checks a result against its job with random probes, in higher precision. It shares no arithmetic
// with any product. docs/internals/methods.md describes the method.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "ops/job.hpp"
#include "stream/plugin.hpp"

namespace mm {

// Bytes of host memory for checking a job. With less than `wanted` the check uses fewer threads and
// larger probes, and so reports a larger detectable error. The least is about 1 MiB, and two bits
// for each row and column of C.
HostDemand verify_memory(const Job& job);

// Called often, on the calling thread, with the fraction of the check that is done. It cancels by
// throwing.
using VerifyProgress = std::function<void(double fraction)>;

// Checks a result that is seen once, in pieces, and need not be stored.
class Verifier {
 public:
  virtual ~Verifier() = default;

  // As Writer::write: several threads may pass disjoint pieces at once, in any order.
  virtual void observe(const View& piece, std::int64_t row, std::int64_t col) = 0;

  // Call once, after the last piece and before the result is committed. It reads A, B and the
  // addend, which is most of the work, so they must be unchanged and readable by the host. Returns
  // the smallest error in any one entry that it would have caught (0 for integers), or throws
  // MATMILL_VERIFICATION_FAILED with the place, as it does for entries that it cannot check.
  // `stored` is all of C, to be read as job.out_type, if no piece of it was observed.
  virtual double finish(const VerifyProgress& progress, const Source* stored = nullptr) = 0;

  // If it could check only some rows, finish() returned infinity, and this is a line that says so.
  [[nodiscard]] virtual std::string warning() const { return {}; }

  // The most that it holds at any time, which is within its allowance.
  [[nodiscard]] virtual std::uint64_t bytes() const = 0;
  [[nodiscard]] virtual std::uint64_t gpu_bytes() const = 0;  // Only during finish().
};

// Such a line, or nothing if all of the rows were checked.
std::string sampled_warning(std::int64_t checked, std::int64_t rows, double detectable);

// A device that may do most of a check's work, if it is a GPU, and the memory that it may use
// there.
struct Accelerator {
  Device* device = nullptr;
  std::int64_t bytes = 0;
};

// Throws MATMILL_BUDGET_TOO_SMALL if the allowance is less than verify_memory(job).least, and
// MATMILL_UNSUPPORTED if sums are so long that rounding could explain any result.
std::unique_ptr<Verifier> make_verifier(const Job& job, std::uint64_t allowance,
                                        const Accelerator& accelerator = {});

}  // namespace mm
