#include "runtime/metrics/log.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <exception>
#include <memory>

namespace weir {

Log::~Log() {
  stop();
  for (Entry* entry = newest_; entry != nullptr;) delete std::exchange(entry, entry->next);
}

void Log::start(std::function<void()> on_error) {
  if (!callback_) return;
  on_error_ = std::move(on_error);
  thread_ = std::jthread([this](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "weir-log");
    while (!stop.stop_requested()) {
      has_news_.wait(false);
      has_news_ = false;
      drain();
    }
  });
  has_thread_ = true;
  wake();
}

void Log::wake() noexcept {
  if (has_thread_ && !has_news_.exchange(true)) has_news_.notify_one();
}

void Log::stop() {
  if (!has_thread_) return;
  flush();
  thread_.request_stop();
  wake();
  thread_.join();
  has_thread_ = false;
}

void Log::post(LogLevel level, std::string_view message) {
  if (!is_on(level)) return;
  if (has_thread_ && posted_ - delivered_ >= capacity) return void(++dropped_);
  tell_of_drops();
  push(level, std::string(message));
}

void Log::push(LogLevel level, std::string message) {
  auto* entry = new Entry{level, std::move(message), newest_.load()};
  ++posted_;
  while (!newest_.compare_exchange_weak(entry->next, entry)) {
  }
  wake();
}

void Log::tell_of_drops() {
  if (const std::int64_t count = dropped_.exchange(0); count > 0)
    push(LogLevel::warning, fmt::format("The log was read too slowly. Messages left out here: {}.", count));
}

/// A writer posts and then tries the flag. The drainer clears the flag and then looks for posts. So one of the two
/// always sees the message.
void Log::drain() {
  std::exception_ptr error;
  while (newest_.load() != nullptr && !is_draining_.exchange(true)) {
    Entry* oldest = nullptr;
    for (Entry* entry = newest_.exchange(nullptr); entry != nullptr;) {
      Entry* older = std::exchange(entry->next, oldest);
      oldest = std::exchange(entry, older);
    }
    while (oldest != nullptr) {
      const std::unique_ptr<Entry> entry(std::exchange(oldest, oldest->next));
      try {
        callback_(entry->level, entry->message);
      } catch (...) {
        if (has_thread_) on_error_();
        if (!has_thread_ && !error) error = std::current_exception();
      }
      ++delivered_;
      delivered_.notify_all();
    }
    is_draining_ = false;
    is_draining_.notify_all();
  }
  if (error) std::rethrow_exception(error);
}

void Log::catch_up(std::int64_t left) const noexcept {
  const std::int64_t due = posted_ - left;
  for (std::int64_t seen = delivered_; has_thread_ && seen < due && !is_own_thread(); seen = delivered_)
    delivered_.wait(seen);
}

void Log::flush() {
  tell_of_drops();
  while (newest_.load() != nullptr || is_draining_) {
    is_draining_.wait(true);
    drain();
  }
}

}  // namespace weir
