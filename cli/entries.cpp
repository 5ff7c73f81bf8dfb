#include "cli/entries.hpp"

#include <cstdio>
#include <optional>
#include <system_error>

#include "core/element.hpp"
#include "core/error.hpp"
#include "io/entries.hpp"

namespace mm::cli {
namespace {

void print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size()) return;
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

std::vector<std::string> labels_of(const matmill::Source& source, int axis) {
  std::vector<std::string> found;
  const auto keep = [](const char* label, std::size_t bytes, void* user) {
    static_cast<std::vector<std::string>*>(user)->emplace_back(label, bytes);
  };
  const matmill_status status = matmill_source_labels(source.handle(), axis, keep, &found);
  if (status != MATMILL_OK) fail(status, "{}", matmill_last_error());
  return found;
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
    print(lines.emplace(labels_of(left, 0), labels_of(right, 1)).header());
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
