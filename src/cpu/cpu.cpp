#include "cpu/cpu.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <string_view>

#include "core/error.hpp"
#include "core/huge_pages.hpp"
#include "cpu/host.hpp"
#include "cpu/onednn.hpp"
#include "cpu/openblas.hpp"
#include "cpu/ordered.hpp"
#include "cpu/parts.hpp"
#include "cpu/product.hpp"
#include "cpu/queue.hpp"

namespace mm {
namespace {

// In the order of CpuKernel.
constexpr std::array<KernelInfo, 2> all_kernels{
    {{"openblas", "OpenBLAS, with 8- and 16-bit tiles widened to f32", nullptr},
     {"onednn", "oneDNN, for i8 and bf16 on the CPU's own instructions", nullptr}}};

// It alone takes these problems, and it takes no others.
constexpr KernelInfo ordered_kernel{
    "ordered", "plain loops, for block scales and batch-invariant products", nullptr};

bool is_ordered(const Problem& problem, const char* forced) {
  const bool needed = problem.blocks.any || problem.invariant != Invariant::none;
  if (forced != nullptr && needed != (std::string_view(forced) == ordered_kernel.name)) {
    fail(MATMILL_UNSUPPORTED,
         "kernel {} cannot run this product: on the CPU, {} is for block scales and "
         "batch_invariant, and no other is",
         forced, ordered_kernel.name);
  }
  return needed;
}

// A smaller product would spend longer in oneDNN's set-up than it saves.
constexpr double least_onednn_terms = 0x1p20;

CpuKernel kernel_for(const Problem& problem, const char* forced) {
  const bool idle = problem.dst.empty() || problem.k() == 0;
  if (forced == nullptr) {
    const bool large = !idle && problem.matrices(0, 1).flops() >= 2 * least_onednn_terms;
    return large && onednn::refusal(problem) == nullptr ? CpuKernel::onednn : CpuKernel::openblas;
  }
  const auto* named = std::ranges::find(all_kernels, std::string_view(forced), &KernelInfo::name);
  if (named == all_kernels.end()) {
    fail(MATMILL_INVALID_ARGUMENT,
         "there is no kernel \"{}\" on the CPU; its kernels are: {}, {}, {}", forced,
         all_kernels[0].name, all_kernels[1].name, ordered_kernel.name);
  }
  if (idle || named == all_kernels.begin()) return CpuKernel::openblas;
  if (const char* reason = onednn::refusal(problem)) {
    fail(MATMILL_UNSUPPORTED, "kernel {} cannot run this product: {}", forced, reason);
  }
  return CpuKernel::onednn;
}

std::string processor_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";  // Arm's kernels give no name.
}

// Each job opens the device, and the kernel's files take long to read beside a small one.
DeviceInfo cpu_info() {
  static const DeviceInfo lasting{.name = processor_name(),
                                  .memory_bytes = host_memory().total_bytes};
  DeviceInfo info = lasting;
  info.processors = openblas::thread_count();
  return info;
}

Scalar scalar_at(const void* address, Type type) {
  const auto read = [&](const auto* parts) {
    return Scalar(parts[0], is_complex(type) ? parts[1] : 0);
  };
  return real_type(type) == Type::f64 ? read(static_cast<const double*>(address))
                                      : read(static_cast<const float*>(address));
}

// With pointer arrays, it is the product of one matrix.
Problem resolved(const Problem& given, const Indirect& indirect, std::int64_t matrix) {
  Problem problem = indirect.pointer_arrays ? given.matrices(matrix, 1) : given;
  if (indirect.alpha != nullptr) problem.alpha = scalar_at(indirect.alpha, sum_type(given.type()));
  if (indirect.beta != nullptr) problem.beta = scalar_at(indirect.beta, sum_type(given.type()));
  for (const auto member : {&Problem::a, &Problem::b, &Problem::addend, &Problem::dst}) {
    const View& array = given.*member;
    if (indirect.pointer_arrays && !array.empty())
      (problem.*member).data = static_cast<void* const*>(array.data)[matrix * array.batch_stride];
  }
  return normalized(problem);
}

class CpuDevice final : public Device {
 public:
  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] std::vector<KernelInfo> kernels() const override {
    std::vector<KernelInfo> kernels(all_kernels.begin(), all_kernels.end());
    kernels.back().unusable = onednn::unusable(Type::i8);
    kernels.push_back(ordered_kernel);
    return kernels;
  }
  [[nodiscard]] std::uint64_t free_bytes() const override { return host_memory().free_bytes; }

  [[nodiscard]] Choice choose(const Problem& problem, const Request& request) const override {
    if (is_ordered(problem, request.kernel)) return {ordered_kernel.name, 0};
    const CpuKernel kernel = kernel_for(problem, request.kernel);
    return {problem.dst.empty() || problem.k() == 0
                ? no_kernel
                : all_kernels.at(static_cast<std::size_t>(kernel)).name,
            cpu_workspace_bytes(problem, kernel, request.workspace_limit)};
  }

  Choice product(const Problem& problem, const Request& request) override {
    const Choice choice = choose(problem, request);
    if (request.indirect.any()) {
      Request direct = request;
      direct.indirect = {};
      const bool arrays = request.indirect.pointer_arrays;
      for (std::int64_t matrix = 0; !problem.dst.empty() && matrix < (arrays ? problem.batch() : 1);
           ++matrix)
        product(resolved(problem, request.indirect, matrix), direct);
      return choice;
    }
    if (is_ordered(problem, request.kernel)) {
      ordered_product(problem);
      return choice;
    }
    if (problem.groups.any()) {
      for_each_part(problem,
                    [&](const Part& part) { product(normalized(part.of(problem)), request); });
      return choice;
    }
    const Buffer own = allocate(request.workspace == nullptr ? choice.workspace_bytes : 0);
    cpu_product(problem, kernel_for(problem, request.kernel), own ? own.get() : request.workspace,
                request.workspace_limit);
    return choice;
  }

  Buffer allocate(std::size_t bytes) override { return allocate_host(bytes); }
  Buffer allocate_staging(std::size_t bytes) override { return allocate_host(bytes); }
  std::unique_ptr<Queue> make_queue() override { return make_cpu_queue(*this); }

 private:
  DeviceInfo info_ = cpu_info();
};

}  // namespace

Buffer allocate_host(std::size_t bytes) {
  void* data = nullptr;
  if (bytes > 0 && posix_memalign(&data, 256, bytes) != 0) {
    fail(MATMILL_OUT_OF_MEMORY, "cannot allocate {} bytes of host memory", bytes);
  }
  prefer_huge_pages(data, bytes);
  return {data, std::free};
}

std::shared_ptr<Device> open_cpu() { return std::make_shared<CpuDevice>(); }

}  // namespace mm
