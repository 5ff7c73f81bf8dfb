// The Gram matrix of an input in the device's own memory, beside cuBLAS's syrk.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "bench/streaming/gpu.hpp"
#include "bench/streaming/jobs.hpp"
#include "core/error.hpp"

namespace mm::bench {
namespace {

constexpr Generator normal{.distribution = Distribution::normal, .seed = 1};
constexpr int rounds = 5;
constexpr double least_turn_seconds = 0.2;  // The card slows once its power limit bites.

// A matrix of normal entries, on the GPU if there is one.
template <class Real>
class Operand {
 public:
  Operand(int gpu, Type type, Index rows, Index cols)
      : gpu_(gpu), view_(View::row_major(nullptr, type, rows, cols, cols)) {
    memory_ =
        gpu < 0 ? allocate_floats(rows * cols * size_of(type) / 4) : allocate_on_gpu(gpu, view_);
    view_.data = memory_.get();
    refill();
  }

  void refill() { gpu_ < 0 ? generate(view_, normal, 0, 0) : generate_on_gpu(gpu_, view_, normal); }

  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] matmill::View given() const {
    return matmill::row_major(static_cast<Real*>(view_.data), view_.rows, view_.cols);
  }

  [[nodiscard]] std::vector<Real> row(Index index) const {
    std::vector<Real> values(view_.cols);
    const std::size_t bytes = values.size() * sizeof(Real);
    if (gpu_ >= 0) copy_from_gpu(gpu_, values.data(), view_.address(index, 0), bytes);
    if (gpu_ < 0) std::memcpy(values.data(), view_.address(index, 0), bytes);
    return values;
  }

 private:
  int gpu_;
  View view_;
  std::shared_ptr<void> memory_;
};

// The worst error on a grid of entries, as a share of |A| |A'|. It is held to the bound of emulated
// products. A whole result must be symmetric; otherwise only the upper triangle is looked at.
template <class Real>
double checked_error(const Operand<Real>& a, const Operand<Real>& c, bool whole) {
  const std::vector<Index> places = spread_over(a.view().rows);
  std::vector<std::vector<Real>> vectors;
  std::vector<std::vector<Real>> results;
  for (const Index place : places) {
    vectors.push_back(a.row(place));
    results.push_back(c.row(place));
  }
  const double bound =
      (64 + static_cast<double>(a.view().cols) / 64) * unit_roundoff(a.view().type);
  double worst = 0;
  for (std::size_t i = 0; i < places.size(); ++i) {
    for (std::size_t j = i; j < places.size(); ++j) {
      long double exact = 0;
      long double size = 0;
      for (std::size_t l = 0; l < vectors[i].size(); ++l) {
        const long double term = static_cast<long double>(vectors[i][l]) * vectors[j][l];
        exact += term;
        size += std::abs(term);
      }
      const Real upper = results[i][places[j]];
      const Real lower = whole ? results[j][places[i]] : upper;
      const auto error = static_cast<double>(std::abs(upper - exact) / size);
      if (!(error <= bound) || lower != upper) {
        fail(MATMILL_VERIFICATION_FAILED,
             "the entries at ({0}, {1}) and ({1}, {0}) are {2} and {3}, but should be {4}",
             places[i], places[j], upper, lower, static_cast<double>(exact));
      }
      worst = std::max(worst, error);
    }
  }
  return worst;
}

double seconds_each(const std::function<void()>& product, double least_seconds) {
  double seconds = 0;
  int calls = 0;
  for (; calls == 0 || seconds < least_seconds; ++calls) seconds += seconds_of(product);
  return seconds / calls;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

template <class Real>
Json time_gram(int gpu, Type type, Index n, const std::string& device) {
  const Index k = 2 * n;
  const Operand<Real> a(gpu, type, n, k);
  Operand<Real> c(gpu, type, n, n);
  const matmill::MultiplyOptions options{.device = device};
  matmill::Report report;
  const std::function<void()> ours = [&] { report = matmill::gram(a.given(), c.given(), options); };
  const std::function<void()> theirs = gpu < 0 ? nullptr : open_syrk(gpu, a.view(), c.view());

  Json line{{"type", name(type)}, {"m", n}, {"n", n}, {"k", k}};
  ours();
  line["error"] = checked_error(a, c, true);
  if (theirs) {
    c.refill();
    theirs();
    line["cublas_error"] = checked_error(a, c, false);
  }
  std::vector<double> our_times;
  std::vector<double> their_times;
  for (int round = 0; round < rounds; ++round) {
    our_times.push_back(seconds_each(ours, theirs ? least_turn_seconds : 0));
    if (theirs) their_times.push_back(seconds_each(theirs, least_turn_seconds));
  }
  const matmill::Forecast plan = matmill::dry_run_gram(a.given(), c.given(), options);
  line.update({{"seconds", median(our_times)},
               {"device", report.device},
               {"kernel", report.kernel},
               {"plan", {plan.block_rows, plan.block_cols, plan.panel_depth}},
               {"gpu_bytes_peak", report.gpu_bytes_peak}});
  if (theirs) {
    line.update({{"cublas_seconds", median(their_times)},
                 {"ratio", median(their_times) / median(our_times)}});
  }
  return line;
}

}  // namespace

Json Jobs::gram_f32(Index rows) {
  return time_gram<float>(gpu_, Type::f32, rows, setup_.options.device);
}

Json Jobs::gram_f64(Index rows) {
  return time_gram<double>(gpu_, Type::f64, rows, setup_.options.device);
}

}  // namespace mm::bench
