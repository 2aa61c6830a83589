#include "runtime/scheduler/parker.hpp"

#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <limits>
#include <system_error>
#include <weir/error.hpp>

#include "types/ticks.hpp"

namespace weir {
namespace {

bool is_open_pipe(const std::unique_ptr<Feed>& feed) noexcept {
  return feed->reader && feed->is_live && !feed->end_claimed.get();
}

}  // namespace

Parker::Parker() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!event_) {
    throw Error(ErrorKind::io, "A worker cannot be set up: " + std::generic_category().message(errno) +
                                   ". Use fewer shards, or raise the limit on open files.");
  }
  watched_.reserve(16);
}

void Parker::park(const Feeds* feeds, Duration timeout) {
  watched_.assign(1, {event_.get(), POLLIN, 0});
  for (const auto& feed : feeds != nullptr ? feeds->all() : std::span<const std::unique_ptr<Feed>>()) {
    const std::optional<int> descriptor = is_open_pipe(feed) && !feed->is_paused.get() && !feed->awaits_store()
                                              ? feed->reader->descriptor()
                                              : std::nullopt;
    if (descriptor) watched_.push_back({*descriptor, POLLIN, 0});
  }
  sleep(timeout);
}

void Parker::park_on(std::optional<int> descriptor, Duration timeout) {
  watched_.assign({{event_.get(), POLLIN, 0}, {descriptor.value_or(-1), POLLIN, 0}});
  sleep(timeout);
}

void Parker::sleep(Duration timeout) {
  const timespec limit = timespec_of(timeout);
  ppoll(watched_.data(), watched_.size(), &limit, nullptr);
  cancel();
  eventfd_t signals = 0;
  if (watched_.front().revents != 0) eventfd_read(event_.get(), &signals);
}

void Parker::signal() const noexcept { eventfd_write(event_.get(), 1); }

// `std::atomic::wait` has no timeout.
void EventCount::wait(std::uint32_t ticket, Duration timeout) noexcept {
  const timespec limit = timespec_of(timeout);
  syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, ticket, &limit);
}

void EventCount::signal() noexcept { syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, std::numeric_limits<int>::max()); }

bool has_pipes(const Feeds& feeds) noexcept { return std::ranges::any_of(feeds.all(), is_open_pipe); }

Duration time_until(TimePoint due, const std::function<TimePoint()>& clock) {
  constexpr Duration longest = std::chrono::seconds(1);
  if (due == TimePoint::max()) return longest;
  const TimePoint now = clock();
  return due <= now ? Duration() : std::min(due - now, longest);
}

}  // namespace weir
