// How an emulated product lies in its workspace. Pure arithmetic: nothing here touches a GPU.
//
// It keeps the residues of B, and takes A and C a strip of rows at a time.
#pragma once

#include "algorithms/ozaki/ozaki.hpp"

namespace mm::ozaki {

// As Strip has them.
struct Method {
  bool wide;
  bool halved;
};

class Layout {
 public:
  static constexpr std::size_t kernel_bytes = 256;  // For the products' own use.

  Layout(const Problem& problem, std::int64_t strip_rows, Method method, void* workspace = nullptr);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] void* kernel_workspace() const { return kernel_workspace_; }

  // All of the problem, with the magnitudes as its planes. The residues overwrite them.
  [[nodiscard]] const Strip& whole() const { return whole_; }

  [[nodiscard]] Strip strip(std::int64_t row, std::int64_t rows, int moduli) const;

 private:
  Strip whole_{};
  void* kernel_workspace_;
  std::size_t bytes_;
};

// Of a strip's planes. Nothing is stored in its dst.
Problem product_of(const Strip& strip);

}  // namespace mm::ozaki
