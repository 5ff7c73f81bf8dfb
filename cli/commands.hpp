// The subcommands. Each takes the options that main.cpp parsed for it, and throws matmill::Error or
// mm::Error if it fails. Only main.cpp includes the parser, which is slow to compile.
#pragma once

#include <matmill/matmill.hpp>

#include <optional>
#include <string>
#include <vector>

namespace mm::cli {

struct Style {
  bool json = false;
  bool quiet = false;
};

// For multiply, gram and verify.
struct ProductCommand {
  std::string a;
  std::optional<std::string> b;  // None for a Gram matrix.
  std::optional<std::string> c;  // multiply's output, or the result that verify checks.
  std::optional<std::string> add;
  bool transpose_a = false;
  bool transpose_b = false;
  bool conjugate_a = false;
  bool conjugate_b = false;
  bool verifies_gram = false;  // The operand in B's place is then the result.
  bool dry_run = false;
  matmill::MultiplyOptions options;
  Style style;
};

struct ConvertCommand {
  std::string from;
  std::string to;
  matmill::ConvertOptions options;
  Style style;
};

struct InfoCommand {
  std::optional<std::string> operand;
  Style style;
};

void multiply(const ProductCommand& command);
void verify(const ProductCommand& given);
void convert(const ConvertCommand& command);
void info(const InfoCommand& command);
[[noreturn]] void run_program(std::vector<std::string> words);

// Where a library that comes with libmatmill lies, in a build and in any installed tree.
std::string beside_library(const char* name);

}  // namespace mm::cli
