#include "bench/gemm/command.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <random>

#include "bench/data/families.hpp"
#include "bench/data/workloads.hpp"
#include "bench/gemm/check.hpp"
#include "bench/gemm/random_shapes.hpp"
#include "bench/gemm/run.hpp"
#include "bench/gemm/suite.hpp"
#include "core/error.hpp"

namespace mm::bench {
namespace {

constexpr int most_random_shapes = 100'000;

struct Arguments {
  std::vector<std::string> sizes;
  std::string suite;
  int random = 0;
  std::optional<std::string> seed;
  std::vector<std::string> groups;
  std::vector<std::string> types;
  std::vector<std::string> data{"normal"};
  std::string op = "NN";
  std::string batch = "1";
  std::string precision = "auto";
  bool versions = false;
  Settings settings;
};

std::vector<Case> cases_from_sizes(const Arguments& arguments) {
  if (arguments.sizes.size() != 3) {
    fail(MATMILL_INVALID_ARGUMENT,
         "bench takes the three sizes M N K, --suite FILE or --random N, but got {}",
         arguments.sizes.size());
  }
  Case shape{"",
             "f32",
             arguments.op,
             parse_size(arguments.sizes[0], "M"),
             parse_size(arguments.sizes[1], "N"),
             parse_size(arguments.sizes[2], "K"),
             parse_size(arguments.batch, "--batch")};
  if (arguments.types.empty()) return {shape};
  std::vector<Case> cases;
  for (const std::string& type : arguments.types) {
    shape.type = type;
    cases.push_back(shape);
  }
  return cases;
}

// Keeps the cases whose field is one of those wanted. A wanted value that none has is a mistake.
void keep(std::vector<Case>& cases, std::string Case::*field,
          const std::vector<std::string>& wanted, std::string_view what) {
  for (const std::string& value : wanted) {
    if (std::ranges::count(cases, CLI::detail::to_lower(value), field) > 0) continue;
    fail(MATMILL_INVALID_ARGUMENT, "no selected row of the suite has the {} {:?}", what, value);
  }
  std::erase_if(cases, [&](const Case& shape) {
    return !wanted.empty() && std::ranges::count(wanted, shape.*field, CLI::detail::to_lower) == 0;
  });
}

std::vector<Case> cases_from_suite(const Arguments& arguments) {
  std::vector<Case> cases = read_suite(arguments.suite);
  keep(cases, &Case::group, arguments.groups, "group");
  keep(cases, &Case::type, arguments.types, "type");
  if (cases.empty()) fail(MATMILL_INVALID_ARGUMENT, "{} has no rows", arguments.suite);
  return cases;
}

std::uint64_t parse_seed(std::string_view text) {
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error == std::errc{} && end == text.data() + text.size()) return seed;
  fail(MATMILL_INVALID_ARGUMENT, "--seed is {:?}, but must be a whole number from 0 to 2^64 - 1",
       text.substr(0, 40));
}

std::vector<Case> cases_from_seed(const Arguments& arguments) {
  const std::uint64_t seed = arguments.seed ? parse_seed(*arguments.seed) : std::random_device()();
  std::vector<Case> cases;
  for (const std::string& type :
       arguments.types.empty() ? std::vector<std::string>{"f16"} : arguments.types) {
    std::ranges::move(random_shapes(arguments.random, seed, type), std::back_inserter(cases));
  }
  fmt::print(stderr, "seed: {}\n", seed);
  return cases;
}

std::vector<Case> chosen_cases(const Arguments& arguments) {
  if (arguments.random > 0) return cases_from_seed(arguments);
  return arguments.suite.empty() ? cases_from_sizes(arguments) : cases_from_suite(arguments);
}

std::vector<std::string> data_names(const Arguments& arguments) {
  std::vector<std::string> names;
  for (const std::string& name : arguments.data) {
    if (name == "all") {
      for (const Family& each : families()) names.emplace_back(each.name);
    } else if (name == "workloads") {
      for (const Workload& each : workloads()) names.emplace_back(each.name);
    } else {
      names.push_back(name);
    }
  }
  return names;
}

void execute(const Arguments& arguments) {
  if (arguments.versions) return print_versions();
  const std::optional<Precision> precision = parse_precision(arguments.precision);
  if (!precision) {
    fail(MATMILL_INVALID_ARGUMENT, "--precision is {:?}, but must be auto, strict or tf32",
         arguments.precision);
  }
  std::vector<Case> cases;
  for (Case& shape : chosen_cases(arguments)) {
    shape.precision = *precision;
    for (const std::string& name : data_names(arguments)) cases.emplace_back(shape).data = name;
  }
  run(cases, arguments.settings);
}

}  // namespace

void add_command(CLI::App& app) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *app.add_subcommand("bench", "Time products, beside cuBLAS on a GPU");
  const auto add_list = [&](const char* flag, std::vector<std::string>& values, const char* help) {
    return command.add_option(flag, values, help)->delimiter(',')->allow_extra_args(false);
  };
  CLI::Option* sizes = command.add_option("sizes", arguments->sizes, "M N K: C is M x N");
  CLI::Option* suite =
      command.add_option("--suite", arguments->suite, "A CSV file of shapes")->excludes(sizes);
  CLI::Option* random =
      command.add_option("--random", arguments->random, "Draw this many shapes of each type")
          ->check(CLI::Range(1, most_random_shapes))
          ->excludes(sizes, suite);
  command.add_option("--seed", arguments->seed, "Of the drawn shapes (default: a fresh one)")
      ->needs(random);
  command
      .add_option("--at-least", arguments->settings.least_microseconds,
                  "Only shapes that take the other library so many microseconds")
      ->check(CLI::Range(0.0, 1e9))
      ->excludes(sizes);
  add_list("--group", arguments->groups, "Only these groups of the suite")->needs(suite);
  add_list("--type", arguments->types,
           "Input types, or tf32 (default: f32, but f16 with --random); filters a suite");
  command
      .add_option("--op", arguments->op, "Transposes of A and B: two of N, T and C (default NN)")
      ->excludes(suite, random);
  command.add_option("--batch", arguments->batch, "Products in a batch")->excludes(suite, random);
  command.add_option("--precision", arguments->precision, "auto, strict or tf32");
  add_list("--data", arguments->data,
           "normal (the default), other f32 or f64 data by name, all (the families) or workloads");
  add_list("--kernel", arguments->settings.kernels, "Kernels by name, or all");
  command
      .add_option("--rounds", arguments->settings.rounds,
                  "Blocks of 0.2 s for each side (default 5)")
      ->check(CLI::Range(1, 1000));
  command.add_flag("--host-time", arguments->settings.host_time,
                   "Time what a call costs the host, not the GPU");
  command.add_flag("--json", arguments->settings.json, "Print one JSON object a line");
  command.add_flag("--versions", arguments->versions, "Only print CUDA's and cuBLAS's, as JSON");
  command.callback([arguments] { execute(*arguments); });
  app.add_subcommand("check", "Test this GPU, and print a page for a report")
      ->callback(check_device);
}

}  // namespace mm::bench
