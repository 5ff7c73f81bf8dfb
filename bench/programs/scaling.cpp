// matmill-scaling: what the planner predicts for one large f32 product on many GPUs, as the table
// of docs/performance/jobs.md. It measures nothing, and needs no GPU.
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "ops/plugins.hpp"
#include "stream/distribute/sharing.hpp"
#include "stream/plan/budget.hpp"

namespace mm {
namespace {

constexpr std::int64_t side = 1'000'000;
constexpr std::uint64_t gpu_free_bytes = 80'000'000'000;

// A matrix that is only ever described.
struct LargeFile final : Source {
  SourceInfo about;

  explicit LargeFile(std::uint64_t inode) {
    about.rows = about.cols = side;
    about.file = FileId{0, inode};
    about.file_bytes = side * side * size_of(about.type);
  }
  [[nodiscard]] const SourceInfo& info() const override { return about; }
  void read(const View& /*dst*/, std::int64_t /*row*/, std::int64_t /*col*/) const override {}
};

struct Prediction {
  std::int64_t blocks;
  double seconds;
  double staged_bytes;
};

Prediction predict(bool files, int gpus) {
  const DeviceInfo h100{.name = "H100", .gpu = 0, .capability = 90, .processors = 132};
  const auto operand = [&](std::uint64_t number) {
    return files ? std::make_shared<LargeFile>(number) : generated_source({}, side, side);
  };
  const Job job{{operand(1), operand(2)}};
  SinkInfo sink;
  sink.file = files;
  Workload work = workload_of(job, sink, h100);
  allow_for_disk(work, 0, 0);

  const Speeds speeds = speeds_of(h100, job.type);
  const Topology topology{.devices = std::vector<int>(gpus, 1)};
  const auto both_panels = [](const Plan& plan) {
    return plan.layout().a.bytes_each + plan.layout().b.bytes_each;
  };
  const Plan plan =
      make_shared_plan(work, speeds, gpu_budget(0, gpu_free_bytes).bytes, both_panels, topology);
  return {plan.blocks(), shared_seconds(plan, speeds, topology),
          estimate(plan, speeds).staged_bytes};
}

void print_table() {
  fmt::print(
      "| GPUs | generated: blocks | seconds | speed-up | files: blocks | seconds | speed-up | GB/s "
      "read |\n| ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |\n");
  const std::array alone{predict(false, 1), predict(true, 1)};
  for (const int gpus : {1, 8, 16, 32, 64, 128, 256, 512, 1024}) {
    fmt::print("| {} |", gpus);
    for (const bool files : {false, true}) {
      const auto [blocks, seconds, staged_bytes] = predict(files, gpus);
      fmt::print(" {} | {:.0f} | {:.0f} |", blocks, seconds,
                 alone.at(files ? 1 : 0).seconds / seconds);
      if (files) fmt::print(" {:.0f} |\n", staged_bytes / seconds / 1e9);
    }
  }
}

}  // namespace
}  // namespace mm

int main() {  // NOLINT(bugprone-exception-escape)
  mm::print_table();
}
