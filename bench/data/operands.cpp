// matmill-operands: writes a benchmark's A and then its B to stdout, as row-major f64.
#include <CLI/CLI.hpp>

#include <cstdio>
#include <vector>

#include "bench/data/workloads.hpp"
#include "bench/gemm/case.hpp"
#include "bench/programs/program.hpp"
#include "core/error.hpp"

namespace mm::bench {
namespace {

int run(int count, char** arguments) {
  CLI::App app(
      "Writes A and then B, as row-major f64. With no data named, it lists the workloads.");
  std::string name;
  std::array<std::int64_t, 3> sizes{};
  CLI::Option* data = app.add_option("data", name, "A family or a workload");
  data->needs(app.add_option("sizes", sizes, "M N K")->check(CLI::Range(1, 1 << 24)));
  CLI11_PARSE(app, count, arguments);
  if (name.empty()) {
    for (const Workload& each : workloads()) fmt::print("{}\n", each.name);
    return 0;
  }
  const auto [m, n, k] = sizes;
  const Data fill = data_named(name);
  std::vector<double> values((m + n) * k);
  fill(View::row_major(values.data(), Type::f64, m, k, k),
       View::row_major(&values[m * k], Type::f64, k, n, n));
  if (std::fwrite(values.data(), sizeof(double), values.size(), stdout) != values.size() ||
      std::fflush(stdout) != 0) {
    fail(MATMILL_IO_ERROR, "could not write to stdout");
  }
  return 0;
}

}  // namespace
}  // namespace mm::bench

int main(int count, char** arguments) {
  return mm::bench::run_program("matmill-operands", mm::bench::run, count, arguments);
}
