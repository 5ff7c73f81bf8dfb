#include <strings.h>

#include <array>
#include <charconv>
#include <cmath>

#include "api/arithmetic.hpp"
#include "api/boundary.hpp"

namespace mm {
namespace {

static_assert(MATMILL_MAX_I32_K == longest_i32_sum);

struct Unit {
  const char* name;
  double bytes;
};

constexpr std::array<Unit, 10> units{{{"", 1},
                                      {"B", 1},
                                      {"kB", 1e3},
                                      {"MB", 1e6},
                                      {"GB", 1e9},
                                      {"TB", 1e12},
                                      {"KiB", 0x1p10},
                                      {"MiB", 0x1p20},
                                      {"GiB", 0x1p30},
                                      {"TiB", 0x1p40}}};

// The text ends with a null character.
std::uint64_t parse_size(std::string_view text, std::string_view name) {
  const auto refuse = [&](std::string_view wanted) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is '{}', but must be {}", name, text, wanted);
  };
  const std::string_view digits = text.substr(text.starts_with('+') ? 1 : 0);
  double count = NAN;
  const char* rest = std::from_chars(digits.data(), digits.data() + digits.size(), count).ptr;
  const auto* unit = std::ranges::find_if(units, [&](const Unit& candidate) {
    return strcasecmp(candidate.name, *rest == ' ' ? rest + 1 : rest) == 0;
  });
  if (std::isnan(count) || unit == units.end()) refuse("a size such as 500MB, 1.5GB or 8GiB");
  const double bytes = std::round(count * unit->bytes);
  if (bytes < 1 || bytes >= 0x1p63) refuse("at least 1 byte and less than 2^63");
  return static_cast<std::uint64_t>(bytes);
}

matmill_type code_of(Type type) { return static_cast<matmill_type>(type); }

}  // namespace
}  // namespace mm

matmill_type matmill_common_type(matmill_type a, matmill_type b) {
  const auto first = mm::to_type(a);
  const auto second = mm::to_type(b);
  return first && second ? mm::code_of(mm::usual_input(*first, *second)) : MATMILL_TYPE_DEFAULT;
}

matmill_type matmill_result_type(matmill_type type, int64_t k, matmill_scalar alpha,
                                 matmill_scalar beta, matmill_type addend) {
  const auto input = mm::to_type(type);
  const auto added = mm::to_type(addend);
  if (!input || (!added && addend != MATMILL_TYPE_DEFAULT)) return MATMILL_TYPE_DEFAULT;
  return mm::code_of(mm::usual_output(*input, k, alpha.real, beta.real, added));
}

matmill_type matmill_compute_type(matmill_type type, matmill_type result) {
  const auto input = mm::to_type(type);
  const auto output = mm::to_type(result);
  if (!input || !output) return MATMILL_TYPE_DEFAULT;
  return mm::is_integer(*output) ? result : mm::code_of(mm::finish_type(*input, *output));
}

int32_t matmill_gemm_supports(matmill_type type, matmill_type result) {
  const auto input = mm::to_type(type);
  const auto output = mm::to_type(result);
  return input && output && mm::is_input(*input) && mm::is_output_of(*input, *output) ? 1 : 0;
}

matmill_status matmill_parse_size(const char* text, const char* name, uint64_t* bytes) {
  return mm::guarded([&] {
    mm::required(bytes, "bytes") =
        mm::parse_size(&mm::required(text, "text"), &mm::required(name, "name"));
  });
}
