#include "stream/pinning.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>

#include "stream/model.hpp"

namespace mm {
namespace {

constexpr double pinning_bytes_per_second = 17e9;  // Pinning and releasing.
constexpr double link_bytes_per_second = 50e9;
constexpr double least_gain_seconds = 0.1;
constexpr std::int64_t allocation_bytes = std::int64_t{2} << 20U;

// From the first entry to the last, or 0 unless Queue::copy takes the matrix.
std::size_t span_of(const std::optional<View>& memory, Type type, bool column_major) {
  if (!memory || memory->empty() || memory->type != type || memory->conjugate) return 0;
  const View lines = column_major ? memory->transposed() : *memory;
  if (lines.col_stride != 1 || lines.row_stride < lines.cols ||
      lines.row_stride * size_of(type) > INT32_MAX) {
    return 0;
  }
  return static_cast<std::size_t>((lines.offset(lines.rows - 1, lines.cols - 1) + 1) *
                                  size_of(type));
}

// Eight bytes for each page of 4 KiB, in whole allocations of 2 MiB.
std::int64_t table_bytes(const Source& source, const Operand& operand, Type type) {
  const auto bytes =
      static_cast<std::int64_t>(span_of(source.info().memory, type, operand.column_major));
  return operand.route == Route::staged ? round_up(bytes / 512, allocation_bytes) : 0;
}

// Pinning gives the process its own copy of every page, so it would take RAM for a mapped file and
// for zeros that were never written.
bool is_private_and_resident(const void* data, std::size_t bytes) {
  const auto begin = reinterpret_cast<std::uintptr_t>(data);
  std::ifstream maps("/proc/self/smaps");
  std::size_t resident = 0;
  std::uintptr_t low = 0;
  std::uintptr_t high = 0;
  for (std::string line; low < begin + bytes && std::getline(maps, line);) {
    std::istringstream words(line);
    if (std::string key; line.starts_with("Anonymous:")) {
      std::size_t kib = 0;
      words >> key >> kib;
      const std::uintptr_t from = std::max(low, begin);
      const std::uintptr_t to = std::min(high, begin + bytes);
      const std::size_t absent = high - low - kib * 1024;
      if (to > from + absent) resident += to - from - absent;
    } else if (char dash = 0; line.find('-') < line.find(' ')) {
      words >> std::hex >> low >> dash >> high;
    }
  }
  return resident + (std::size_t{8} << 20U) >= bytes;
}

}  // namespace

bool is_pinned(const Device& device, const std::optional<View>& memory, Type type,
               bool column_major) {
  const std::size_t bytes = span_of(memory, type, column_major);
  return bytes > 0 && device.is_pinned(memory.value().data, bytes);
}

std::int64_t pinning_reserve(const Job& job, const Workload& work, std::int64_t budget) {
  const std::int64_t bytes =
      std::max(table_bytes(*job.a, work.a, work.type), table_bytes(*job.b, work.b, work.type));
  return bytes > allocation_bytes && bytes <= budget / 16 ? bytes : 0;
}

Pinning::Pinning(const Job& job, const Plan& plan, Device& device, std::int64_t room)
    : device_(device) {
  const Workload& work = plan.work;
  double staged = 0;
  double uploaded = 0;
  double most = 0;
  const auto consider = [&](const Source& source, const Operand& operand, double passes) {
    const SourceInfo& info = source.info();
    if (operand.route != Route::staged) return;
    const double bytes = static_cast<double>(info.rows * info.cols * size_of(work.type)) * passes;
    uploaded += bytes;
    if (is_pinned(device, info.memory, work.type, operand.column_major)) return;
    staged += bytes;
    if (passes < 2 || &source == job.addend.get() || bytes <= most ||
        span_of(info.memory, work.type, operand.column_major) == 0 ||
        table_bytes(source, operand, work.type) > room) {
      return;
    }
    most = bytes;
    candidate_ = &source;
  };
  consider(*job.b, work.b, plan.passes_over_b());
  consider(*job.a, work.a, plan.passes_over_a());
  if (candidate_ == nullptr) return;
  share_ = most / staged;
  const Estimate time = estimate(plan, speeds_of(device.info(), job.product_type(), job.precision));
  block_seconds_ = std::max(time.compute_seconds, uploaded / link_bytes_per_second) /
                   static_cast<double>(plan.blocks());
}

const Source* Pinning::after_block(double waited_seconds, std::int64_t blocks_left) {
  if (candidate_ == nullptr) return nullptr;
  const SourceInfo& info = candidate_->info();
  const View& memory = info.memory.value();
  const std::size_t bytes = span_of(memory, memory.type, info.column_major);
  const double gain = std::min(waited_seconds - block_seconds_, waited_seconds * share_) *
                      static_cast<double>(blocks_left);
  if (gain < least_gain_seconds + static_cast<double>(bytes) / pinning_bytes_per_second) {
    return nullptr;
  }
  const Source* source = std::exchange(candidate_, nullptr);
  if (bytes > 0 && is_private_and_resident(memory.data, bytes)) {
    pinned_ = device_.pin(memory.data, bytes);
  }
  return pinned_ ? source : nullptr;
}

}  // namespace mm
