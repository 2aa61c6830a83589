#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>
#include <weir/value.hpp>

#include "gen/random.hpp"
#include "gen/workload.hpp"

// What the workloads share: when events happen, the order in which they arrive, and how keys are spelled.

namespace weir::gen {

/// When event `number` happens, in milliseconds from the start. The middle tenth of every 20 s is a burst.
[[nodiscard]] inline std::int64_t event_ms(const Settings& settings, std::int64_t number) noexcept {
  constexpr std::int64_t period_ms = 20'000;
  constexpr std::int64_t burst_ms = 2'000;
  constexpr std::int64_t calm_ms = (period_ms - burst_ms) / 2;
  const std::int64_t period_events = settings.rate * (period_ms / 1000);
  // Events lie evenly on a line along which the burst is stretched by its factor.
  const std::int64_t stretched_ms = burst_ms * settings.burst;
  const std::int64_t place = number % period_events * ((2 * calm_ms) + stretched_ms) / period_events;
  const std::int64_t in_burst = std::clamp<std::int64_t>(place - calm_ms, 0, stretched_ms);
  return (number / period_events * period_ms) + (place - in_burst) + (in_burst / settings.burst);
}

/// Calls `visit(number, ms)` for each event of the run, in order of time.
template <typename Visit>
void for_each_event(const Settings& settings, Visit visit) {
  for (std::int64_t number = 0;; ++number) {
    const std::int64_t ms = event_ms(settings, number);
    if (ms >= settings.seconds * 1000) return;
    visit(number, ms);
  }
}

/// Delays each event by up to the disorder, and calls `deliver(number, timestamp)` in the order of arrival.
template <typename Deliver>
class Arrivals {
 public:
  Arrivals(const Settings& settings, std::uint64_t purpose, Deliver deliver)
      : delays_(settings.seed, purpose, ~std::uint64_t{0}), disorder_ms_(settings.disorder_ms), deliver_(deliver) {}

  void add(std::int64_t number, std::int64_t ms) {
    const auto slot = static_cast<std::size_t>(ms + delays_.below(disorder_ms_ + 1) - now_ms_);
    if (slot >= waiting_.size()) waiting_.resize(slot + 1);
    waiting_[slot].push_back({number, ms});
  }

  /// No event added from now on happens before `ms`.
  void advance(std::int64_t ms) {
    while (now_ms_ < ms && !waiting_.empty()) deliver_next();
    now_ms_ = ms;
  }

  void finish() {
    while (!waiting_.empty()) deliver_next();
  }

 private:
  struct Event {
    std::int64_t number;
    std::int64_t ms;
  };

  void deliver_next() {
    for (const Event& event : waiting_.front()) deliver_(event.number, Timestamp{start_ms + event.ms});
    waiting_.pop_front();
    ++now_ms_;
  }

  Random delays_;
  std::int64_t disorder_ms_;
  Deliver deliver_;
  /// One slot for each millisecond of arrival, from `now_ms_` on.
  std::deque<std::vector<Event>> waiting_;
  std::int64_t now_ms_ = 0;
};

/// Calls `deliver(number, timestamp)` for the events whose numbers `belongs` accepts, in the order of arrival.
template <typename Belongs, typename Deliver>
void deliver_events(const Settings& settings, std::uint64_t purpose, Belongs belongs, Deliver deliver) {
  Arrivals arrivals(settings, purpose, deliver);
  for_each_event(settings, [&](std::int64_t number, std::int64_t ms) {
    if (!belongs(number)) return;
    arrivals.advance(ms);
    arrivals.add(number, ms);
  });
  arrivals.finish();
}

inline constexpr auto every_event = [](std::int64_t /*number*/) { return true; };

/// A short text that lives until the end of the statement that writes its row.
class Label {
 public:
  /// Such as `U48351`. The prefix has at most 16 characters.
  Label(std::string_view prefix, std::int64_t number) noexcept {
    char* digits = std::ranges::copy(prefix, text_.data()).out;
    size_ = static_cast<std::size_t>(std::to_chars(digits, text_.data() + text_.size(), number).ptr - text_.data());
  }

  /// 36 characters in the form of a UUID.
  explicit Label(Random random) noexcept : size_(text_.size()) {
    std::array<std::uint64_t, 2> halves{random.next(), random.next()};
    for (std::size_t i = 0; i < size_; ++i) {
      if (i == 8 || i == 13 || i == 18 || i == 23) {
        text_[i] = '-';
        continue;
      }
      std::uint64_t& bits = halves[i < 18 ? 0 : 1];
      text_[i] = "0123456789abcdef"[bits & 15U];
      bits >>= 4U;
    }
  }

  [[nodiscard]] std::string_view text() const noexcept { return {text_.data(), size_}; }

 private:
  std::array<char, 36> text_{};
  std::size_t size_;
};

}  // namespace weir::gen
