// Operands that only Python's libraries read. The wheel's command starts a process that serves
// them, and python/matmill/_sources/serve.py has the protocol.
#pragma once

#include <matmill/matmill.hpp>

#include <optional>
#include <string>

namespace mm::cli {

struct Served {
  matmill::Source source;
  std::string notes;
};

// Nothing if there is no such process, or the operand is not for it.
std::optional<Served> open_served(const std::string& operand, std::uint64_t host_memory);

// What is left of a host budget beside that process's caches, for the operands opened so far.
std::uint64_t beside_served(std::uint64_t host_memory);

}  // namespace mm::cli
