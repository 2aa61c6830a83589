#pragma once

#include <functional>
#include <mutex>
#include <string_view>
#include <utility>
#include <weir/options.hpp>

namespace weir {

/// Passes notes to the user's callback, one at a time. Any thread may call it.
class Log {
 public:
  Log(std::function<void(LogLevel, std::string_view)> callback, LogLevel lowest)
      : callback_(std::move(callback)), lowest_(lowest) {}

  /// Check this before making a message: without a listener, nothing may allocate for one.
  [[nodiscard]] bool is_on(LogLevel level = LogLevel::warning) const noexcept { return callback_ && level >= lowest_; }
  void write(LogLevel level, std::string_view message) {
    if (!is_on(level)) return;
    const std::scoped_lock lock(mutex_);
    callback_(level, message);
  }

 private:
  std::function<void(LogLevel, std::string_view)> callback_;
  LogLevel lowest_;
  std::mutex mutex_;
};

}  // namespace weir
