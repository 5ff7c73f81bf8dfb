// One validated call of multiply or verify: a product, and what the caller adds to it.
#pragma once

#include <matmill/c/multiply.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "stream/product.hpp"

namespace mm {

enum class Normalize : matmill_normalize {
  none = MATMILL_NORMALIZE_NONE,
  center = MATMILL_NORMALIZE_CENTER,
  cosine = MATMILL_NORMALIZE_COSINE,
  correlation = MATMILL_NORMALIZE_CORRELATION,
};

inline const char* name(Normalize normalize) {
  constexpr std::array names{"none", "center", "cosine", "correlation"};
  return names.at(static_cast<std::size_t>(normalize));
}

inline bool makes_unit_vectors(Normalize normalize) {
  return normalize == Normalize::cosine || normalize == Normalize::correlation;
}

enum class Metric : matmill_metric {
  none = MATMILL_METRIC_NONE,
  euclidean = MATMILL_METRIC_EUCLIDEAN,
  sqeuclidean = MATMILL_METRIC_SQEUCLIDEAN,
};

inline const char* name(Metric metric) {
  constexpr std::array names{"none", "euclidean", "sqeuclidean"};
  return names.at(static_cast<std::size_t>(metric));
}

// What entries become once they are centred or scaled, which 8 or 16 bits could not hold.
inline Type rescaled_type(Type input) { return size_of(input) < 4 ? Type::f32 : input; }

struct Job : Product {
  bool gram = false;      // Then `b` is the conjugate transpose of `a`.
  bool labelled = false;  // Whether a whole result's file gets the labels of `a` and `b`.
  bool swapped = false;   // Then `a` and `b` are the transposes of the caller's B and A.
  bool enqueued = false;  // Then all its matrices are on one GPU, and it is not waited for.

  // Missing entries are filled in first, features standardised next, and vectors normalised last.
  Normalize normalize = Normalize::none;
  bool standardize_features = false;  // Only for a Gram matrix, as is `kinship`.
  std::optional<double> missing{};    // A value of `type`.
  bool kinship = false;               // It excludes `normalize` and `standardize_features`.
  std::string left_out{};             // Lines on the variants that `a` lacks for it.

  Metric metric = Metric::none;  // It excludes all those, and complex types.

  // A job that selects forms C in the type of its sums, which is then `out_type`, and rounds only
  // the entries that it keeps, to `value_type`.
  std::int64_t top_k = 0;
  std::optional<double> threshold{};
  bool absolute = false;
  Type value_type = Type::f32;
  bool rough_sums = false;  // They need only be as accurate as a result of the inputs' type.

  [[nodiscard]] bool selects() const { return top_k > 0 || threshold; }
  [[nodiscard]] Type stored_type() const { return selects() ? value_type : out_type; }

  [[nodiscard]] bool measures_distances() const { return metric != Metric::none; }
  // The least distances are selected as the largest of their negatives. So C is formed negated,
  // with `beta` the negative of the caller's, and only the entries that are kept get their signs
  // back.
  [[nodiscard]] bool negates() const { return measures_distances() && selects(); }

  // Whether each pair of vectors is normalised over the places where both have a value. Then `type`
  // is f64 or c128.
  [[nodiscard]] bool pairwise() const {
    return missing && normalize != Normalize::none && !standardize_features;
  }
  // Whether an entry depends on which places its two vectors share.
  [[nodiscard]] bool masks() const { return kinship || pairwise(); }
  // Whether an entry is no sum of products, so that a check must recompute it by itself.
  [[nodiscard]] bool is_checked_by_pairs() const { return masks() || measures_distances(); }

  [[nodiscard]] bool standardizes() const { return standardize_features || kinship; }
  [[nodiscard]] bool measures_features() const {
    return standardizes() || (missing && !pairwise());
  }
  [[nodiscard]] bool normalizes() const {
    return normalize != Normalize::none || measures_features();
  }
  [[nodiscard]] bool rescales() const { return normalizes() || measures_distances(); }
  [[nodiscard]] bool multiplies() const { return alpha != 0 && k() > 0; }
  [[nodiscard]] Type product_type() const { return rescales() ? rescaled_type(type) : type; }
};

}  // namespace mm
