// Least squares on the logarithms of times and rates, by damped Gauss-Newton steps.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <fstream>
#include <map>
#include <numeric>
#include <regex>
#include <sstream>

#include "bench/fit/timings.hpp"
#include "core/error.hpp"
#include "dispatch/list.hpp"
#include "dispatch/rates.hpp"

namespace mm::bench {
namespace {

constexpr std::size_t rate_count = sizeof(Rates) / sizeof(double);
using Values = std::array<double, rate_count>;

struct Bounds {
  std::array<bool, rate_count> free{};  // Which rates may change.
  Values least{};
};
using Column = std::vector<double>;

// Holds a rate that the timings say little about near where it was.
constexpr double stiffness = 0.03;

// Of a slow choice, beside an equal error in the model.
constexpr double regret_weight = 3;

// A product's timings, with the ways that they stand for.
struct Product : Timings {
  explicit Product(const Timings& timings) : Timings(timings), problem(describe(shape)) {
    gpu.architecture = &architecture_of(capability);
    for (View* view : {&problem.a, &problem.b, &problem.addend, &problem.dst}) view->data = nullptr;
    problem = normalized(problem);
    std::map<std::string, Way> known;
    for (const Way& way : ways_of(kernel_list(), problem, gpu))
      known.emplace(way.operation->name() + describe(*way.operation, way.tactic), way);
    std::erase_if(ways,
                  [&](const Timing& each) { return !known.contains(each.kernel + each.tactic); });
    for (const Timing& each : ways) timed.push_back(known.at(each.kernel + each.tactic));
  }

