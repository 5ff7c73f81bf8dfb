#include "cli/launcher.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "cli/commands.hpp"
#include "core/error.hpp"
#include "mpi/launch/launch.hpp"

namespace mm::cli {
namespace {

enum ExitStatus { done = 0, failed = 1, bad_input = 2, wrong_result = 3, interrupted = 130 };

Launch* launch = nullptr;

int exit_status_of(matmill_status status) {
  switch (status) {
    case MATMILL_OK: return done;
    case MATMILL_INVALID_ARGUMENT:
    case MATMILL_UNSUPPORTED:
    case MATMILL_NO_DEVICE:
    case MATMILL_BUDGET_TOO_SMALL: return bad_input;
    case MATMILL_VERIFICATION_FAILED: return wrong_result;
    case MATMILL_CANCELLED: return interrupted;
    default: return failed;
  }
}

void complain(matmill_status status, const std::string& message) {
  if (status == MATMILL_OK) return;
  std::fprintf(stderr, "matmill: %s\n",
               status == MATMILL_CANCELLED ? "interrupted" : message.c_str());
}

std::optional<int> number_in(const char* variable) {
  const char* text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  if (text == nullptr) return std::nullopt;
  const std::string_view digits(text);
  int value = 0;
  const bool parsed = std::from_chars(digits.begin(), digits.end(), value).ec == std::errc();
  return parsed ? std::optional(value) : std::nullopt;
}

// As Open MPI's mpirun says it; MPICH's, Intel's and srun --mpi=pmi2; and srun --mpi=pmix.
int launched_ranks() {
  if (number_in("MATMILL_MPI") == 0) return 1;
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const std::optional<int> ranks = number_in(variable)) return *ranks;
  }
  return number_in("PMIX_RANK") ? number_in("SLURM_STEP_NUM_TASKS").value_or(1) : 1;
}

std::string own_name() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("rank {} on {}", launch->seat().rank, host.data());
}

}  // namespace

void join_launch(std::string_view command) {
  const int ranks = command == "multiply" || command == "gram" ? launched_ranks() : 1;
  if (ranks <= 1) return;
  constexpr const char* otherwise = "or set MATMILL_MPI=0 to run separate jobs";
  const std::string path = beside_library("libmatmill_launch.so");
  // Global, so that libmatmill finds it, and so that MPI's plug-ins find MPI.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* join = library != nullptr ? dlsym(library, join_symbol) : nullptr;
  if (join == nullptr) {
    fail(MATMILL_UNSUPPORTED,
         "{} ranks were started, but MPI cannot be loaded ({}); build matmill with the launcher's "
         "MPI, {}",
         ranks, dlerror(), otherwise);  // NOLINT(concurrency-mt-unsafe)
  }
  launch = reinterpret_cast<Join*>(join)(matmill_version());
  if (launch == nullptr) fail(MATMILL_UNSUPPORTED, "{} belongs to another release", path);
  if (launch->seat().ranks != ranks) {
    fail(MATMILL_UNSUPPORTED,
         "{} ranks were started, but MPI sees {}; use the launcher of the MPI that matmill was "
         "built with, {}",
         ranks, launch->seat().ranks, otherwise);
  }
  if (is_follower() && std::freopen("/dev/null", "w", stdout) == nullptr) {
    fail(MATMILL_IO_ERROR, "cannot open /dev/null");
  }
}

bool is_follower() { return launch != nullptr && launch->seat().rank > 0; }

// Rank 0 speaks before any rank exits, since a launcher ends the rest when one has failed.
int conclude(matmill_status status, const std::string& message) {
  if (!is_follower()) complain(status, message);
  if (launch == nullptr) return exit_status_of(status);
  const std::string signed_message = fmt::format("{}: {}", own_name(), message);
  if (const std::optional<matmill_status> verdict = launch->leave(status, signed_message)) {
    return exit_status_of(*verdict);
  }
  if (is_follower()) complain(status, signed_message);
  launch->abort(exit_status_of(status));
  return exit_status_of(status);
}

}  // namespace mm::cli
