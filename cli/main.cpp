// The command line's grammar and its signals.
#include <CLI/CLI.hpp>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "bench/gemm/command.hpp"
#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "cli/launcher.hpp"
#include "core/error.hpp"
#include "core/standard_streams.hpp"

namespace mm::cli {
namespace {

std::atomic<bool> signalled = false;

// Makes these signals cancel the job instead of killing it, so that it records its progress.
matmill::ProgressCallback cancel_on_signal() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto earlier = std::signal(number, [](int) { signalled = true; });
    if (earlier == SIG_IGN) std::signal(number, SIG_IGN);  // As under nohup.
  }
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error like a full disk.
  return [](const matmill::Progress&) { return signalled.load(); };
}

// Adds an option whose text goes through parse(flag, text) into `target`.
template <class Target, class Parse>
CLI::Option* add_parsed(CLI::App& app, const std::string& flag, const std::string& value_name,
                        Target& target, Parse parse, const std::string& help) {
  const auto store = [flag, &target, parse](const std::string& text) {
    target = parse(flag, text);
  };
  return app.add_option_function<std::string>(flag, store, help)->type_name(value_name);
}

CLI::Option* add_text(CLI::App& app, const std::string& flag, const std::string& value_name,
                      auto& target, const std::string& help) {
  const auto unchanged = [](std::string_view, const std::string& text) { return text; };
  return add_parsed(app, flag, value_name, target, unchanged, help);
}

void add_host_memory(CLI::App& app, std::uint64_t& bytes) {
  add_parsed(app, "--host-memory", "SIZE", bytes, parse_size,
             "Most RAM for buffers, such as 8GiB (default: a share of what is free)");
}

void add_overwrite(CLI::App& app, bool& overwrite) {
  app.add_flag("--overwrite", overwrite,
               "Replace a .h5, .safetensors or .npz file even if it is not an earlier result");
}

void add_json(CLI::App& app, Style& style) {
  app.add_flag("--json", style.json, "Print one JSON object a line");
}

void add_quiet(CLI::App& app, Style& style) {
  app.add_flag("--quiet", style.quiet, "Print no progress and no summary");
}

void add_b(CLI::App& app, ProductCommand& command) {
  add_text(app, "B", "", command.b, "Likewise")->required();
  app.add_flag("--transpose-b", command.transpose_b, "Use the transpose of B");
  app.add_flag("--conjugate-b", command.conjugate_b, "Use the complex conjugate of B");
}

// What multiply, gram and verify share.
void add_product_options(CLI::App& app, ProductCommand& command, bool has_b) {
  matmill::MultiplyOptions& options = command.options;
  add_text(app, "A", "", command.a,
           "FILE[:NAME][:OPTIONS], rows:GLOB, cols:GLOB, random:RxC[:SEED] or normal:RxC[:SEED]")
      ->required();
  app.add_flag("--transpose-a", command.transpose_a, "Use the transpose of A");
  app.add_flag("--conjugate-a", command.conjugate_a, "Use the complex conjugate of A");
  if (has_b) add_b(app, command);
  add_parsed(app, "--alpha", "X", options.alpha, parse_scalar,
             "Scales A * B, such as 0.5 or 1/3 (default 1)");
  add_text(app, "--add", "C0", command.add, "A matrix to add to the product");
  add_parsed(app, "--beta", "X", options.beta, parse_scalar, "Scales C0 (default 1)")
      ->needs("--add");
  add_parsed(app, "--type", "T", options.type, parse_type,
             "Convert A and B to f64, f32, f16, bf16, e4m3, e5m2, i8, c64 or c128");
  add_parsed(app, "--precision", "P", options.precision, parse_precision,
             "auto (default), strict or tf32");
  add_parsed(app, "--normalize", "HOW", options.normalize, parse_normalize,
             "center, cosine or correlation, for each row of A and column of B");
  app.add_flag("--standardize-features", options.standardize_features,
               "Give each column of gram's A mean 0 and variance 1");
  add_parsed(app, "--missing", "VALUE", options.missing, parse_number,
             "Cells that hold VALUE, which may be nan, are missing");
  app.add_flag("--kinship", options.kinship,
               "Give the relationship matrix of the genotypes in gram's A, as PLINK does");
  add_parsed(app, "--metric", "NAME", options.metric, parse_metric,
             "euclidean or sqeuclidean: give the distances from A's rows to B's columns");
  add_host_memory(app, options.host_memory);
  add_json(app, command.style);
  add_quiet(app, command.style);
}

// Adds a subcommand that owns its options, and runs a job that a signal can cancel.
template <class Command>
std::pair<CLI::App&, Command&> add_job(CLI::App& parent, const std::string& name,
                                       const std::string& help, void (*run)(const Command&)) {
  const auto command = std::make_shared<Command>();
  CLI::App* app = parent.add_subcommand(name, help)->callback([command, run] {
    command->options.progress = cancel_on_signal();
    if (is_follower()) command->style.quiet = true;
    run(*command);
  });
  return {*app, *command};
}

void add_device(CLI::App& app, matmill::MultiplyOptions& options) {
  add_text(app, "--device", "D", options.device,
           "auto (default), cpu, a GPU's index, a list such as 0,1, or all");
  add_parsed(app, "--gpu-memory", "SIZE", options.gpu_memory, parse_size,
             "Most GPU memory to use, such as 3GB (default: a share of what is free)");
}

