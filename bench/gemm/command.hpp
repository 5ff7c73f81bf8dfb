// `matmill bench`.
#pragma once

namespace CLI {
class App;
}

namespace mm::bench {

// Its callback throws mm::Error or matmill::Error.
void add_command(CLI::App& app);

}  // namespace mm::bench
