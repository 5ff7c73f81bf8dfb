#include "bench/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>

namespace mm::bench {
namespace {

constexpr const char* line = "{:<8}{:<5}{:<3}{:>26}  {}{:<24}{:>10}{:>9}{:>9}{:>9}{:>9}{:>7}\n";

std::string duration(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.1f} us", 1e6 * seconds);
  return seconds < 1 ? fmt::format("{:.2f} ms", 1e3 * seconds) : fmt::format("{:.2f} s", seconds);
}

}  // namespace

void Table::add(const Case& shape, double flops, const Result& ours,
                const std::optional<Result>& opponent) {
  const auto tflops = [&](const Result& result) { return 1e-12 * flops / result.seconds; };
  std::string op = shape.op;
  for (char& letter : op) letter = static_cast<char>(std::toupper(letter));
  if (opponent) ratios_.push_back(opponent->seconds / ours.seconds);

  if (json_) {
    using Json = nlohmann::ordered_json;
    const Json row{{"group", shape.group},
                   {"type", shape.type},
                   {"op", op},
                   {"m", shape.m},
                   {"n", shape.n},
                   {"k", shape.k},
                   {"batch", shape.batch},
                   {"data", shape.data},
                   {"kernel", ours.kernel},
                   {"seconds", ours.seconds},
                   {"tflops", tflops(ours)},
                   {"error", ours.error.frobenius},
                   {"cublas_tflops", opponent ? Json(tflops(*opponent)) : Json()},
                   {"cublas_error", opponent ? Json(opponent->error.frobenius) : Json()},
                   {"ratio", opponent ? Json(ratios_.back()) : Json()}};
    fmt::print("{}\n", row.dump(-1, ' ', false, Json::error_handler_t::replace));
  } else {
    const auto data = [&](std::string_view text) {
      return data_column_ ? fmt::format("{:<17}", text) : "";
    };
    if (!std::exchange(started_, true)) {
      fmt::print(line, "group", "type", "op", "m x n x k", data("data"), "kernel", "time",
                 "TFLOP/s", "error", "cuBLAS", "error", "ratio");
    }
    const auto rate = [&](const Result& result) { return fmt::format("{:.4g}", tflops(result)); };
    const auto error = [](const Result& result) {
      return fmt::format("{:.1e}", result.error.frobenius);
    };
    fmt::print(
        line, shape.group.empty() ? "-" : shape.group, shape.type, op,
        fmt::format("{}{} x {} x {}", shape.batch > 1 ? fmt::format("{} of ", shape.batch) : "",
                    shape.m, shape.n, shape.k),
        data(shape.data), ours.kernel, duration(ours.seconds), rate(ours), error(ours),
        opponent ? rate(*opponent) : "-", opponent ? error(*opponent) : "-",
        opponent ? fmt::format("{:.3f}", ratios_.back()) : "-");
  }
  std::fflush(stdout);
}

void Table::summarise() const {
  if (ratios_.size() < 2) return;
  double logarithms = 0;
  for (const double ratio : ratios_) logarithms += std::log(ratio);
  fmt::print(json_ ? stderr : stdout, "ratio over {} rows: geometric mean {:.3f}, worst {:.3f}\n",
             ratios_.size(), std::exp(logarithms / static_cast<double>(ratios_.size())),
             std::ranges::min(ratios_));
}

}  // namespace mm::bench
