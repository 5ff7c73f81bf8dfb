// matmill-compare: times this build beside another libmatmill.so, in turns and on the same
// matrices.
#include <dlfcn.h>
#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <random>

#include "bench/gemm/measure.hpp"
#include "bench/gemm/random_shapes.hpp"
#include "bench/gemm/suite.hpp"
#include "bench/gemm/summary.hpp"
#include "bench/programs/program.hpp"
#include "core/error.hpp"

namespace mm::bench {
namespace {

// It stays loaded. Its calls to its own exported functions must not come to this build's.
Build load_build(const std::filesystem::path& path) {
  void* library = dlopen(absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  const auto find = [&]<class Function>(const char* name, Function*& function) {
    function = library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread.
    if (function == nullptr) fail(MATMILL_INVALID_ARGUMENT, "{}", dlerror());
  };
  Build build{};
  decltype(&matmill_context_create_gpu) create = nullptr;
  find("matmill_context_create_gpu", create);
  find("matmill_gemm", build.gemm);
  find("matmill_gemm_choose", build.choose);
  find("matmill_last_error", build.last_error);
  if (const matmill_status status = create(0, &build.context))
    fail(status, "{}", build.last_error());
  return build;
}

int run(int count, char** arguments) {
  CLI::App app("Prints the other build's time over this one's, so above 1 this one is faster.");
  std::filesystem::path other;
  std::string suite;
  std::vector<std::string> types{"f16"};
  std::int64_t random = 0;
  std::uint64_t seed = std::random_device()();
  int rounds = 4;
  double seconds = 0.05;
  app.add_option("library", other, "The other libmatmill.so")->required()->check(CLI::ExistingFile);
  app.add_option("--suite", suite, "A CSV file of shapes");
  app.add_option("--random", random, "Draws this many shapes of each type");
  app.add_option("--type", types, "Of the drawn shapes")->delimiter(',');
  app.add_option("--seed", seed, "For the first type; each later one adds 1 (default: fresh)");
  app.add_option("--rounds", rounds, "Blocks for each side")->check(CLI::PositiveNumber);
  app.add_option("--block", seconds, "The seconds of a block")->check(CLI::PositiveNumber);
  CLI11_PARSE(app, count, arguments);

  const matmill::Context context = matmill::Context::gpu(0);
  const Build theirs = load_build(other);
  fmt::print("device: {}, seed: {}\n", context.device().name, seed);
  std::vector<Case> cases = suite.empty() ? std::vector<Case>{} : read_suite(suite);
  for (const std::string& type : types)
    std::ranges::move(random_shapes(random, seed++, type), std::back_inserter(cases));
  std::vector<Ratio> ratios;
  int wrong = 0;
  for (const Case& shape : cases) {
    const Problem problem = describe(shape);
    const std::unique_ptr<GpuRig> rig = make_gpu_rig(context, problem, nullptr);
    const std::vector<Result> both =
        compare(rig->of_build(theirs, nullptr), rig->ours(nullptr), rounds, seconds);
    const bool right = both[1].error.frobenius <= normal_tolerance(problem);
    wrong += right ? 0 : 1;
    ratios.push_back({shape, both[0].seconds / both[1].seconds});
    fmt::print("{:.3f} {} {} {}: {} {:.2f} us, against {} {:.2f} us{}\n", ratios.back().value,
               shape.type, shape.op, sizes_of(shape), both[1].kernel, 1e6 * both[1].seconds,
               both[0].kernel, 1e6 * both[0].seconds, right ? "" : ", WRONG");
    std::fflush(stdout);
  }
  fmt::print("{}", summary(ratios));
  return wrong == 0 ? 0 : 3;
}

}  // namespace
}  // namespace mm::bench

int main(int count, char** arguments) {
  return mm::bench::run_program("matmill-compare", mm::bench::run, count, arguments);
}
