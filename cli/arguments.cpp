#include "cli/arguments.hpp"

#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "core/error.hpp"
#include "core/type.hpp"

namespace mm::cli {
namespace {

// from_chars takes no plus sign.
std::string_view without_plus(std::string_view text) {
  return text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
}

// Removes the number at the start of the text. Gives NaN if there is none that a double can hold.
double take_number(std::string_view& text) {
  text = without_plus(text);
  double value = std::numeric_limits<double>::quiet_NaN();
  text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), value).ptr -
                     text.data());
  return value;
}

[[noreturn]] void refuse(std::string_view flag, std::string_view text, std::string_view wanted) {
  fail(MATMILL_INVALID_ARGUMENT, "{} is '{}', but must be {}", flag, text, wanted);
}

}  // namespace

matmill::Scalar parse_scalar(std::string_view flag, std::string_view text) {
  std::string_view rest = text;
  double real = 0;
  double imag = 0;
  if (rest.ends_with('i') || rest.ends_with('j')) {
    rest.remove_suffix(1);
    imag = take_number(rest);
    if (rest.starts_with('+') || rest.starts_with('-'))
      real = std::exchange(imag, take_number(rest));
  } else {
    real = take_number(rest);
    if (rest.starts_with('/')) {
      rest.remove_prefix(1);
      const double divisor = take_number(rest);
      real = std::isfinite(divisor) ? real / divisor : divisor;
    }
  }
  if (!std::isfinite(real) || !std::isfinite(imag) || !rest.empty()) {
    refuse(flag, text, "a finite number, such as 0.5, 1/3 or 1-2i");
  }
  return std::complex(real, imag);
}

double parse_number(std::string_view flag, std::string_view text) {
  double value = 0;
  const std::string_view digits = without_plus(text);
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size())
    refuse(flag, text, "a number or nan");
  return value;
}

std::int64_t parse_top_k(std::string_view flag, std::string_view text) {
  std::string_view rest = text;
  const double count = take_number(rest);
  if (!rest.empty() || count != std::trunc(count) || count < 1 || count > int{MATMILL_MAX_TOP_K}) {
    refuse(flag, text, fmt::format("a whole number from 1 to {}", int{MATMILL_MAX_TOP_K}));
  }
  return static_cast<std::int64_t>(count);
}

double parse_threshold(std::string_view flag, std::string_view text) {
  std::string_view rest = text;
  const double value = take_number(rest);
  if (!rest.empty() || std::isnan(value)) refuse(flag, text, "a number, such as 0.95");
  return value;
}

std::uint64_t parse_size(std::string_view flag, std::string_view text) {
  std::uint64_t bytes = 0;
  const matmill_status status =
      matmill_parse_size(std::string(text).c_str(), std::string(flag).c_str(), &bytes);
  if (status != MATMILL_OK) fail(status, "{}", matmill_last_error());
  return bytes;
}

matmill::Type parse_type(std::string_view flag, std::string_view text) {
  const std::optional<Type> type = mm::parse_type(text);
  if (!type) refuse(flag, text, "f64, f32, f16, bf16, e4m3, e5m2, i8, c64, c128, i32 or i64");
  return static_cast<matmill::Type>(*type);
}

matmill::Precision parse_precision(std::string_view flag, std::string_view text) {
  const std::optional<Precision> precision = mm::parse_precision(text);
  if (!precision) refuse(flag, text, "auto, strict or tf32");
  return static_cast<matmill::Precision>(*precision);
}

matmill::Normalize parse_normalize(std::string_view flag, std::string_view text) {
  if (text == "center") return matmill::Normalize::center;
  if (text == "cosine") return matmill::Normalize::cosine;
  if (text != "correlation") refuse(flag, text, "center, cosine or correlation");
  return matmill::Normalize::correlation;
}

matmill::Metric parse_metric(std::string_view flag, std::string_view text) {
  if (text == "euclidean") return matmill::Metric::euclidean;
  if (text != "sqeuclidean") refuse(flag, text, "euclidean or sqeuclidean");
  return matmill::Metric::sqeuclidean;
}

}  // namespace mm::cli
