// Cuts a product into panels, when what an operation needs for all of it would not fit the
// workspace.
#pragma once

#include <algorithm>

#include "core/problem.hpp"

namespace mm {

struct Panels {
  std::int64_t batch = 0;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;

  Panels() = default;
  explicit Panels(const Problem& whole)
      : batch(whole.batch()), m(whole.m()), n(whole.n()), k(std::max<std::int64_t>(whole.k(), 1)) {}

  // Halves the batch, or else the longest side. Returns false if they are as small as is any use.
  bool shrink(const Problem& whole) {
    // Panels along k add to dst, which must then be as wide as the sums.
    const bool along_k = whole.dst.type == sum_type(whole.type()) && whole.epilogue.empty() &&
                         whole.invariant == Invariant::none && k >= std::max(m, n);
    return batch == 1 && along_k ? halve(k) : shrink_dst();
  }

  // The same, but k stays whole.
  bool shrink_dst() {
    if (batch == 1) return halve(m >= n ? m : n);
    batch = ceil_div(batch, 2);
    return true;
  }

  [[nodiscard]] Problem at(Problem whole, std::int64_t matrix, std::int64_t row, std::int64_t col,
                           std::int64_t depth) const {
    const std::int64_t count = std::min(batch, whole.batch() - matrix);
    const std::int64_t rows = std::min(m, whole.m() - row);
    const std::int64_t cols = std::min(n, whole.n() - col);
    const std::int64_t whole_k = whole.k();
    const std::int64_t terms = std::min(k, whole_k - depth);
    whole = whole.matrices(matrix, count).block(row, col, rows, cols);
    whole.a = whole.a.block(0, depth, rows, terms);
    whole.b = whole.b.block(depth, 0, terms, cols);
    if (terms < whole_k) whole.epilogue.filter = nullptr;  // It would judge partial sums.
    if (depth > 0) {
      whole.addend = whole.dst;
      whole.beta = 1;
    }
    return whole;
  }

  // One that needs as much workspace as any. It is not to be launched.
  [[nodiscard]] Problem largest(const Problem& whole) const {
    Problem first = at(whole, 0, 0, 0, 0);
    // Only on the diagonal can B be A's transpose.
    if (first.b.data == first.a.data && (m < whole.m() || n < whole.n())) {
      const std::uintptr_t alignment = reinterpret_cast<std::uintptr_t>(first.b.data) % 256;
      first.b.data = reinterpret_cast<void*>(alignment);  // NOLINT(performance-no-int-to-ptr)
    }
    return first;
  }

  template <class Body>
  void for_each(const Problem& whole, Body&& body) const {
    for (std::int64_t matrix = 0; matrix < whole.batch(); matrix += batch) {
      for (std::int64_t row = 0; row < whole.m(); row += m) {
        for (std::int64_t col = 0; col < whole.n(); col += n) {
          for (std::int64_t depth = 0; depth < whole.k(); depth += k) {
            if (whole.needed.meets(row, col, m, n)) body(at(whole, matrix, row, col, depth));
          }
        }
      }
    }
  }

  [[nodiscard]] std::int64_t count(const Problem& whole) const {
    return ceil_div(whole.batch(), batch) * ceil_div(whole.m(), m) * ceil_div(whole.n(), n) *
           ceil_div(std::max(whole.k(), k), k);
  }

 private:
  static bool halve(std::int64_t& side) {
    constexpr std::int64_t step = 256;  // It keeps every panel as well aligned as the first.
    if (side <= step) return false;
    side = round_up(ceil_div(side, 2), step);
    return true;
  }
};

}  // namespace mm
