#include "cli/operand.hpp"

#include <sys/resource.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "cli/served.hpp"

namespace mm::cli {
namespace {

// Opening can mean parsing a long text, which asks no callback whether to stop. Nothing has been
// written by then, so for that time a signal ends the program instead of cancelling a job.
class PlainSignals {
 public:
  PlainSignals() {
    for (auto& [number, handler] : earlier_) {
      handler = std::signal(number, SIG_IGN);
      if (handler != SIG_IGN) std::signal(number, SIG_DFL);
    }
  }
  PlainSignals(const PlainSignals&) = delete;
  PlainSignals& operator=(const PlainSignals&) = delete;
  ~PlainSignals() {
    for (const auto& [number, handler] : earlier_) std::signal(number, handler);
  }

 private:
  std::array<std::pair<int, void (*)(int)>, 3> earlier_{
      {{SIGINT, {}}, {SIGTERM, {}}, {SIGHUP, {}}}};
};

// Each shard stays open, and the usual soft limit is 1024 files.
void allow_many_files() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

matmill::Source open_operand(const std::string& operand, const Style& style,
                             const matmill::OpenOptions& options) {
  allow_many_files();
  const PlainSignals signals;
  const std::optional<Served> served = open_served(operand, options.host_memory);
  matmill::Source source = served ? served->source : matmill::open(operand, options);
  if (!style.quiet) std::fputs((served ? served->notes : source.notes()).c_str(), stderr);
  return source;
}

}  // namespace mm::cli
