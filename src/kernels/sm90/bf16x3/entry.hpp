// The variants of the bf16x3 kernel as operations.
#pragma once

#include "kernels/sm90/bf16x3/params.hpp"

namespace mm::sm90::bf16x3 {

// The product, and the reducer if k is split. It needs no other workspace, at any strides.
class Product final : public Operation {
 public:
  explicit Product(const Variant& variant);

  [[nodiscard]] const char* refusal(const Problem& problem) const override;
  [[nodiscard]] std::vector<Tactic> tactics(const Problem& given, const Gpu& gpu) const override;
  [[nodiscard]] Offer offer(const Problem& given, const Gpu& gpu,
                            const Tactic& wanted) const override;
  void launch(const Problem& given, const Launch& launch) const override;

 private:
  const Variant& variant_;
};

// Those for ordinary products.
Operations kernels();

Operations grouped_kernels();

}  // namespace mm::sm90::bf16x3
