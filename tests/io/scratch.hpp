// A temporary directory for each test, and small helpers over files.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <numeric>
#include <set>
#include <vector>

#include "core/error.hpp"
#include "io/sink.hpp"
#include "stream/scratch.hpp"

namespace mm::test {

class Scratch : public testing::Test {
 protected:
  [[nodiscard]] std::string path(const std::string& name) const { return directory_ / name; }

  std::string store(const std::string& name, const std::string& bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

  [[nodiscard]] std::set<std::string> names() const {
    std::set<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(directory_.path)) {
      found.insert(entry.path().filename());
    }
    return found;
  }

 private:
  ScratchDirectory directory_;
};

// 0, 1, 2 and so on.
template <class T>
std::vector<T> counting(std::int64_t count) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), T{0});
  return values;
}

// Every entry, by rows.
inline std::vector<double> entries(const Source& source) {
  const SourceInfo& info = source.info();
  std::vector<double> values(info.rows * info.cols);
  source.read(View::row_major(values.data(), Type::f64, info.rows, info.cols, info.cols), 0, 0);
  return values;
}

template <class Action>
testing::AssertionResult refused(const Action& action, std::string_view part) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "'" << error.what() << "' lacks '" << part << "'";
  }
  return testing::AssertionFailure() << "nothing was thrown; expected '" << part << "'";
}

}  // namespace mm::test
