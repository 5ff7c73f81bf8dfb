#include "bench/gemm/run.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "bench/gemm/measure.hpp"
#include "bench/gemm/table.hpp"
#include "core/error.hpp"
#ifdef MATMILL_HAS_CUDA
#include "kernels/cublas/library.hpp"
#endif

namespace mm::bench {
namespace {

std::unique_ptr<Rig> make_rig(const matmill::Context& context, const Problem& problem,
                              const Data& data) {
  const matmill::DeviceInfo device = context.device();
  const auto bytes = static_cast<std::uint64_t>(bytes_of(problem));
  if (bytes > device.free_bytes) {
    fail(MATMILL_INVALID_ARGUMENT, "a product of {} x {} x {} needs {} bytes, but {} has {} free",
         problem.m(), problem.n(), problem.k(), bytes, device.name, device.free_bytes);
  }
#ifdef MATMILL_HAS_CUDA
  if (device.gpu >= 0) return make_gpu_rig(context, problem, data);
#endif
  return make_cpu_rig(context, problem, data);
}

// cuBLAS has its own columns, so its entry in the kernel list is not part of "all".
std::vector<Contender> enter_all(Rig& rig, const std::vector<matmill::KernelInfo>& listed) {
  std::vector<Contender> entered;
  for (const matmill::KernelInfo& kernel : listed) {
    if (kernel.name == "cublas") continue;
    try {
      entered.push_back(rig.ours(kernel.name.c_str()));
    } catch (const matmill::Error& error) {
      if (error.status() != matmill::Status::unsupported) throw;
      fmt::print(stderr, "{}\n", error.what());
    }
  }
  return entered;
}

// Other data may cancel, or sum to zero, so each entry is held to the classical bound instead. For
// TF32 it adds the rounding of both inputs, and doubles each step, since tensor cores truncate.
double entry_tolerance(const Problem& problem) {
  const double adding = static_cast<double>(problem.k()) * unit_roundoff(problem.type());
  if (problem.precision != Precision::tf32) return adding;
  return std::pow(1 + unit_roundoff(Type::f16), 2) * (1 + 2 * adding) - 1;
}

void check(const Case& shape, const Problem& problem, const Result& result) {
  const bool normal = host_data(shape) == nullptr;
  const double error = normal ? result.error.frobenius : result.error.worst;
  const double allowed = normal ? normal_tolerance(problem) : entry_tolerance(problem);
  if (error <= allowed) return;
  fail(MATMILL_VERIFICATION_FAILED, "kernel {} has an error of {:.2e}{}, above the {:.2e} allowed",
       result.kernel, error, normal ? "" : " of |A| |B| in one entry", allowed);
}

}  // namespace

void run(const std::vector<Case>& cases, const Settings& settings) {
  for (const Case& shape : cases) describe(shape);
  const matmill::Context context = settings.host_time ? matmill::Context::gpu(0) : open_device();
  fmt::print(stderr, "device: {}\n", context.device().name);
  run(context, cases, settings);
}

void run(const matmill::Context& context, const std::vector<Case>& cases,
         const Settings& settings) {
  const std::vector<std::string>& kernels = settings.kernels;
  const std::vector<matmill::KernelInfo> listed = context.kernels();
  Table table(settings.json,
              std::ranges::any_of(cases, [](const Case& shape) { return shape.data != "normal"; }),
              settings.host_time);
  for (const Case& shape : cases) {
    const Problem problem = describe(shape);
    const std::unique_ptr<Rig> rig = make_rig(context, problem, host_data(shape));
    std::vector<Contender> opponents = rig->opponents();
    const auto is_quick = [&](double seconds) {
      return 1e6 * seconds < settings.least_microseconds;
    };
    // One product alone takes longer than one of many.
    if (!opponents.empty() && settings.least_microseconds > 0 &&
        is_quick(opponents.front().alone()))
      continue;
    std::vector<Contender> ours;
    if (kernels.empty()) {
      ours.push_back(rig->ours(nullptr));
    } else if (kernels == std::vector<std::string>{"all"}) {
      ours = enter_all(*rig, listed);
    } else {
      for (const std::string& kernel : kernels) ours.push_back(rig->ours(kernel.c_str()));
    }
    const Results results = (settings.host_time ? measure_host_time : measure)(
        std::move(ours), std::move(opponents), settings.rounds);
    const bool wanted = !results.opponent || !is_quick(results.opponent->seconds);
    for (const Result& result : results.ours) {
      if (wanted) table.add(shape, result, results.opponent);
    }
    for (const Result& result : results.ours) check(shape, problem, result);
  }
  if (kernels.size() <= 1 && kernels != std::vector<std::string>{"all"}) table.summarise();
}

void print_versions() {
  nlohmann::ordered_json versions{{"cuda", nullptr}, {"cublas", nullptr}};
#ifdef MATMILL_HAS_CUDA
  versions["cuda"] = fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
  if (cublas::missing() == nullptr) {
    const std::size_t number = cublas::version();
    versions["cublas"] = fmt::format("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
  }
#endif
  fmt::print("{}\n", versions.dump());
}

}  // namespace mm::bench
