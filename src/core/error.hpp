// The one exception that the library throws inside. The C entry points turn it into a status.
#pragma once

#include <matmill/c/base.h>

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace mm {

class Error : public std::runtime_error {
 public:
  Error(matmill_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] matmill_status status() const noexcept { return status_; }

 private:
  matmill_status status_;
};

// A message is one lower-case sentence with no full stop. It names the argument and its value.
template <class... Args>
[[noreturn, gnu::cold]] void fail(matmill_status status, fmt::format_string<Args...> format,
                                  Args&&... args) {
  throw Error(status, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace mm
