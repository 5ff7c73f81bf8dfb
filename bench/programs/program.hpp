// The main function of a benchmark program.
#pragma once

#include <cstdio>
#include <exception>

namespace mm::bench {

inline int run_program(const char* name, int (*run)(int, char**), int count, char** arguments) {
  try {
    return run(count, arguments);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", name, error.what());
    return 1;
  }
}

}  // namespace mm::bench
