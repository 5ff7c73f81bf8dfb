// Passes over a matrix on the host, apart from a job's products.
#pragma once

#include <concepts>

#include "core/device.hpp"
#include "stream/product.hpp"
#include "stream/transfer/pump.hpp"

namespace mm {

// The source itself, unless it is in the memory of a GPU, which is then `device`. In that case each
// read is a download.
SourcePtr readable_on_host(SourcePtr source, Device& device);

// The same for all of a product's operands.
template <class AnyProduct>
AnyProduct readable_on_host(AnyProduct product,
                            Device& device) requires std::derived_from<AnyProduct, Product> {
  for (SourcePtr* source : {&product.a, &product.b, &product.addend}) {
    *source = readable_on_host(*source, device);
  }
  return product;
}

class Scanner {
 public:
  // A scan holds up to `bytes`, or one least slot, and calls `poll` often.
  Scanner(std::int64_t bytes, Poll poll) : bytes_(bytes), poll_(std::move(poll)) {}

  // Visits pieces that cover a window, with their entries rounded to `type`, from several threads.
  void scan(const Source& source, Type type, const Window& window, const Pump::Move& visit) const;

  void scan(const Source& source, Type type, const Pump::Move& visit) const {
    scan(source, type, {0, 0, source.info().rows, source.info().cols}, visit);
  }

 private:
  std::int64_t bytes_;
  Poll poll_;
};

}  // namespace mm
