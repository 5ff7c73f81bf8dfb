// Asks for huge pages, which are faster to touch, to free, and to hand to a disk.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace mm {

inline void prefer_huge_pages(void* data, std::size_t bytes) {
  constexpr std::size_t least_bytes = std::size_t{4} << 20U;
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t skip = -reinterpret_cast<std::uintptr_t>(data) % page;
  if (bytes < skip + least_bytes) return;
  madvise(static_cast<char*>(data) + skip, (bytes - skip) / page * page, MADV_HUGEPAGE);
}

}  // namespace mm
