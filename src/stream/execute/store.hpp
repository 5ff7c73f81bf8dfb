// The consumer of a job that no plug-in reduces: it takes each block to the sink.
#pragma once

#include "stream/plan/plan.hpp"
#include "stream/transfer/link.hpp"
#include "stream/transfer/pinning.hpp"

namespace mm {

class Store final : public BlockConsumer {
 public:
  // With `direct`, a file is written past the page cache.
  Store(const Site& site, bool direct)
      : site_(site),
        c_(site.plan.work.c),
        link_(site.device, site.staging, site.slots, direct),
        pinned_link_(site.device),
        is_pinned_(!site.plan.work.watched &&
                   is_pinned(site.device, site.sink.memory, site.plan.work.product.out_type,
                             c_.column_major)) {}

  void enqueue(const Window& window, const View& result) override {
    if (c_.route == Route::on_device) site_.products.convert(home_of(window), result);
  }

  Transfer start_transfer(const Window& window, const View& result,
                          const std::shared_ptr<Event>& gate) override {
    if (c_.route != Route::staged) return {};
    return is_pinned_ ? pinned_link_.copy(home_of(window), result, c_.column_major, gate)
                      : link_.download(result, window, site_.writer, gate);
  }

  [[nodiscard]] std::int64_t bytes_moved() const {
    return link_.bytes_moved() + pinned_link_.bytes_moved();
  }

 private:
  [[nodiscard]] View home_of(const Window& window) const {
    return part_of(site_.sink.memory.value(), window);
  }

  Site site_;
  Operand c_;
  Link link_;
  PinnedLink pinned_link_;
  bool is_pinned_;
};

}  // namespace mm
