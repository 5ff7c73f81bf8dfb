#include "cli/entries.hpp"

#include <cstdio>
#include <optional>
#include <system_error>

#include "api/operand.hpp"
#include "core/element.hpp"
#include "io/entries.hpp"

namespace mm::cli {
namespace {

void print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size()) return;
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

}  // namespace

matmill::Report print_entries(const matmill::Source& a, const matmill::Source& b,
                              const matmill::MultiplyOptions& options, ProgressDisplay& display,
                              const std::function<matmill::Report(const matmill::Sink&)>& run) {
  // Nothing is printed for a job that is refused.
  std::optional<EntryLines> lines;
  const auto begin = [&] {
    display.erase();
    if (lines) return;
    const bool turned = options.top_k > 0 && a.axes() == 2 && b.axes() == 1;
    const matmill::Source left = turned ? b.transposed() : a;
    const matmill::Source right = turned ? a.transposed() : b;
    print(lines.emplace(*left.handle()->source, *right.handle()->source).header());
  };
  matmill::Report report = run(matmill::entry_sink([&](const matmill::Entries& some) {
    begin();
    print(lines->text({some.values.cols, some.rows.data(), some.cols.data(), some.values.data,
                       static_cast<Type>(some.values.type)}));
  }));
  begin();
  return report;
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
