#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <thread>

#include "connectors/common/retry.hpp"
#include "state/counter.hpp"

namespace weir {

/// Serves numbered requests in order, on a thread of its own, and tries each again during an outage. Its owner keeps
/// their content, which belongs to that thread from `submit` until `has_ended`. One thread at a time calls it, and
/// takes no lock for that.
class RequestThread {
 public:
  /// Counts from 0, and wraps around.
  using Number = std::uint32_t;

  /// `serve` may throw `Outage`. `disconnect` is called after each.
  RequestThread(Retry retry, const EngineContext& context, std::function<void(Number)> serve,
                std::function<void()> disconnect);
  RequestThread(const RequestThread&) = delete;
  RequestThread& operator=(const RequestThread&) = delete;
  /// Waits for the attempt that is under way, and drops the other requests.
  ~RequestThread();

  /// While no request is out: makes attempts on the caller's thread until one succeeds.
  void run_here(const std::function<void()>& attempt);

  [[nodiscard]] Number next() const noexcept { return submitted_.load(std::memory_order_relaxed); }
  void submit() noexcept;
  /// Whether the oldest request that the owner still waits for has been served or given up on.
  [[nodiscard]] bool has_ended(Number request) const noexcept { return served_ != request || has_failed_; }
  /// Once it has ended: throws what it was given up for, if it was.
  void check(Number request) const;

  /// Any thread.
  [[nodiscard]] std::uint64_t failures() const noexcept { return failures_.get(); }

 private:
  void run() noexcept;

  Retry retry_;
  const EngineContext& context_;
  std::function<void(Number)> serve_;
  std::function<void()> disconnect_;
  std::atomic<Number> submitted_{0};
  std::atomic<Number> served_{0};
  std::atomic<bool> is_closing_{false};
  std::atomic<bool> has_failed_{false};
  std::exception_ptr error_;
  Counter failures_;
  std::thread thread_;
};

}  // namespace weir
