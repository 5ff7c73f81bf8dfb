// matmill-fit: times all the ways to form many products, and fits the chooser's rates to them.
#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>

#include "bench/fit/timings.hpp"
#include "bench/gemm/random_shapes.hpp"
#include "bench/gemm/suite.hpp"
#include "bench/programs/program.hpp"
#include "core/error.hpp"

namespace mm::bench {
namespace {

// The benchmark's random sizes, from 1 to 50,000, become least * size^power in whole steps.
struct Range {
  double least;
  double power;
  std::int64_t step;
};

struct Kind {
  std::string_view name;
  std::array<Range, 3> ranges;  // Of m, n and k.
  bool batched = false;
};

constexpr std::array<Kind, 8> kinds{{
    {"any", {{{1, 1, 1}, {1, 1, 1}, {1, 1, 1}}}},
    {"small", {{{36, 0.33, 1}, {36, 0.33, 1}, {36, 0.36, 1}}}},
    {"medium", {{{190, 0.24, 64}, {190, 0.24, 64}, {190, 0.24, 64}}}},
    {"large", {{{300, 0.32, 8}, {300, 0.32, 8}, {300, 0.32, 8}}}},
    {"layer", {{{900, 0.32, 128}, {1, 0.62, 8}, {900, 0.3, 128}}}},
    {"vector", {{{500, 0.4, 64}, {1, 0, 1}, {500, 0.4, 64}}}},
    {"batched", {{{2, 0.45, 1}, {2, 0.45, 1}, {2, 0.45, 1}}}, true},
    {"tiny", {{{6, 0.18, 1}, {6, 0.18, 1}, {6, 0.18, 1}}}, true},
}};

void add_draws(const std::string& text, std::uint64_t seed, std::vector<Case>& cases) {
  const std::vector<std::string> words = CLI::detail::split(text, ':');
  const auto* kind = std::ranges::find(kinds, words.size() == 3 ? words[0] : "", &Kind::name);
  if (kind == kinds.end()) fail(MATMILL_INVALID_ARGUMENT, "{:?} is not KIND:TYPE:COUNT", text);
  for (Case shape : random_shapes(parse_size(words[2], "the count"), seed, words[1])) {
    const std::int64_t unit = shape.group == "aligned" ? 16 / size_of(element_type(shape)) : 1;
    const auto* range = kind->ranges.begin();
    for (std::int64_t* size : {&shape.m, &shape.n, &shape.k}) {
      *size = std::llround(range->least * std::pow(*size, range->power));
      if (range->power != 0) *size = round_up(*size, std::max(unit, range->step));
      ++range;
    }
    if (kind->batched)
      shape.batch = (1'000'000 << cases.size() % 8) / bytes_of(describe(shape)) + 2;
    cases.push_back(shape);
  }
}

int run(int count, char** arguments) {
  CLI::App app("Fits the cost models by which kernels are chosen.");
  app.require_subcommand(1);
  std::vector<std::string> words;
  std::string suite;
  std::uint64_t seed = 1;
  SweepOptions options;
  CLI::App* measuring = app.add_subcommand("measure", "Prints timings, as lines of JSON");
  measuring->add_option(
      "draws", words,
      "KIND:TYPE:COUNT, where KIND is any, small, medium, large, layer, vector, batched or tiny");
  measuring->add_option("--suite", suite, "These shapes too");
  measuring->add_option("--seed", seed, "For the first draw; each later one adds 1");
  measuring->add_option("--within", options.within, "Skips ways modelled at more times the best");
  measuring->add_option("--ways", options.ways, "The most ways to time, for each product");
  measuring->add_option("--least", options.least, "Skips products modelled at fewer microseconds");
  measuring->add_option("--most", options.most, "Skips products modelled at more");
  measuring->add_flag("--cublas", options.cublas, "Times cuBLAS too");
  int steps = 8;
  std::size_t listed = 10;
  std::string header;
  CLI::App* fitting = app.add_subcommand("fit", "Fits the rates to timings");
  fitting->add_option("files", words)->required()->check(CLI::ExistingFile);
  fitting->add_option("--list", listed, "How many of the worst choices to show");
  CLI::Option* write =
      fitting
          ->add_option("--write", header,
                       "src/dispatch/rates.hpp; without it, the present rates are only judged")
          ->check(CLI::ExistingFile);
  fitting->add_option("--steps", steps, "Of the least squares")->needs(write);
  std::string only;
  fitting->add_option("--only", only, "Changes only the rates whose names have this pattern")
      ->needs(write);
  CLI11_PARSE(app, count, arguments);

  if (measuring->parsed()) {
    std::vector<Case> cases = suite.empty() ? std::vector<Case>{} : read_suite(suite);
    for (const std::string& draw : words) add_draws(draw, seed++, cases);
    return sweep(cases, options) == 0 ? 0 : 3;
  }
  std::vector<Timings> all;
  for (const std::string& path : words) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);)
      all.push_back(nlohmann::json::parse(line).get<Timings>());
  }
  fit(all, steps, listed, header, only);
  return 0;
}

}  // namespace
}  // namespace mm::bench

int main(int count, char** arguments) {
  return mm::bench::run_program("matmill-fit", mm::bench::run, count, arguments);
}
