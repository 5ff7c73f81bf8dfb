#include "cli/entries.hpp"

#include <cstdio>
#include <system_error>

#include "core/element.hpp"

namespace mm::cli {

matmill::Sink printed_entries(ProgressDisplay& display) {
  return matmill::csv_sink([&display](std::string_view text) {
    display.erase();
    if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size()) return;
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  });
}

matmill::Sink summed_entries(std::complex<double>& sum) {
  return matmill::entry_sink([&sum](const matmill::Entries& some) {
    with_real_element(static_cast<Type>(some.values.type), [&]<class T>(T) {
      const auto* values = static_cast<const T*>(some.values.data);
      for (std::int64_t i = 0; i < some.values.cols; ++i) sum += round_to<double>(values[i]);
    });
  });
}

}  // namespace mm::cli
