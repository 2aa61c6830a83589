#include "runtime/metrics/log.hpp"

#include <exception>
#include <memory>

namespace weir {

Log::~Log() {
  for (Entry* entry = newest_; entry != nullptr;) delete std::exchange(entry, entry->next);
}

void Log::post(LogLevel level, std::string_view message) {
  if (!is_on(level)) return;
  auto* entry = new Entry{level, std::string(message), newest_.load()};
  while (!newest_.compare_exchange_weak(entry->next, entry)) {
  }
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
        if (!error) error = std::current_exception();
      }
    }
    is_draining_ = false;
    is_draining_.notify_all();
  }
  if (error) std::rethrow_exception(error);
}

void Log::flush() {
  while (newest_.load() != nullptr || is_draining_) {
    is_draining_.wait(true);
    drain();
  }
}

}  // namespace weir
