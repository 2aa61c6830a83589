#pragma once

#include <functional>
#include <string>
#include <weir/error.hpp>

#include "planned.hpp"
#include "support/catch.hpp"

namespace weir::test {

/// Checks that the action is refused as a mistake in the pipeline, and returns the message.
inline std::string check_refusal(const std::function<void()>& action, const Settings& mentions) {
  try {
    action();
    FAIL_CHECK("it was accepted");
  } catch (const Error& error) {
    const std::string message = error.what();
    CAPTURE(message);
    CHECK(error.kind() == ErrorKind::pipeline);
    for (const std::string& mention : mentions) {
      CAPTURE(mention);
      CHECK(message.find(mention) != std::string::npos);
    }
    return error.what();
  }
  return {};
}

}  // namespace weir::test
