#include "cpu/cpu.hpp"

#include <cstdlib>
#include <fstream>
#include <string_view>

#include "core/error.hpp"
#include "core/huge_pages.hpp"
#include "cpu/host.hpp"
#include "cpu/openblas.hpp"
#include "cpu/product.hpp"
#include "cpu/queue.hpp"

namespace mm {
namespace {

constexpr KernelInfo the_kernel{"openblas", "OpenBLAS, with 8- and 16-bit tiles widened to f32",
                                nullptr};

std::string processor_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";  // Arm's kernels give no name.
}

class CpuDevice final : public Device {
 public:
  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] std::vector<KernelInfo> kernels() const override { return {the_kernel}; }
  [[nodiscard]] std::uint64_t free_bytes() const override { return host_memory().free_bytes; }

  [[nodiscard]] Choice choose(const Problem& problem, const Request& request) const override {
    if (request.kernel != nullptr && std::string_view(request.kernel) != the_kernel.name) {
      fail(MATMILL_INVALID_ARGUMENT, "there is no kernel \"{}\" on the CPU; its kernels are: {}",
           request.kernel, the_kernel.name);
    }
    return {problem.dst.empty() || problem.k() == 0 ? no_kernel : the_kernel.name,
            cpu_workspace_bytes(problem, request.workspace_limit)};
  }

  Choice product(const Problem& problem, const Request& request) override {
    const Choice choice = choose(problem, request);
    const Buffer own = allocate(request.workspace == nullptr ? choice.workspace_bytes : 0);
    cpu_product(problem, own ? own.get() : request.workspace, request.workspace_limit);
    return choice;
  }

  Buffer allocate(std::size_t bytes) override { return allocate_host(bytes); }
  Buffer allocate_staging(std::size_t bytes) override { return allocate_host(bytes); }
  std::unique_ptr<Queue> make_queue() override { return make_cpu_queue(*this); }

 private:
  DeviceInfo info_{.name = processor_name(),
                   .processors = openblas::thread_count(),
                   .memory_bytes = host_memory().total_bytes};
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
