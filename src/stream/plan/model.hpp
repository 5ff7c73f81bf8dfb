// How long a plan should take. The figures are rough and fixed: they only have to rank plans, and
// the same job and budget must give the same plan every time.
#pragma once

#include "core/device.hpp"
#include "stream/plan/plan.hpp"

namespace mm {

struct Speeds {
  double flops;             // A second, on the job's type.
  double memory_bytes;      // A second, within the device's memory.
  double allocation_bytes;  // A second, first touch included.
  double step_seconds;      // Lost on each step, however small.
  bool prepares = false;    // Products first rewrite both panels, into workspace of the same size.
  bool turns = false;       // They rewrite those panels that are not K-major.
  double fold_side = 512;   // For a triangle, they also form squares of this side along its edge.
  // If not 0, what the caches hold. A step that loads n times this loses n times `step_seconds`.
  double step_bytes = 0;
  double doubling_gain = 0;  // The share of time that a plan must save to take twice the memory.
};

// Whether products rewrite the panels of A, and of B.
inline bool rewrites_a(const Workload& work, const Speeds& speeds) {
  return speeds.prepares || (speeds.turns && work.a.column_major);
}
inline bool rewrites_b(const Workload& work, const Speeds& speeds) {
  return speeds.prepares || (speeds.turns && !work.b.column_major);
}

Speeds speeds_of(const DeviceInfo& device, Type type, Precision precision = Precision::automatic);

struct Estimate {
  double staged_bytes;  // On the way in.
  double load_seconds;  // Each stage, were it alone.
  double compute_seconds;
  double store_seconds;
  double step_seconds;  // One whole step's product.
  double seconds;       // All of it, overlapped as the plan allows.
};

Estimate estimate(const Plan& plan, const Speeds& speeds);

// Far quicker: only step_seconds, and compute_seconds without any loads. The whole takes no less.
Estimate estimate_computing(const Plan& plan, const Speeds& speeds);

}  // namespace mm
