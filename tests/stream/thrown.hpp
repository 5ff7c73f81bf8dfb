// Checks an error's status and message together, for the public Error and the internal one.
#pragma once

#include <gtest/gtest.h>
#include <matmill/matmill.hpp>

#include <string_view>

namespace mm {

class Error;

namespace test {

template <class Status, class Call>
testing::AssertionResult throws(Status status, std::string_view text, const Call& call) {
  using Thrown = std::conditional_t<std::is_same_v<Status, matmill::Status>, matmill::Error, Error>;
  try {
    call();
  } catch (const Thrown& error) {
    if (error.status() == status && std::string_view(error.what()).find(text) != text.npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "status " << static_cast<int>(error.status()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace test
}  // namespace mm
