#include "cli/dry_run.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/output.hpp"

namespace mm::cli {
namespace {

Json json_of(const matmill::Forecast& forecast) {
  return {{"m", forecast.m},
          {"n", forecast.n},
          {"k", forecast.k},
          {"type", name(forecast.type)},
          {"out_type", name(forecast.out_type)},
          {"device", forecast.device},
          {"device_reason", forecast.device_reason},
          {"kernel", forecast.kernel},
          {"block_rows", forecast.block_rows},
          {"block_cols", forecast.block_cols},
          {"panel_depth", forecast.panel_depth},
          {"blocks", forecast.blocks},
          {"blocks_resumed", forecast.blocks_resumed},
          {"read_bytes", forecast.read_bytes},
          {"uploaded_bytes", forecast.uploaded_bytes},
          {"downloaded_bytes", forecast.downloaded_bytes},
          {"written_bytes", forecast.written_bytes},
          {"gpu_bytes_peak", forecast.gpu_bytes_peak},
          {"host_bytes_peak", forecast.host_bytes_peak},
          {"disk_bytes", forecast.disk_bytes},
          {"expected_seconds", forecast.expected_seconds},
          {"bound", forecast.bound}};
}

}  // namespace

void print_forecast(const matmill::Forecast& forecast, const Style& style) {
  if (style.json) return print_json(json_of(forecast));
  const auto line = [](std::string_view label, const std::string& text) {
    fmt::print("{:<8}{}\n", label, text);
  };
  line("result", fmt::format("{} x {} {}, from {} inputs with k = {}", forecast.m, forecast.n,
                             name(forecast.out_type), name(forecast.type), forecast.k));
  line("device", fmt::format("{}; {}", forecast.device, forecast.device_reason));
  line("plan", fmt::format("{} block{} of {} x {}, in panels {} deep, by {}", forecast.blocks,
                           forecast.blocks == 1 ? "" : "s", forecast.block_rows,
                           forecast.block_cols, forecast.panel_depth, forecast.kernel));
  if (forecast.blocks_resumed > 0) {
    line("resumed", fmt::format("{} of them are finished", forecast.blocks_resumed));
  }
  line("files", fmt::format("{} read, {} written", size_text(forecast.read_bytes),
                            size_text(forecast.written_bytes)));
  line("link", fmt::format("{} to the device, {} back", size_text(forecast.uploaded_bytes),
                           size_text(forecast.downloaded_bytes)));
  line("needs",
       fmt::format("{} on the GPU, {} on the host, {} of disk", size_text(forecast.gpu_bytes_peak),
                   size_text(forecast.host_bytes_peak), size_text(forecast.disk_bytes)));
  line("time",
       fmt::format("about {}, bound by {}", time_text(forecast.expected_seconds), forecast.bound));
}

}  // namespace mm::cli
