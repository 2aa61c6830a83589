#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "cores.hpp"

namespace weir::bench {

/// Sends rows on a fixed schedule, and measures from when a row should have been sent. A stall therefore counts against
/// every row that it delays. Even rows are orders and odd rows are payments, which alone have a result.
class LatencyHarness {
 public:
  static constexpr std::int64_t rows_in_ms = 200;
  static constexpr std::int64_t timed_rows = 1200 * rows_in_ms;

  /// Calls `send(row)` for each row from 0 to `timed_rows - 1`.
  template <typename Send>
  void send_all(int core, Send send) {
    const Pinned pinned(core);
    start_ = Clock::now() + std::chrono::milliseconds(1);
    for (std::int64_t row = 0; row < timed_rows; ++row) {
      while (Clock::now() < due(row)) {
      }
      send(row);
    }
  }

  /// The result of a payment has come. One thread at a time may call it.
  void receive(std::int64_t row) { received_[static_cast<std::size_t>(row / 2)] = Clock::now(); }

  /// In nanoseconds, sorted. Call it once every result has come.
  [[nodiscard]] std::vector<std::int64_t> latencies() const {
    std::vector<std::int64_t> latencies;
    for (std::int64_t row = 1; row < timed_rows; row += 2) {
      latencies.push_back(std::chrono::nanoseconds(received_[static_cast<std::size_t>(row / 2)] - due(row)).count());
    }
    std::ranges::sort(latencies);
    if (latencies.front() < 0) throw std::runtime_error("A payment's match never came.");
    return latencies;
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] Clock::time_point due(std::int64_t row) const noexcept {
    return start_ + std::chrono::nanoseconds(row * (1'000'000 / rows_in_ms));
  }

  Clock::time_point start_;
  std::vector<Clock::time_point> received_{static_cast<std::size_t>(timed_rows / 2)};
};

}  // namespace weir::bench
