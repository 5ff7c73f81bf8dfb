// One product to time: column-major, with tight leading dimensions and beta = 0. C has the type of
// the inputs, but bf16 for fp8 and i32 for i8.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "core/problem.hpp"

namespace mm::bench {

struct Case {
  std::string group;
  std::string type = "f32";  // An element type, or tf32 for f32 with that precision.
  std::string op = "NN";
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t batch = 1;
  Precision precision = Precision::automatic;
  std::string data = "normal";  // A family or workload. The others need f32 or f64.
};

// The type of A and B. Throws if the name is not that of an input type.
Type element_type(const Case& shape);

// The case's three matrices with null pointers. Throws if the case makes no sense.
Problem describe(const Case& shape);

// Fills A and B in host memory.
using Data = std::function<void(const View& a, const View& b)>;

// Throws if there is no family or workload of that name.
Data data_named(std::string_view name);

// Empty for normal data, which any device makes in any type.
Data host_data(const Case& shape);

// Real ones: 2 for each multiply-add, or 8 if it is complex.
double operations(const Case& shape);

// As they are printed: "NT", and "8 of 64 x 32 x 16".
std::string op_of(const Case& shape);
std::string sizes_of(const Case& shape);

// Of a view from describe(), and of all three.
std::int64_t bytes_of(const View& view);
std::int64_t bytes_of(const Problem& problem);

// The same memory as one row-major matrix, to be filled.
View as_stored(const View& view);

// The most Frobenius error that a right result has on normal data.
double normal_tolerance(const Problem& problem);

// A whole number of 1 or more. `what` names it in the error.
std::int64_t parse_size(std::string_view text, std::string_view what);

}  // namespace mm::bench
