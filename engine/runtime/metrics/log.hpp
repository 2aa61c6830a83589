#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <weir/options.hpp>

namespace weir {

/// Passes messages to the user's callback, one at a time and in the order of writing. Any thread may call it.
///
/// A writer that finds the callback in use leaves its message to the thread that is using it, and does not wait.
class Log {
 public:
  Log(std::function<void(LogLevel, std::string_view)> callback, LogLevel lowest)
      : callback_(std::move(callback)), lowest_(lowest) {}
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  /// Check this before making a message: without a listener, nothing may allocate for one.
  [[nodiscard]] bool is_on(LogLevel level = LogLevel::warning) const noexcept { return callback_ && level >= lowest_; }

  /// Throws what the callback throws.
  void write(LogLevel level, std::string_view message) {
    post(level, message);
    deliver();
  }
  /// The two halves of `write`, for a thread that others are waiting for: it posts now and delivers later.
  void post(LogLevel level, std::string_view message);
  void deliver() {
    if (newest_.load() != nullptr) drain();
  }
  /// At the end of a run: waits until the callback has had all messages so far.
  void flush();

 private:
  struct Entry {
    LogLevel level;
    std::string message;
    Entry* next;
  };

  void drain();

  std::function<void(LogLevel, std::string_view)> callback_;
  LogLevel lowest_;
  /// The messages that no thread has taken yet, as a stack.
  std::atomic<Entry*> newest_{nullptr};
  std::atomic<bool> is_draining_{false};
};

}  // namespace weir
