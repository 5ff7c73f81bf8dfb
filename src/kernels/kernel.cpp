#include "kernels/kernel.hpp"

#include "kernels/rates.hpp"

namespace mm {

const Rates fitted_rates{};

const char* Kernel::unusable(const Gpu& gpu) const {
  return traits_.needs_hopper && gpu.capability != 90
             ? "it needs a Hopper GPU (compute capability 9.0)"
             : nullptr;
}

Offer cheapest(const std::vector<Offer>& offers, std::size_t workspace_limit) {
  Offer best{.refusal = "a size is past what it reaches"};
  for (const Offer& offer : offers) {
    const bool fits = offer.refusal == nullptr && offer.workspace_bytes <= workspace_limit;
    if (fits && (best.refusal != nullptr || offer.seconds < best.seconds)) best = offer;
    if (!fits && best.refusal != nullptr) {
      best.refusal = offer.refusal != nullptr ? offer.refusal : "it needs more workspace";
    }
  }
  return best;
}

}  // namespace mm
