// The values that flags take. Each parser throws an Error that names the flag and the text.
#pragma once

#include <matmill/matmill.hpp>

#include <cstdint>
#include <string_view>

namespace mm::cli {

matmill::Scalar parse_scalar(std::string_view flag, std::string_view text);

// A real number, which may be nan or inf.
double parse_number(std::string_view flag, std::string_view text);

std::int64_t parse_top_k(std::string_view flag, std::string_view text);
double parse_threshold(std::string_view flag, std::string_view text);

// Bytes, with a unit such as GB (10^9) or GiB (2^30) or with none.
std::uint64_t parse_size(std::string_view flag, std::string_view text);

matmill::Type parse_type(std::string_view flag, std::string_view text);
matmill::Precision parse_precision(std::string_view flag, std::string_view text);
matmill::Normalize parse_normalize(std::string_view flag, std::string_view text);
matmill::Metric parse_metric(std::string_view flag, std::string_view text);

}  // namespace mm::cli
