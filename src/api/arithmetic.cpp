#include "api/arithmetic.hpp"

#include <cmath>

#include "core/checks/validate.hpp"
#include "core/element.hpp"
#include "core/error.hpp"

namespace mm {
namespace {

Type usual_output(const Job& job, const matmill_multiply_options& options) {
  if (job.type == Type::i8 && job.rescales()) return Type::f32;
  const double alpha = options.alpha != nullptr ? options.alpha->real : 1;
  const double beta = options.beta != nullptr ? options.beta->real : options.add != nullptr ? 1 : 0;
  std::optional<Type> addend;
  if (job.addend) addend = job.addend->info().holds_integers() ? Type::i64 : Type::f64;
  return mm::usual_output(job.type, job.k(), alpha, beta, addend);
}

// Beyond what gemm writes, sums can be converted to a type of the same kind.
void check_result_type(Type input, Type output) {
  const bool convertible = is_input(input) && input != Type::i8 && !is_8_bit(output) &&
                           !is_integer(output) && is_complex(input) == is_complex(output);
  if (!convertible) check_output_type(input, output);
}

// Entries are selected by their whole sums, which an integer result must not wrap. Their values
// stay in that type too, unless another is asked for.
void select_from_sums(Job& job, const matmill_multiply_options& options, bool type_is_named) {
  if (is_complex(job.type)) {
    fail(MATMILL_UNSUPPORTED, "top_k and threshold need real entries, but A and B are {}",
         name(job.type));
  }
  const Type sums = !is_integer(job.out_type)                 ? finish_type(job.type, job.out_type)
                    : usual_output(job, options) == Type::i32 ? Type::i32
                                                              : Type::i64;
  job.rough_sums = is_16_bit(job.product_type()) && job.out_type == job.type;
  job.value_type = type_is_named ? job.out_type : sums;
  job.out_type = sums;
}

// The host looks at each entry as it converts it, but a GPU does not.
void check_reading(const SourceInfo& source, std::string_view role, Type type) {
  if (!source.gpu || source.type == type) return;
  if (is_8_bit(type) || source.type == Type::i64 ||
      (is_complex(source.type) && !is_complex(type))) {
    fail(MATMILL_UNSUPPORTED,
         "{} is {} in the memory of GPU {}, where nothing checks that its entries fit {}; convert "
         "it first",
         role, name(source.type), *source.gpu, name(type));
  }
}

void check_addend(const Job& job) {
  const SourceInfo& addend = job.addend->info();
  if (is_complex(addend.type) && !is_complex(job.type)) {
    fail(MATMILL_INVALID_ARGUMENT, "the addend is {0}, but A and B are {1}; set their type to {0}",
         name(addend.type), name(job.type));
  }
  if (is_integer(job.out_type) && !addend.holds_integers()) {
    fail(MATMILL_INVALID_ARGUMENT,
         "the addend is {}, but an {} result needs integers; convert it, or ask for an f32 result",
         name(addend.type), name(job.out_type));
  }
  check_reading(addend, "the addend", job.addend_type());
}

// What a cell that was given this value holds. An 8-bit type would make it some other entry's.
double missing_in(Type type, double value) {
  const double held =
      with_element(type, [&]<class T>(T) { return round_to<double>(round_to<T>(value)); });
  if (held != value && !(std::isnan(held) && std::isnan(value)) &&
      (is_8_bit(type) || is_integer(type))) {
    fail(MATMILL_INVALID_ARGUMENT, "missing is {}, but no entry of {} can have that value", value,
         name(type));
  }
  return held;
}

void set_missing(Job& job, double value) {
  job.missing = missing_in(job.type, missing_in(job.a->info().type, value));
  if (!job.pairwise()) return;
  // Such a job does not round its inputs.
  job.missing = missing_in(job.a->info().type, value);
  if (std::isnan(value) || missing_in(job.b->info().type, value) == job.missing) return;
  fail(MATMILL_INVALID_ARGUMENT,
       "missing is {}, which A's type and B's round differently; give them the same type", value);
}

// A pair's spread is a difference of sums, which can cancel by more than f32 could afford.
void widen(Job& job) {
  job.type = is_complex(job.type) ? Type::c128 : Type::f64;
  if (job.selects()) job.out_type = job.type;
  if (job.precision == Precision::tf32) job.precision = Precision::automatic;
}

void set_kinship(Job& job) {
  if (job.normalize != Normalize::none || job.standardize_features) {
    fail(MATMILL_INVALID_ARGUMENT,
         "kinship standardises the genotypes itself; leave out normalize and standardize_features");
  }
  if (is_complex(job.type)) {
    fail(MATMILL_INVALID_ARGUMENT, "kinship needs counts from 0 to 2, but A is {}", name(job.type));
  }
  if (job.type != Type::i8 && !job.a->info().holds_integers()) job.missing = NAN;
}

void set_metric(Job& job, matmill_metric metric) {
  if (metric < MATMILL_METRIC_NONE || metric > MATMILL_METRIC_SQEUCLIDEAN) {
    fail(MATMILL_INVALID_ARGUMENT, "metric has code {}, which is no metric", metric);
  }
  job.metric = static_cast<Metric>(metric);
  if (!job.measures_distances()) return;
  if (job.normalizes() || job.missing) {
    fail(MATMILL_UNSUPPORTED,
         "metric takes the vectors as they are; leave out normalize, standardize_features, "
         "kinship and missing");
  }
  if (job.absolute) {
    fail(MATMILL_INVALID_ARGUMENT, "metric selects the least distances; leave out absolute");
  }
  if (is_complex(job.type)) {
    fail(MATMILL_UNSUPPORTED, "metric needs real entries, but A and B are {}", name(job.type));
  }
}

}  // namespace

Type type_or(matmill_type code, Type otherwise, std::string_view name) {
  return code != MATMILL_TYPE_DEFAULT ? checked_type(code, name) : otherwise;
}

Type usual_input(Type a, Type b) {
  const Type common = common_type(a, b);
  return is_input(common) ? common : Type::f64;
}

// Unless it is asked for, an integer result never wraps in 32 bits, nor drops a fraction.
Type usual_output(Type type, std::int64_t k, double alpha, double beta,
                  std::optional<Type> addend) {
  if (type != Type::i8) return default_output(type, k);
  const bool adds = beta != 0 && addend;
  if (std::trunc(alpha) != alpha || std::trunc(beta) != beta || (adds && !is_integer(*addend)))
    return Type::f32;
  return adds || std::abs(alpha) * static_cast<double>(k) > longest_i32_sum ? Type::i64 : Type::i32;
}

Type input_type(const Job& job, const matmill_multiply_options& options) {
  return type_or(options.type, usual_input(job.a->info().type, job.b->info().type),
                 "the inputs' type");
}

void set_normalization(Job& job, const matmill_multiply_options& options) {
  if (options.normalize < MATMILL_NORMALIZE_NONE ||
      options.normalize > MATMILL_NORMALIZE_CORRELATION) {
    fail(MATMILL_INVALID_ARGUMENT, "normalize has code {}, which is no way to normalise",
         options.normalize);
  }
  job.normalize = static_cast<Normalize>(options.normalize);
  job.standardize_features = options.standardize_features != 0;
  job.kinship = options.kinship != 0;
  if (job.kinship) set_kinship(job);
  if (options.missing != nullptr) set_missing(job, *options.missing);
  set_metric(job, options.metric);
  if (!job.gram && job.measures_features()) {
    fail(MATMILL_INVALID_ARGUMENT, "{} acts on the columns of gram's input, but this is a multiply",
         job.kinship                ? "kinship"
         : job.standardize_features ? "standardize_features"
                                    : "missing without normalize");
  }
}

std::optional<Type> rounded_type(const SourceInfo& result, Type input) {
  // Files of integers, and of text, open as f64.
  return input == Type::i8 && result.type == Type::f64 ? result.integers : result.type;
}

bool expects_exact_result(const Job& job, const matmill_multiply_options& options) {
  const auto whole = [](Scalar x) { return std::isfinite(x.real) && std::trunc(x.real) == x.real; };
  const bool integers = job.a->info().holds_integers() && job.b->info().holds_integers() &&
                        (!job.addend || job.addend->info().holds_integers()) && whole(job.alpha) &&
                        whole(job.beta) && !job.rescales();
  if (job.type == Type::i8) {
    return integers && job.out_type == Type::i64 && options.out_type == MATMILL_TYPE_DEFAULT;
  }
  return integers && options.type == MATMILL_TYPE_DEFAULT && job.stored_type() == Type::f64;
}

void set_arithmetic(Job& job, const matmill_multiply_options& options, std::optional<Type> stored) {
  job.out_type =
      type_or(options.out_type, stored.value_or(usual_output(job, options)), "the output's type");
  if (job.rescales() && is_integer(job.out_type)) {
    fail(MATMILL_INVALID_ARGUMENT, "the output's type is {}, but {}; use f32", name(job.out_type),
         job.normalizes() ? "normalised entries are fractions" : "distances are not exact");
  }
  check_result_type(job.product_type(), job.out_type);
  if (job.selects()) {
    select_from_sums(job, options, stored || options.out_type != MATMILL_TYPE_DEFAULT);
  }
  job.precision = checked_precision(options.precision, job.product_type());
  if (job.pairwise()) widen(job);
  job.alpha = checked_scalar(options.alpha, "alpha", job.out_type, 1);
  job.beta = checked_scalar(options.beta, "beta", job.out_type, options.add != nullptr ? 1 : 0);
  check_reading(job.a->info(), job.swapped ? "B" : "A", job.type);
  check_reading(job.b->info(), job.swapped ? "A" : "B", job.type);

  if (job.beta == 0) {
    job.addend = nullptr;
  } else if (job.addend) {
    check_addend(job);
  } else {
    fail(MATMILL_INVALID_ARGUMENT, "beta is {}, but there is no matrix to add", job.beta.real);
  }
  if (job.negates() && job.addend) job.beta = -job.beta.real;
}

}  // namespace mm