void add_multiply(CLI::App& parent, const std::string& name, const std::string& help) {
  auto [app, command] = add_job(parent, name, help, multiply);
  add_text(app, "-o,--output", "C", command.c,
           "The result's file (default: print it, or checksums if it is large)");
  add_product_options(app, command, name == "multiply");
  add_parsed(app, "--out-type", "T", command.options.out_type, parse_type,
             "The result's type (default: the inputs'; bf16 for fp8, and i32 or i64 for i8)");
  add_parsed(app, "--top-k", "K", command.options.top_k, parse_top_k,
             "Keep only each row's K largest entries, or least distances, in a .npz or .csv");
  add_parsed(app, "--threshold", "X", command.options.threshold, parse_threshold,
             "Keep only the entries at or above X, or the distances up to X, likewise");
  app.add_flag("--absolute", command.options.absolute, "Make those two select by magnitude");
  app.add_flag("--labels", command.options.labels,
               "Give a .csv or .tsv the labels of A's rows and of B's columns");
  add_device(app, command.options);
  app.add_flag("--verify", command.options.verify, "Check the result before keeping it");
  app.add_flag("--dry-run", command.dry_run, "Print the plan and its costs, and do nothing");
  app.add_flag("--from-scratch", command.options.from_scratch,
               "Discard an unfinished result instead of continuing it");
  add_overwrite(app, command.options.overwrite);
}

void add_verify(CLI::App& parent) {
  auto [app, command] = add_job(parent, "verify", "Check that C is the product of A and B", verify);
  add_product_options(app, command, true);
  CLI::Option* c = add_text(app, "C", "", command.c, "The result to check");
  app.add_flag("--gram", command.verifies_gram,
               "Check a Gram matrix; the operands are then A and C")
      ->excludes(c, "--transpose-b", "--conjugate-b");
  add_parsed(app, "--out-type", "T", command.options.out_type, parse_type,
             "The type that C was rounded to (default: its own)");
  add_device(app, command.options);
}

void add_convert(CLI::App& parent) {
  auto [app, command] = add_job(parent, "convert", "Copy a matrix, or change its type", convert);
  add_text(app, "IN", "", command.from, "A file or a generated matrix")->required();
  add_text(app, "OUT", "", command.to,
           "A .npy, .safetensors, .h5, .raw, .mtx, .csv, .tsv or .txt file")
      ->required();
  add_parsed(app, "--type", "T", command.options.type, parse_type,
             "Round to f64, f32, f16, bf16, e4m3, e5m2, i8, i32, i64, c64 or c128");
  add_host_memory(app, command.options.host_memory);
  add_overwrite(app, command.options.overwrite);
  add_quiet(app, command.style);
}

void add_info(CLI::App& parent) {
  const auto command = std::make_shared<InfoCommand>();
  CLI::App& app = *parent.add_subcommand("info", "List devices and kernels, or describe a file");
  app.callback([command] { info(*command); });
  add_text(app, "FILE", "", command->operand, "The matrix to describe");
  add_json(app, command->style);
}

// The program's words are kept from the parser, which would interpret some. Returns how many
// arguments are matmill's own.
int add_run(CLI::App& parent, int argc, char** argv) {
  int own = argc;
  if (argc > 2 && std::string_view(argv[1]) == "run") {
    own = std::string_view(argv[2]) == "--" ? 3 : argv[2][0] != '-' ? 2 : argc;
  }
  parent.add_subcommand("run", "Run a program, with its large BLAS calls on the GPU")
      ->footer("Follow it with -- PROGRAM [ARGUMENT...]")
      ->callback([words = std::vector<std::string>(argv + own, argv + argc)] {
        if (words.empty()) throw CLI::RequiredError("a program");
        run_program(words);
      });
  return own < argc ? 2 : argc;
}

void run(int argc, char** argv) {
  CLI::App app("Multiplies matrices of any size, on a GPU if there is one.", "matmill");
  app.set_version_flag("--version", fmt::format("matmill {}", matmill::version()));
  app.require_subcommand(0, 1);
  add_multiply(app, "multiply", "Compute alpha * A * B + beta * C0");
  add_multiply(app, "gram", "The same, with A's transpose as B, in half the time");
  add_verify(app);
  add_convert(app);
  bench::add_command(app);
  add_info(app);
  argc = add_run(app, argc, argv);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("a command");
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    // Some of the parser's messages start with the program's name, which every message is given.
    std::string_view message = error.what();
    if (const std::string prefix = app.get_name() + ": "; message.starts_with(prefix)) {
      message.remove_prefix(prefix.size());
    }
    fail(MATMILL_INVALID_ARGUMENT, "{}; see matmill {}--help", message,
         chosen.empty() ? "" : chosen.front()->get_name() + " ");
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

}  // namespace
}  // namespace mm::cli

int main(int argc, char** argv) {
  mm::reserve_standard_descriptors();
  try {
    mm::cli::join_launch(argc > 1 ? argv[1] : "");
    mm::cli::run(argc, argv);
    return mm::cli::conclude(MATMILL_OK, "");
  } catch (const matmill::Error& error) {
    return mm::cli::conclude(static_cast<matmill_status>(error.status()), error.what());
  } catch (const mm::Error& error) {
    return mm::cli::conclude(error.status(), error.what());
  } catch (const std::exception& error) {
    return mm::cli::conclude(MATMILL_INTERNAL_ERROR, error.what());
  }
}
