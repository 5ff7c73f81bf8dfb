// What matmill multiply --dry-run prints.
#pragma once

#include "cli/commands.hpp"

namespace mm::cli {

void print_forecast(const matmill::Forecast& forecast, const Style& style);

}  // namespace mm::cli
