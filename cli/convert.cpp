// matmill convert.
#include <fmt/format.h>

#include "cli/commands.hpp"

namespace mm::cli {

void convert(const ConvertCommand& command) {
  const matmill::Source source = matmill::open(command.from);
  matmill::convert(source, matmill::create(command.to), command.options);
  if (command.style.quiet) return;
  const matmill::Type type = command.options.type;
  fmt::print(stderr, "wrote {}: {} x {} {}\n", command.to, source.rows(), source.cols(),
             name(type == matmill::Type::automatic ? source.type() : type));
}

}  // namespace mm::cli
