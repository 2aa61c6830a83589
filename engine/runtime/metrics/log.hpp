#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <weir/options.hpp>

namespace weir {

/// Passes messages to the user's callback, one at a time and in the order of writing. Any thread may call it.
///
/// Between `start` and `stop`, a writer only queues its message for the log's own thread. At other times it makes the
/// call itself, or leaves its message to the thread that is making one.
class Log {
 public:
  /// While this many messages wait for the log's thread, further ones are only counted.
  static constexpr std::int64_t capacity = 10'000;

  Log(std::function<void(LogLevel, std::string_view)> callback, LogLevel lowest)
      : callback_(std::move(callback)), lowest_(lowest) {}
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  /// `on_error` is called inside the catch block of whatever the callback throws.
  void start(std::function<void()> on_error);
  void stop();
  [[nodiscard]] bool is_own_thread() const noexcept { return thread_.get_id() == std::this_thread::get_id(); }

  /// Check this before making a message: without a listener, nothing may allocate for one.
  [[nodiscard]] bool is_on(LogLevel level = LogLevel::warning) const noexcept { return callback_ && level >= lowest_; }

  /// Without a thread, it throws what the callback throws.
  void write(LogLevel level, std::string_view message) {
    post(level, message);
    deliver();
  }
  /// The two halves of `write`, for a thread that others are waiting for: it posts now and delivers later.
  void post(LogLevel level, std::string_view message);
  void deliver() {
    if (newest_.load() != nullptr && !has_thread_) drain();
  }
  /// Waits until the log's thread, if there is one, has at most `left` of the messages so far still to deliver.
  void catch_up(std::int64_t left = 0) const noexcept;
  /// At the end of a run: waits until the callback has had all messages so far.
  void flush();

 private:
  struct Entry {
    LogLevel level;
    std::string message;
    Entry* next;
  };

  void wake() noexcept;
  void push(LogLevel level, std::string message);
  void tell_of_drops();
  void drain();

  std::function<void(LogLevel, std::string_view)> callback_;
  LogLevel lowest_;
  /// The messages that no thread has taken yet, as a stack.
  std::atomic<Entry*> newest_{nullptr};
  std::atomic<bool> is_draining_{false};
  std::atomic<std::int64_t> posted_{0};
  std::atomic<std::int64_t> delivered_{0};
  std::atomic<std::int64_t> dropped_{0};
  std::function<void()> on_error_;
  std::atomic<bool> has_thread_{false};
  std::atomic<bool> has_news_{false};
  std::jthread thread_;
};

}  // namespace weir
