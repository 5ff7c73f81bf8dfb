// One product, described as a value and then set up on a device with its checker.
#pragma once

#include <array>

#include "support/checker.hpp"
#include "support/operand.hpp"

namespace matmill::test {

inline constexpr Types f64{Type::f64, Type::f64};
inline constexpr Types f32{Type::f32, Type::f32};
inline constexpr Types f16{Type::f16, Type::f16};
inline constexpr Types bf16{Type::bf16, Type::bf16};
inline constexpr Types f16_to_f32{Type::f16, Type::f32};
inline constexpr Types bf16_to_f32{Type::bf16, Type::f32};
inline constexpr std::array all_types{f64, f32, f16, bf16, f16_to_f32, bf16_to_f32};

struct Shape {
  Index m;
  Index n;
  Index k;
  Index batch = 1;
};

// By default the data are small integers and the result must be exact, so alpha and beta should be
// short binary fractions.
struct Case {
  Types types;
  Shape shape;
  double alpha = 1;
  double beta = 0;  // If it is 0, C starts as NaN.
  Layout a = by_rows;
  Layout b = by_rows;
  Layout c = by_rows;
  Fill fill_a = integers(1);
  Fill fill_b = integers(2);
  Fill fill_c = integers(3);
  double sum_error = 0;   // See Checker.
  bool single_a = false;  // One matrix serves the whole batch.
  bool single_b = false;
  bool fits_tf32 = true;  // Whether rounding A and B to TF32 leaves them as they are.

  // The same case with normal data, held to the classical bound.
  [[nodiscard]] Case with_normal_data() const;
};

// Bits 0, 1 and 2 make A, B and C column-major.
Case with_orders(Case spec, Index bits);

std::ostream& operator<<(std::ostream& out, const Case& spec);

struct Trial {
  Trial(Where where, Case given);

  // Judges C's entries and all the memory around them.
  [[nodiscard]] testing::AssertionResult check();

  Case spec;
  Operand a;
  Operand b;
  Operand c;
  Checker checker;

 private:
  Bytes passed_;  // The latest image of C that passed. Most kernels give the very same.
};

}  // namespace matmill::test
