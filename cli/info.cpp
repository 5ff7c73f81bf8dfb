// matmill info.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/operand.hpp"
#include "cli/output.hpp"

namespace mm::cli {
namespace {

void print_operand(const std::string& operand, const Style& style) {
  const matmill::Source source = open_operand(operand, style);
  if (style.json) {
    print_json({{"rows", source.rows()},
                {"cols", source.cols()},
                {"type", name(source.type())},
                {"order", source.col_major() ? "F" : "C"},
                {"description", source.description()},
                {"axes", source.axes()}});
  } else if (source.axes() == 1) {
    fmt::print("{}: a vector of {} {} ({})\n", operand, source.rows(), name(source.type()),
               source.description());
  } else {
    fmt::print("{}: {} x {} {} ({})\n", operand, source.rows(), source.cols(), name(source.type()),
               source.description());
  }
}

void print_unusable(std::string_view label, std::string_view why, bool json) {
  if (json) return print_json({{"device", label}, {"unusable", why}});
  fmt::print("{}: not available: {}\n", label, why);
}

void print_device(std::string_view label, const matmill::Context& context, bool json) {
  const matmill::DeviceInfo device = context.device();
  const std::vector<matmill::KernelInfo> kernels = context.kernels();
  if (json) {
    Json list = Json::array();
    for (const matmill::KernelInfo& kernel : kernels) {
      list.push_back({{"name", kernel.name},
                      {"summary", kernel.summary},
                      {"unusable", kernel.unusable.empty() ? Json() : Json(kernel.unusable)}});
    }
    return print_json({{"device", label},
                       {"unusable", nullptr},
                       {"name", device.name},
                       {"capability", device.capability},
                       {"processors", device.processors},
                       {"memory_bytes", device.memory_bytes},
                       {"free_bytes", device.free_bytes},
                       {"kernels", list}});
  }
  const std::string processors =
      device.gpu < 0
          ? fmt::format("{} threads", device.processors)
          : fmt::format("compute capability {}.{}, {} multiprocessors", device.capability / 10,
                        device.capability % 10, device.processors);
  fmt::print("{}: {}, {}, {} free of {}\n", label, device.name, processors,
             size_text(device.free_bytes), size_text(device.memory_bytes));
  std::size_t width = 0;
  for (const matmill::KernelInfo& kernel : kernels) width = std::max(width, kernel.name.size());
  for (const matmill::KernelInfo& kernel : kernels) {
    fmt::print("  {:<{}}  {}{}\n", kernel.name, width, kernel.summary,
               kernel.unusable.empty() ? "" : " (not available: " + kernel.unusable + ")");
  }
}

}  // namespace

void info(const InfoCommand& command) {
  const bool json = command.style.json;
  if (command.operand) return print_operand(*command.operand, command.style);

  const int gpus = matmill::gpu_count();
  if (gpus == 0) print_unusable("gpu", matmill::last_error(), json);
  for (int index = 0; index <= gpus; ++index) {
    const bool cpu = index == gpus;
    const std::string label = cpu ? "cpu" : fmt::format("gpu {}", index);
    try {
      print_device(label, cpu ? matmill::Context::cpu() : matmill::Context::gpu(index), json);
    } catch (const matmill::Error& error) {
      print_unusable(label, error.what(), json);
    }
  }
}

}  // namespace mm::cli
