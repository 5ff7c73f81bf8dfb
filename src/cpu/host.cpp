#include "cpu/host.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "core/error.hpp"
#include "cpu/cgroup.hpp"

namespace mm {
namespace {

namespace fs = std::filesystem;

// Nothing if the file is missing, or says "max".
std::optional<std::uint64_t> number_in(const fs::path& file) {
  std::uint64_t value = 0;
  if (std::ifstream(file) >> value) return value;
  return std::nullopt;
}

// For a file whose lines start with a key and a number.
std::optional<std::uint64_t> number_after(const fs::path& file, const std::string& key) {
  std::ifstream in(file);
  std::string word;
  for (std::uint64_t value = 0; in >> word >> value;) {
    if (word == key) return value;
    in.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return std::nullopt;
}

struct CgroupFiles {
  const char* limit;
  const char* usage;
  const char* stat_prefix;  // Of the lines in memory.stat that include child groups.
};

constexpr CgroupFiles version_1{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"};
constexpr CgroupFiles version_2{"memory.max", "memory.current", ""};

void limit_by_group(HostMemory& memory, std::uint64_t machine_bytes, const fs::path& group,
                    const CgroupFiles& files) {
  const std::uint64_t limit = std::min(number_in(group / files.limit).value_or(UINT64_MAX),
                                       number_in(group / "memory.high").value_or(UINT64_MAX));
  if (limit >= machine_bytes) return;  // Version 1 writes no limit as a very large one.
  std::uint64_t used = number_in(group / files.usage).value_or(0);
  for (const char* cache : {"active_file", "inactive_file"}) {
    const auto bytes = number_after(group / "memory.stat", files.stat_prefix + std::string(cache));
    used -= std::min(used, bytes.value_or(0));
  }
  memory.total_bytes = std::min(memory.total_bytes, limit);
  memory.free_bytes = std::min(memory.free_bytes, limit - std::min(limit, used));
}

}  // namespace

HostMemory host_memory(const fs::path& root) {
  const fs::path meminfo = root / "proc/meminfo";
  const auto total_kib = number_after(meminfo, "MemTotal:");
  const auto free_kib = number_after(meminfo, "MemAvailable:");
  if (!total_kib || !free_kib) {
    fail(MATMILL_IO_ERROR, "cannot read the amount of free memory from {}", meminfo.string());
  }
  HostMemory memory{*total_kib * 1024, *free_kib * 1024};

  for_each_cgroup(root.c_str(), "memory", [&](const char* group, int version) {
    limit_by_group(memory, *total_kib * 1024, group, version == 2 ? version_2 : version_1);
  });
  return memory;
}

}  // namespace mm
