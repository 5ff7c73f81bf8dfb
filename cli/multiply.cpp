// matmill multiply, gram and verify.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <vector>

#include "cli/commands.hpp"
#include "cli/dry_run.hpp"
#include "cli/entries.hpp"
#include "cli/operand.hpp"
#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/served.hpp"
#include "core/convert.hpp"
#include "core/error.hpp"

namespace mm::cli {
namespace {

constexpr std::int64_t largest_printed = 20;

// Generated operands that name no seed get different ones.
enum Seed : std::uint64_t { seed_a = 1, seed_b, seed_add };

struct Product {
  explicit Product(const ProductCommand& command)
      : a(open(command, command.a, seed_a, command.transpose_a)),
        options(command.options),
        display(options.progress, command.style) {
    if (command.b) b = open(command, *command.b, seed_b, command.transpose_b);
    if (command.add) options.add = open(command, *command.add, seed_add, false);
    if (command.conjugate_a) a = a.conjugated();
    if (command.conjugate_b) b = b.value().conjugated();
    options.host_memory = beside_served(options.host_memory);
  }

  matmill::Report run(const matmill::Sink& c) {
    matmill::Report report =
        b ? matmill::multiply(a, *b, c, options) : matmill::gram(a, c, options);
    display.erase();
    print_warnings(report.warnings);
    return report;
  }

  static matmill::Source open(const ProductCommand& command, const std::string& operand, Seed seed,
                              bool transpose) {
    const matmill::Source source =
        open_operand(operand, command.style, {seed, command.options.host_memory});
    return transpose ? source.transposed() : source;
  }

