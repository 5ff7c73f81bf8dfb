// matmill convert.
#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/operand.hpp"
#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/served.hpp"

namespace mm::cli {

void convert(const ConvertCommand& command) {
  const matmill::Source source =
      open_operand(command.from, command.style, {.host_memory = command.options.host_memory});
  matmill::ConvertOptions options = command.options;
  options.host_memory = beside_served(options.host_memory);
  if (options.type == matmill::Type::automatic) options.type = source.type();
  const double entries = static_cast<double>(source.rows()) * static_cast<double>(source.cols());
  ProgressDisplay display(options.progress, command.style,
                          entries * static_cast<double>(size_of(options.type)));
  const std::string warnings = matmill::convert(source, matmill::create(command.to), options);
  display.erase();
  print_warnings(warnings);
  if (command.style.quiet) return;
  say("wrote {}: {} x {} {}\n", command.to, source.rows(), source.cols(), name(options.type));
}

}  // namespace mm::cli
