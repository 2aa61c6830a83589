#include "connectors/kafka/stall_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

namespace weir::kafka {
namespace {

constexpr std::chrono::seconds between_looks{2};
constexpr std::chrono::minutes between_warnings{1};

}  // namespace

StallWatch::StallWatch(const Plan& plan, std::span<const std::shared_ptr<Topic>> topics, Failure& failure)
    : topics_(topics) {
  if (!plan.event_time || !(plan.window || plan.within || (plan.dataflow && plan.judges_lateness)) ||
      plan.spec.time.idle)
    return;
  if (plan.window && !plan.window->slide.counts_rows) harmless_lead_ = plan.window->slide.size - 1;
  thread_ = std::jthread([this, &failure](const std::stop_token& stop) { failure.guard([&] { run(stop); }); });
}

void StallWatch::run(const std::stop_token& stop) const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any alarm;
  std::optional<Stall> before;
  std::optional<Stall> told;
  Clock::time_point silent_until;
  while (!alarm.wait_for(lock, stop, between_looks, [&] { return stop.stop_requested(); })) {
    const std::optional<Stall> stall = find_stall();
    if (std::exchange(before, stall) != stall || !stall || stall == told || Clock::now() < silent_until) continue;
    told = stall;
    silent_until = Clock::now() + between_warnings;
    stall->topic->client.log(LogLevel::warning,
                             fmt::format("partition {} is quiet, and the windows wait for its next row. To go on "
                                         "without it, set [time] idle (--set time.idle=10s).",
                                         stall->partition));
  }
}

std::optional<StallWatch::Stall> StallWatch::find_stall() const {
  std::optional<Stall> slowest;
  std::int64_t lowest = end_of_time;
  std::int64_t highest = start_of_time;
  bool has_waiting_rows = false;
  for (const auto& topic : topics_) {
    // Nothing is known of a file or a pipe but that it may be ahead.
    has_waiting_rows = has_waiting_rows || !topic;
    for (std::size_t partition = 0; topic && partition < topic->partitions(); ++partition) {
      const PartitionProgress progress = topic->progress.of(partition);
      if (progress.settled_to < 0) continue;
      highest = std::max(highest, progress.newest);
      // One that is paused does not show how far ahead it is.
      has_waiting_rows = has_waiting_rows || topic->fetcher.has_chunks(partition);
      if (topic->until_end || progress.newest >= lowest) continue;
      lowest = progress.newest;
      slowest = {topic.get(), partition, progress.rows_end};
    }
  }
  if (!slowest || !slowest->topic->fetcher.is_caught_up(slowest->partition)) return std::nullopt;
  return has_waiting_rows || highest > lowest + harmless_lead_ ? slowest : std::nullopt;
}

}  // namespace weir::kafka