  matmill::Source a;
  std::optional<matmill::Source> b;
  matmill::MultiplyOptions options;
  ProgressDisplay display;
};

matmill::Report multiply_and_print(Product& product) {
  if (selects(product.options)) return product.run(printed_entries(product.display));
  std::vector<std::complex<double>> storage(largest_printed * largest_printed);
  View c;
  const auto begin = [&](std::int64_t rows, std::int64_t cols, matmill::Type type) {
    c = View::row_major(storage.data(), static_cast<Type>(type), rows, cols, cols);
  };
  const auto write = [&](const matmill::ConstView& block, std::int64_t row, std::int64_t col) {
    mm::convert(c.block(row, col, block.rows, block.cols),
                View::row_major(const_cast<void*>(block.data), c.type, block.rows, block.cols,
                                block.row_stride));
  };
  matmill::Report report = product.run(matmill::custom_sink({write, begin}));
  print_matrix(c);
  return report;
}

void print_block(const matmill::BlockSum& block) {
  fmt::print("rows {}:{}  cols {}:{}  sum {}{}\n", block.row, block.row + block.rows, block.col,
             block.col + block.cols, block.sum.real(),
             block.sum.imag() == 0 ? "" : fmt::format("{:+}i", block.sum.imag()));
}

bool is_halved(const ProductCommand& command) { return !command.b && command.options.top_k == 0; }

// Blocks that earlier runs finished do not count, nor do those that a Gram matrix mirrors.
double tflops(const matmill::Report& report, bool halved) {
  const double resumed = static_cast<double>(report.blocks_resumed) /
                         static_cast<double>(std::max<std::int64_t>(report.blocks, 1));
  const double each = is_complex(static_cast<Type>(report.type)) ? 8e-12 : 2e-12;
  const auto n = static_cast<double>(report.n);
  return each * (1 - resumed) * static_cast<double>(report.m) * (halved ? (n + 1) / 2 : n) *
         static_cast<double>(report.k) / report.seconds;
}

Json job_json(const matmill::Report& report) {
  return {{"m", report.m},
          {"n", report.n},
          {"k", report.k},
          {"type", name(report.type)},
          {"out_type", name(report.out_type)},
          {"seconds", report.seconds},
          {"host_bytes_peak", report.host_bytes_peak},
          {"verified", report.verified},
          {"detectable_error", report.verified ? Json(report.detectable_error) : Json()}};
}

Json multiply_json(const matmill::Report& report, bool halved) {
  Json object = job_json(report);
  object.update(Json{{"device", report.device},
                     {"device_reason", report.device_reason},
                     {"kernel", report.kernel},
                     {"overflowed", report.overflowed},
                     {"tflops", tflops(report, halved)},
                     {"blocks", report.blocks},
                     {"blocks_resumed", report.blocks_resumed},
                     {"uploaded_bytes", report.uploaded_bytes},
                     {"gpu_bytes_peak", report.gpu_bytes_peak}});
  return object;
}

std::string verdict_text(const matmill::Report& report) {
  if (is_integer(static_cast<Type>(report.out_type)))
    return "passed; any one wrong entry would have been caught";
  return fmt::format("passed; an entry off by more than {:.3g} would have been caught",
                     report.detectable_error);
}

void print_summary(const matmill::Report& report, const ProductCommand& command) {
  const std::optional<std::string>& path = command.c;
  const auto line = [](std::string_view label, const std::string& text) {
    say("{:<8}{}\n", label, text);
  };
  const std::string part =
      command.options.threshold ? fmt::format("{} entries of ", report.selected)
      : selects(command.options)
          ? fmt::format("the {} {} in each row of ",
                        command.options.metric == matmill::Metric::none ? "top" : "nearest",
                        command.options.top_k)
          : "";
  line("result",
       fmt::format("{}{} x {} {}{}, from {} inputs with k = {}", part, report.m, report.n,
                   name(report.out_type), path ? " in " + *path : "", name(report.type), report.k));
  line("device", fmt::format("{}; {}", report.device, report.device_reason));
  line("kernel", fmt::format("{}, in {} block{}", report.kernel, report.blocks,
                             report.blocks == 1 ? "" : "s"));
  if (report.blocks_resumed > 0) {
    line("resumed", fmt::format("{} of them had been finished earlier", report.blocks_resumed));
  }
  line("time", fmt::format("{:.3f} s, {:.3g} TFLOP/s over the whole job", report.seconds,
                           tflops(report, is_halved(command))));
  line("memory", fmt::format("{} on the host{}", size_text(report.host_bytes_peak),
                             report.gpu_bytes_peak == 0
                                 ? ""
                                 : ", " + size_text(report.gpu_bytes_peak) + " on the GPU"));
  if (report.verified) line("verify", verdict_text(report));
}

}  // namespace

void multiply(const ProductCommand& command) {
  Product product(command);
  std::complex<double> sum = 0;
  const auto add_block = [&](const matmill::BlockSum& block) {
    sum += block.sum;
    if (command.style.json) return;
    product.display.erase();
    print_block(block);
  };
  const matmill::Sink sink = command.c                  ? matmill::create(*command.c)
                             : selects(command.options) ? summed_entries(sum)
                                                        : matmill::checksum(add_block);
  if (command.dry_run) {
    return print_forecast(product.b ? dry_run(product.a, *product.b, sink, product.options)
                                    : dry_run_gram(product.a, sink, product.options),
                          command.style);
  }
  const bool small = (product.a.axes() == 1 || product.a.rows() <= largest_printed) &&
                     (!product.b || product.b->axes() == 1 || product.b->cols() <= largest_printed);
  const bool prints = !command.c && !command.style.json && (small || selects(command.options));
  const matmill::Report report = prints ? multiply_and_print(product) : product.run(sink);
  if (command.style.json) {
    Json object = multiply_json(report, is_halved(command));
    if (selects(command.options)) object["selected"] = report.selected;
    if (!command.c) object["sum"] = sum.real();
    if (!command.c && is_complex(static_cast<Type>(report.type))) object["sum_imag"] = sum.imag();
    print_json(object);
  } else if (!command.style.quiet) {
    std::fflush(stdout);  // Keeps the result ahead of the summary in a shared log.
    print_summary(report, command);
  }
}

void verify(const ProductCommand& given) {
  ProductCommand command = given;
  if (command.verifies_gram) command.c = std::exchange(command.b, std::nullopt);
  if (!command.c) {
    fail(MATMILL_INVALID_ARGUMENT,
         "C is required, unless --gram is given; see matmill verify --help");
  }
  Product product(command);
  const matmill::Source c = Product::open(command, *command.c, seed_a, false);
  product.options.host_memory = beside_served(command.options.host_memory);
  const matmill::Report report = product.b
                                     ? matmill::verify(product.a, *product.b, c, product.options)
                                     : verify_gram(product.a, c, product.options);
  product.display.erase();
  if (command.style.json) {
    print_json(job_json(report));
  } else if (!command.style.quiet) {
    say("{}: {}\n", command.c.value(), verdict_text(report));
  }
}

}  // namespace mm::cli
