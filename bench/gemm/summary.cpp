#include "bench/gemm/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

namespace mm::bench {
namespace {

constexpr double acceptable = 0.9;
constexpr std::size_t listed = 5;

std::string mean_and_worst(std::span<const Ratio> ratios) {
  double logarithms = 0;
  for (const Ratio& ratio : ratios) logarithms += std::log(ratio.value);
  return fmt::format("ratio over {} row{}: geometric mean {:.3f}, worst {:.3f}\n", ratios.size(),
                     ratios.size() == 1 ? "" : "s",
                     std::exp(logarithms / static_cast<double>(ratios.size())),
                     std::ranges::min(ratios, {}, &Ratio::value).value);
}

}  // namespace

std::string summary(std::span<const Ratio> ratios) {
  if (ratios.size() < 2) return "";
  std::string text;
  std::map<std::pair<std::string, std::string>, std::vector<Ratio>> sets;
  for (const Ratio& ratio : ratios) sets[{ratio.shape.type, ratio.shape.group}].push_back(ratio);
  if (sets.size() > 1 && sets.size() < ratios.size()) {
    for (const auto& [key, set] : sets) {
      text += fmt::format("{:<7} {:<5}{}", key.second, key.first, mean_and_worst(set));
    }
  }
  text += mean_and_worst(ratios);
  if (ratios.size() <= listed) return text;

  std::vector<Ratio> sorted(ratios.begin(), ratios.end());
  std::ranges::sort(sorted, {}, &Ratio::value);
  const auto good = sorted.end() - std::ranges::lower_bound(sorted, acceptable, {}, &Ratio::value);
  text +=
      fmt::format("{} of them ({:.1f}%) are at {:.2f} or more; the worst are:\n", good,
                  100 * static_cast<double>(good) / static_cast<double>(sorted.size()), acceptable);
  for (const auto& [shape, value] : std::span(sorted).first(listed)) {
    text += fmt::format("  {:.3f}  {} {} {}{}\n", value, shape.type, op_of(shape), sizes_of(shape),
                        shape.data == "normal" ? "" : ", " + shape.data);
  }
  return text;
}

}  // namespace mm::bench
