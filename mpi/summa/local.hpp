// One rank's device, its budgets, and its products, which are calls of the public multiply.
#pragma once

#include <matmill/matmill.hpp>

#include "summa/call.hpp"

namespace mm::summa {

class LocalProduct {
 public:
  // Throws if the device or the budgets that the call names will not do.
  LocalProduct(const Call& call, const Neighbours& neighbours);

  // The depth of panel that keeps this device busy.
  [[nodiscard]] std::int64_t best_depth() const { return best_depth_; }

  // The half of the host budget that the products leave to the panels.
  [[nodiscard]] std::int64_t panel_budget() const;

  // Throws unless the panels can have this many bytes.
  void require_for_panels(std::int64_t bytes) const;

  // C = alpha * a * b + beta * C. It may run on any thread, and makes no MPI call.
  void add(const View& a, const View& b, Scalar beta);

  [[nodiscard]] const std::string& device() const { return device_; }
  [[nodiscard]] double seconds() const { return seconds_; }

 private:
  void choose_gpu(const Neighbours& neighbours);

  View c_;
  std::uint64_t host_memory_;
  matmill::MultiplyOptions options_;
  std::int64_t best_depth_ = 0;
  std::string device_ = "none";
  double seconds_ = 0;
};

}  // namespace mm::summa