  Problem problem;
  std::vector<Way> timed;
};

// The modelled time of each way that was timed.
Column modelled(const Product& product, const Values& values) {
  const auto rates = std::bit_cast<Rates>(values);
  Gpu gpu = product.gpu;
  gpu.rates = &rates;
  Column seconds;
  for (const auto& [operation, tactic] : product.timed)
    seconds.push_back(operation->offer(product.problem, gpu, tactic).seconds);
  return seconds;
}

const Timing& fastest(const Timings& timings) {
  return *std::ranges::min_element(timings.ways, {}, &Timing::seconds);
}

// The logarithm of how much longer the choice takes than the best way. A way that is modelled as
// nearly the cheapest has a share in the choice, so that this is smooth.
double regret(const Timings& timings, const Column& model) {
  constexpr double sharpness = 40;
  const double least = std::ranges::min(model);
  double lost = 0;
  double total = 1e-9;
  for (std::size_t i = 0; i < model.size(); ++i) {
    const double share = std::pow(least / model[i], sharpness);
    lost += share * std::log(timings.ways[i].seconds / fastest(timings).seconds);
    total += share;
  }
  return lost / total;
}

// Each product has one vote, which its faster ways share. What is common to the errors of them all
// does not affect the choice, so some of it is forgiven.
Column residuals(const std::vector<Product>& all, const Values& values) {
  Column result;
  for (const Product& timings : all) {
    Column errors = modelled(timings, values);
    result.push_back(regret_weight * regret(timings, errors));
    Column weights;
    for (std::size_t i = 0; i < errors.size(); ++i) {
      const double seconds = timings.ways[i].seconds;
      weights.push_back(std::pow(fastest(timings).seconds / seconds, 3));
      errors[i] = std::log(errors[i] / seconds);
    }
    const double total = std::reduce(weights.begin(), weights.end(), 1e-9);
    const double common =
        std::inner_product(errors.begin(), errors.end(), weights.begin(), 0.0) / total;
    for (std::size_t i = 0; i < errors.size(); ++i) {
      result.push_back((errors[i] - 0.6 * common) * std::sqrt(weights[i] / total));
    }
  }
  return result;
}

double dot(const Column& x, const Column& y) {
  return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
}

// The matrix is positive definite, so it needs no pivoting.
Values solve(std::vector<Values> matrix, Values right) {
  for (std::size_t pivot = 0; pivot < rate_count; ++pivot) {
    for (std::size_t row = 0; row < rate_count; ++row) {
      if (row == pivot) continue;
      const double factor = matrix[row][pivot] / matrix[pivot][pivot];
      for (std::size_t col = 0; col < rate_count; ++col)
        matrix[row][col] -= factor * matrix[pivot][col];
      right[row] -= factor * right[pivot];
    }
  }
  for (std::size_t i = 0; i < rate_count; ++i) right[i] /= matrix[i][i];
  return right;
}

Values improve(const std::vector<Product>& all, const Values& values, const Values& start,
               const Bounds& bounds) {
  constexpr double nudge = 0.02;
  const Column now = residuals(all, values);
  std::vector<Column> slopes;
  for (std::size_t i = 0; i < rate_count; ++i) {
    if (!bounds.free[i]) {
      slopes.emplace_back(now.size());
      continue;
    }
    Values nudged = values;
    nudged[i] *= std::exp(nudge);
    Column& slope = slopes.emplace_back(residuals(all, nudged));
    for (std::size_t j = 0; j < now.size(); ++j) slope[j] = (slope[j] - now[j]) / nudge;
  }
  std::vector<Values> matrix(rate_count);
  Values right{};
  for (std::size_t i = 0; i < rate_count; ++i) {
    for (std::size_t j = 0; j < rate_count; ++j) matrix[i][j] = dot(slopes[i], slopes[j]);
    matrix[i][i] += stiffness;
    right[i] = -dot(slopes[i], now) - stiffness * std::log(values[i] / start[i]);
  }
  for (const double damping : {0.01, 0.1, 1.0, 10.0, 100.0}) {
    for (std::size_t i = 0; i < rate_count; ++i) matrix[i][i] += damping;
    const Values step = solve(matrix, right);
    Values next = values;
    for (std::size_t i = 0; i < rate_count; ++i)
      next[i] = std::max(bounds.least[i], next[i] * std::exp(step[i]));
    if (const Column then = residuals(all, next); dot(then, then) < dot(now, now)) return next;
  }
  return values;
}

std::string summarize(const Timing& way, double model) {
  return fmt::format("{}{}: {:.2f} us (model {:.2f})", way.kernel, way.tactic, 1e6 * way.seconds,
                     1e6 * model);
}

// For each kernel, the most that a product's best time would grow without it.
void report_worth(const std::vector<Product>& all) {
  std::map<std::string, double> worth;
  for (const Product& product : all) {
    const Timing& best = fastest(product);
    double next = INFINITY;
    for (const Timing& way : product.ways) {
      worth.try_emplace(way.kernel, 1);
      if (way.kernel != best.kernel) next = std::min(next, way.seconds);
    }
    if (std::isfinite(next)) worth[best.kernel] = std::max(worth[best.kernel], next / best.seconds);
  }
  for (const auto& [kernel, loss] : worth)
    fmt::print("without {}, a product takes up to {:.2f} times as long\n", kernel, loss);
}

// Among the ways that were timed.
void report(const std::vector<Product>& all, const Values& values, std::size_t listed) {
  std::vector<std::pair<double, std::string>> lines;
  double losses = 0;
  for (const Product& timings : all) {
    const Column model = modelled(timings, values);
    const auto chosen = static_cast<std::size_t>(std::ranges::min_element(model) - model.begin());
    const Timing& best = fastest(timings);
    const double seconds = timings.ways[chosen].seconds;
    losses += std::log(seconds / best.seconds);
    const Case& shape = timings.shape;
    lines.emplace_back(
        seconds / best.seconds,
        fmt::format("{} {} {}: {:.2f} of cuBLAS with {}; best {}", shape.type, shape.op,
                    sizes_of(shape), timings.cublas_seconds / seconds,
                    summarize(timings.ways[chosen], model[chosen]),
                    summarize(best, model[static_cast<std::size_t>(&best - timings.ways.data())])));
  }
  std::ranges::sort(lines, std::greater{});
  for (const auto& [loss, line] : std::span(lines).first(std::min(listed, lines.size())))
    fmt::print("{:.2f} {}\n", loss, line);
  fmt::print("over {} products, the choice takes {:.3f} times as long as the best way\n",
             all.size(), std::exp(losses / static_cast<double>(all.size())));
}

// The header, with value_of(index, name) for each of its rates.
template <class ValueOf>
std::string rewritten(const std::string& header, const ValueOf& value_of) {
  std::ostringstream old;
  old << std::ifstream(header).rdbuf();
  std::string rest = old.str();
  std::string text;
  const std::regex field(R"((double (\w+) =\s+)[^;]+)");
  std::size_t count = 0;
  for (std::smatch match; std::regex_search(rest, match, field); rest = match.suffix(), ++count) {
    text += fmt::format("{}{}{:.7g}", match.prefix().str(), match.str(1),
                        count < rate_count ? value_of(count, match.str(2)) : 0);
  }
  if (count != rate_count)
    fail(MATMILL_INVALID_ARGUMENT, "{} has {} rates, not {}", header, count, rate_count);
  return text + rest;
}

}  // namespace

void fit(const std::vector<Timings>& timings, int steps, std::size_t listed,
         const std::string& header, const std::string& only) {
  std::vector<Product> all(timings.begin(), timings.end());
  std::erase_if(all, [](const Product& each) { return each.ways.empty(); });
  if (all.empty()) fail(MATMILL_INVALID_ARGUMENT, "the files hold no timings");
  Bounds bounds;
  const std::regex wanted(only);
  if (!header.empty()) {
    rewritten(header, [&](std::size_t index, const std::string& name) {
      bounds.free.at(index) = std::regex_search(name, wanted);
      bounds.least.at(index) = name.ends_with("slowdown") || name.ends_with("overlap") ? 1 : 0;
      return 0.0;
    });
  }
  const auto start = std::bit_cast<Values>(fitted_rates);
  Values values = start;
  for (int step = 0; step < steps && !header.empty(); ++step)
    values = improve(all, values, start, bounds);
  report_worth(all);
  report(all, values, listed);
  const Column errors = residuals(all, values);
  fmt::print("the weighted error of the model is {:.3f}\n",
             std::sqrt(dot(errors, errors) / static_cast<double>(all.size())));
  if (header.empty()) return;
  const std::string text = rewritten(header, [&](std::size_t index, const std::string& /*name*/) {
    return std::stod(fmt::format("{:.3g}", values.at(index)));
  });
  if (!(std::ofstream(header) << text).flush())
    fail(MATMILL_IO_ERROR, "could not write {}", header);
}

}  // namespace mm::bench
