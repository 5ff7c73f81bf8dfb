// matmill-streaming JOB[:SIZE]...: runs whole jobs in the order given, and prints a JSON line for
// each.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "bench/gemm/case.hpp"
#include "bench/streaming/jobs.hpp"
#include "core/error.hpp"

namespace mm::bench {
namespace {

struct Kind {
  std::string_view name;
  Json (Jobs::*run)(Index);
  Index size;
  bool in_ram;
  const char* summary;
};

constexpr std::array<Kind, 11> kinds{{
    {"generated", &Jobs::generated, 100000, false, "A and B generated, C summed"},
    {"summed", &Jobs::summed, 100000, true, "A and B in pageable RAM, C summed"},
    {"pageable", &Jobs::pageable, 65536, true, "all three in pageable RAM"},
    {"pinned", &Jobs::pinned, 65536, true, "all three in pinned RAM"},
    {"cublasxt", &Jobs::cublasxt, 65536, true, "cuBLASXt, pinned, with the best of --blocks"},
    {"cublasxt-untuned", &Jobs::cublasxt_untuned, 16384, true, "cuBLASXt, pageable, as it comes"},
    {"prepare", &Jobs::prepare, 65536, false, "writes a.npy and b.npy for the next two"},
    {"disk", &Jobs::disk, 65536, false, ".npy to .npy, against reading and writing once"},
    {"tall", &Jobs::tall, 4'000'000, false, "SIZE x 1024 from disk, times 1024 x 64"},
    {"gram", &Jobs::gram_f32, 16384, false, "SIZE x 2 SIZE on the device, against cuBLAS syrk"},
    {"gram-f64", &Jobs::gram_f64, 16384, false, "the same in f64; both have the default budget"},
}};

// The kind that a word names, with the size that it is to have.
Kind parse_job(const std::string& word, double scale) {
  const std::size_t colon = word.find(':');
  const auto* found = std::ranges::find(kinds, word.substr(0, colon), &Kind::name);
  if (found == kinds.end())
    fail(MATMILL_INVALID_ARGUMENT, "there is no job {:?}; see --help", word);
  Kind job = *found;
  const double share = job.run == &Jobs::tall ? scale * scale : scale;
  job.size = colon != std::string::npos ? parse_size(word.substr(colon + 1), "a job's size")
                                        : std::llround(static_cast<double>(job.size) * share);
  if (job.size < 1 || job.size > 1'000'000'000) {
    fail(MATMILL_INVALID_ARGUMENT, "the size of {} is {}, but must be from 1 to 10^9", word,
         job.size);
  }
  return job;
}

int status_of(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  if (ours == nullptr) return 1;
  return ours->status() == MATMILL_INVALID_ARGUMENT      ? 2
         : ours->status() == MATMILL_VERIFICATION_FAILED ? 3
                                                         : 1;
}

// A job that fails does not stop the others, whose operands may have been slow to make.
int run_all(const std::vector<Kind>& list, const Setup& setup) {
  Index ram_side = 0;
  for (const Kind& job : list) ram_side = std::max(ram_side, job.in_ram ? job.size : 0);
  Jobs jobs(setup, ram_side);
  int status = 0;
  for (const Kind& job : list) {
    try {
      Json line{{"job", job.name}};
      line.update((jobs.*job.run)(job.size));
      fmt::print("{}\n", line.dump());
      std::fflush(stdout);
    } catch (const std::exception& error) {
      fmt::print(stderr, "matmill-streaming: {}: {}\n", job.name, error.what());
      status = status_of(error);
    }
  }
  return status;
}

int run(int argc, char** argv) {
  CLI::App app("Time whole jobs, check them, and measure their memory from outside");
  std::string footer = "Jobs, with their default sizes:";
  for (const Kind& kind : kinds) {
    footer += fmt::format("\n  {:17} {:7}  {}", kind.name, kind.size, kind.summary);
  }
  app.footer(footer);

  Setup setup;
  std::vector<std::string> words;
  std::string precision = "auto";
  double scale = 1;
  const auto add_bytes = [&](const char* flag, auto& value, const char* help) {
    app.add_option(flag, value, help)->transform(CLI::AsSizeValue(true))->capture_default_str();
  };
  app.add_option("jobs", words, "JOB or JOB:SIZE")->required();
  app.add_option("--scale", scale, "Multiplies the default sides")->check(CLI::Range(0.0, 100.0));
  app.add_option("--device", setup.options.device, "cpu, or a GPU's index")
      ->check(CLI::IsMember({"cpu"}) | CLI::Range(0, 1023));
  app.add_option("--precision", precision)->check(CLI::IsMember({"auto", "strict", "tf32"}));
  app.add_flag("--verify", setup.options.verify, "Also run the library's own check, in the time");
  add_bytes("--gpu-memory", setup.options.gpu_memory, "The GPU budget");
  add_bytes("--host-memory", setup.disk_host_memory, "The host budget of disk");
  add_bytes("--tall-host-memory", setup.tall_host_memory, "That of tall; 0 is the library's own");
  add_bytes("--sample", setup.sample_bytes, "Bytes to read for the disk's rate");
  app.add_option("--directory", setup.directory, "For the files")->check(CLI::ExistingDirectory);
  app.add_option("--blocks", setup.blocks, "Block sizes that cublasxt tries")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::PositiveNumber);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  setup.options.precision = static_cast<matmill::Precision>(parse_precision(precision).value());
  std::vector<Kind> list;
  list.reserve(words.size());
  for (const std::string& word : words) list.push_back(parse_job(word, scale));
  return run_all(list, setup);
}

}  // namespace
}  // namespace mm::bench

int main(int argc, char** argv) {
  try {
    return mm::bench::run(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "matmill-streaming: {}\n", error.what());
    return mm::bench::status_of(error);
  }
}
