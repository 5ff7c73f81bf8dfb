// A plain product of which only the sizes matter, with every matrix staged.
#pragma once

#include "stream/plan/workload.hpp"

namespace mm::test {

inline Workload sized(std::int64_t m, std::int64_t n, std::int64_t k, Type type = Type::f32,
                      Type out_type = Type::f32, Operand a = {}, Operand b = {}, Operand c = {}) {
  return {.product = {.a = generated_source({}, m, k),
                      .b = generated_source({}, k, n),
                      .type = type,
                      .out_type = out_type},
          .a = a,
          .b = b,
          .c = c};
}

}  // namespace mm::test
