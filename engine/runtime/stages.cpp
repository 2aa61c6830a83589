#include "runtime/stages.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <chrono>

#include "runtime/memory_report.hpp"
#include "runtime/parker.hpp"

namespace weir {
namespace {

/// A live pipe has no end to read a table to. The streams start once it has been waited for this long in all: a bulk
/// load leaves little to wait for, and a trickle of updates little else.
constexpr std::chrono::milliseconds table_wait{500};
/// A writer that sends this much at once is still loading, however slowly.
constexpr std::size_t bulk_bytes = 4000;

Options completed(Options options) {
  if (!options.clock) options.clock = [] { return TimePoint(std::chrono::system_clock::now()); };
  options.push_budget = std::max<std::size_t>(options.push_budget, 1);
  return options;
}

/// Whether the streams may start before a table's pipe has ended. Unless the pipeline says so, a job over files alone
/// waits for all of it, however slow its writer: that answer does not depend on the clock.
bool may_stay_open(const Plan& plan, const Feeds& feeds, std::size_t table) {
  const TableSpec& spec = plan.spec.tables[table];
  const auto reads_it = [&](const LookupTally& tally) { return plan.nodes[tally.lookup].index == table; };
  if (std::ranges::any_of(plan.lookups, reads_it)) return false;
  const auto waits_for_it = [&](const JoinSpec& join) { return join.with == spec.name && join.wait; };
  const auto is_file_stream = [](const std::unique_ptr<Feed>& feed) { return !feed->is_table && !feed->is_live; };
  return spec.live.value_or(std::ranges::any_of(plan.spec.joins, waits_for_it) ||
                            std::ranges::count_if(feeds.all(), is_file_stream) < std::ssize(plan.streams));
}

}  // namespace

Stages::Stages(Pipeline its_pipeline, Options its_options, std::size_t shard_count, const Openers& openers)
    : pipeline(std::move(its_pipeline)),
      plan(plan_of(pipeline)),
      options(completed(std::move(its_options))),
      timeline(plan),
      log(options.log),
      ledger(plan.spec.engine.memory_limit, options.reserve_bytes,
             options.mode == Mode::sharded && options.wait == Wait::park),
      intake(plan, timeline, ledger, log, options.clock()),
      dispatcher(intake, requests, options) {
  for (std::size_t table = 0; table < plan.tables.size(); ++table) open(plan.tables[table].input, true, table, openers);
  for (std::size_t stream = 0; stream < plan.streams.size(); ++stream)
    open(plan.streams[stream].input, false, stream, openers);
  for (std::size_t shard = 0; shard < shard_count; ++shard) {
    chunks.emplace_back(plan, intake.feeds());
    desks.emplace_back(plan, intake.tables(), shard, shard_count);
  }
  const auto feeds = intake.feeds().all();
  for (std::size_t number = 0; number < feeds.size() && feeds[number]->is_table; ++number)
    load_table(*feeds[number], number);

  merger.emplace(plan, timeline, intake.tables(), ledger, openers.sinks(plan), shard_count);
  for (std::size_t shard = 0; shard < shard_count; ++shard) {
    shards.emplace_back(plan, timeline, intake.tables(), ledger, merger->encoders());
  }
}

void Stages::open(const InputPlan& input, bool is_table, std::size_t index, const Openers& openers) {
  if (input.file.path.empty()) {
    if (is_table) intake.keep_table_open(index);
    return;
  }
  auto feed = std::make_unique<Feed>();
  feed->input = &input;
  feed->is_table = is_table;
  feed->index = index;
  const auto write_log = [this](LogLevel level, std::string_view message) { log.write(level, message); };
  feed->reader = openers.reader(input, {std::max<std::size_t>(options.chunk_bytes, 1), write_log});
  feed->place = feed->reader->place();
  feed->is_live = feed->reader->is_live();
  intake.feeds().add(std::move(feed));
}

void Stages::load_table(Feed& feed, std::size_t feed_number) {
  const bool is_live = may_stay_open(plan, intake.feeds(), feed.index);
  Chunk& chunk = chunks.front();
  Duration waited{};
  while (!feed.end_claimed.get()) {
    if (options.is_stopping && options.is_stopping()) return requests.stop.store(true);
    if (chunk.claim_from(feed, feed_number) == Claim::nothing_yet) {
      pollfd wanted{feed.reader->descriptor().value_or(-1), POLLIN, 0};
      const auto before = std::chrono::steady_clock::now();
      wait_on({&wanted, 1}, table_wait / 10);
      waited += std::chrono::steady_clock::now() - before;
      if (!is_live || waited < table_wait) continue;
      log.write(LogLevel::info, fmt::format("{} is still open, so the streams start and \"{}\" keeps updating. "
                                            "Set live = false on it to wait for its end.",
                                            feed.place, feed.input->name));
      return intake.keep_table_open(feed.index);
    }
    chunk.decode();
    chunk.settle();
    if (chunk.arrival.error) std::rethrow_exception(chunk.arrival.error);
    if (chunk.arrival.batch != nullptr && chunk.arrival.batch->input_bytes >= bulk_bytes) waited = {};
    try {
      if (chunk.arrival.batch != nullptr) intake.load_table_rows(chunk.arrival, desks.front());
    } catch (const MemoryLimitReached&) {
      throw table_memory_error(*feed.input, *plan.spec.engine.memory_limit, intake.table_rows(feed.index));
    }
  }
}

}  // namespace weir
