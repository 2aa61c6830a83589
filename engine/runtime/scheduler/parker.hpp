#pragma once

#include <poll.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>
#include <weir/file_handle.hpp>
#include <weir/value.hpp>

#include "runtime/sources/feed.hpp"
#include "state/counter.hpp"

namespace weir {

/// Lets one thread sleep until another wakes it or a pipe has rows.
/// The sleeper calls `prepare`, looks for work once more, and then calls `park` or `cancel`.
class alignas(cache_line) Parker {
 public:
  Parker();

  void prepare() noexcept {
    sleeping_.store(true, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
  void cancel() noexcept { sleeping_.store(false, std::memory_order_relaxed); }
  /// Also ends when a pipe of `feeds`, if given, has rows.
  void park(const Feeds* feeds, Duration timeout);
  /// Also ends when the descriptor turns readable.
  void park_on(std::optional<int> descriptor, Duration timeout);

  /// Any thread, after a sequentially consistent fence that follows its news.
  void wake() noexcept {
    if (sleeping_.load(std::memory_order_relaxed) && sleeping_.exchange(false, std::memory_order_relaxed)) signal();
  }

 private:
  void sleep(Duration timeout);
  void signal() const noexcept;

  std::atomic<bool> sleeping_{false};
  FileHandle event_;
  std::vector<pollfd> watched_;
};

/// Lets any number of threads sleep until another has news, which takes that one no lock.
/// A sleeper calls `prepare`, looks once more, and then calls `wait` unless it has found what it waits for.
class alignas(cache_line) EventCount {
 public:
  [[nodiscard]] std::uint32_t prepare() noexcept {
    const std::uint32_t ticket = state_.fetch_or(1) | 1U;
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return ticket;
  }
  /// It may return early.
  void wait(std::uint32_t ticket, Duration timeout) noexcept;

  /// Any thread, after a sequentially consistent fence that follows its news.
  void wake() noexcept {
    std::uint32_t seen = state_.load(std::memory_order_relaxed);
    if (seen % 2 != 0 && state_.compare_exchange_strong(seen, seen + 1)) signal();
  }

 private:
  void signal() noexcept;

  /// Odd while a thread may be asleep.
  std::atomic<std::uint32_t> state_{0};
};

/// Whether a pipe or a partition has not ended.
[[nodiscard]] bool has_pipes(const Feeds& feeds) noexcept;
/// At most a second: the clock may be set, or be one that a test moves by hand.
[[nodiscard]] Duration time_until(TimePoint due, const std::function<TimePoint()>& clock);

/// Tells the processor that this is a spin loop.
inline void relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace weir
