#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <weir/error.hpp>

#include "runtime/memory_report.hpp"
#include "runtime/stages.hpp"
#include "value/limits.hpp"

// Opens an engine's inputs, and reads its tables before the streams start.

namespace weir {
namespace {

/// A live pipe has no end to read a table to. The streams start once it has been waited for this long in all: a bulk
/// load leaves little to wait for, and a trickle of updates little else.
constexpr std::chrono::milliseconds table_wait{500};
/// A writer that sends this much at once is still loading, however slowly.
constexpr std::size_t bulk_bytes = 4000;

/// Whether the streams may start before a table's input has ended. Unless the pipeline says so, a job over files alone
/// waits for all of a pipe, however slow its writer: that answer does not depend on the clock.
bool may_stay_open(const Plan& plan, const Feeds& feeds, std::size_t table) {
  const TableSpec& spec = plan.spec.tables[table];
  const auto reads_it = [&](const LookupTally& tally) { return plan.nodes[tally.lookup].index == table; };
  if (std::ranges::any_of(plan.lookups, reads_it)) return false;
  const auto waits_for_it = [&](const JoinSpec& join) { return join.with == spec.name && join.wait; };
  const auto is_file_stream = [](const std::unique_ptr<Feed>& feed) { return !feed->is_table && !feed->is_live; };
  return spec.live.value_or(spec.kafka || std::ranges::any_of(plan.spec.joins, waits_for_it) ||
                            std::ranges::count_if(feeds.all(), is_file_stream) < std::ssize(plan.streams));
}

bool any_stream(const Plan& plan, Origin origin) noexcept {
  return std::ranges::any_of(plan.streams, [&](const StreamPlan& stream) { return stream.input.origin == origin; });
}

Topics open_topics(const Stages& stages) {
  const Plan& plan = stages.plan;
  if (any_stream(plan, Origin::kafka) && any_stream(plan, Origin::pushed)) {
    throw Error(ErrorKind::pipeline,
                "A pipeline cannot both read a source from Kafka and have one pushed: pushed rows could not be "
                "replayed after a rebalance. Send them to a topic, or push both.");
  }
  const auto is_topic = [](const TablePlan& table) { return table.input.origin == Origin::kafka; };
  if (!any_stream(plan, Origin::kafka) && std::ranges::none_of(plan.tables, is_topic)) return {};
  Topics topics = driver_for(stages.options.connectors, "kafka").open_topics(plan, stages.surroundings);
  std::size_t partitions = 0;
  for (const auto* inputs : {&topics.streams, &topics.tables}) {
    for (const auto& topic : *inputs) partitions += topic.size();
  }
  if (partitions <= limits::partitions) return topics;
  topics.streams.clear();
  topics.tables.clear();
  throw Error(ErrorKind::pipeline, fmt::format("The pipeline's topics have {} partitions, and the limit is {}. Read "
                                               "fewer topics, or ones with fewer partitions.",
                                               partitions, limits::partitions));
}

}  // namespace

void Stages::open_inputs(const Openers& openers) {
  Topics topics = open_topics(*this);
  membership = std::move(topics.membership);
  for (std::size_t table = 0; table < plan.tables.size(); ++table) {
    open_feeds(plan.tables[table].input, true, table, topics, openers);
  }
  for (std::size_t stream = 0; stream < plan.streams.size(); ++stream) {
    const std::optional<DedupSpec>& dedup = plan.spec.sources[plan.streams[stream].source].dedup;
    std::unique_ptr<DedupStore>& store = dedup_stores.emplace_back();
    if (dedup && !dedup->url.empty() && !options.read_only) {
      store = driver_for(options.connectors, dedup->url).open_dedup(plan, stream, surroundings);
    }
    open_feeds(plan.streams[stream].input, false, stream, topics, openers);
  }
}

void Stages::open_feeds(const InputPlan& input, bool is_table, std::size_t index, Topics& topics,
                        const Openers& openers) {
  const auto add = [&](std::unique_ptr<Reader> reader, Partition* partition, std::size_t number) {
    auto feed = std::make_unique<Feed>();
    feed->input = &input;
    feed->is_table = is_table;
    feed->index = index;
    feed->partition = number;
    feed->place = reader->place();
    feed->is_live = reader->is_live();
    feed->reader = std::move(reader);
    feed->topic_partition = partition;
    if (!is_table) feed->dedup_store = dedup_stores[index].get();
    intake.add_feed(std::move(feed));
  };
  if (input.origin == Origin::pushed && is_table) intake.keep_table_open(index);
  if (input.origin == Origin::file) {
    BlockChecksums* checksums = checkpoint_store ? checkpoint_store->checksums_of(input.name) : nullptr;
    add(openers.reader(input, {options.chunk_bytes, surroundings.log, checksums}), nullptr, 0);
  }
  if (input.origin != Origin::kafka) return;
  std::size_t number = 0;
  for (std::unique_ptr<Partition>& partition : (is_table ? topics.tables : topics.streams)[index]) {
    Partition* reader = partition.get();
    add(std::move(partition), reader, number++);
  }
}

void Stages::load_tables() {
  const auto feeds = intake.feeds().all();
  for (std::size_t number = 0; number < feeds.size() && feeds[number]->is_table; ++number) {
    load_table(*feeds[number], number);
  }
  for (std::size_t table = 0; table < plan.tables.size(); ++table) {
    const std::optional<LookupSpec>& lookup = plan.spec.tables[table].lookup;
    if (!lookup) continue;
    has_outside_news = true;
    const Driver& driver = driver_for(options.connectors, lookup->url);
    try {
      intake.open_lookup(table, driver.open_lookup(plan, table, surroundings), options.clock());
    } catch (const MemoryLimitReached&) {
      throw table_memory_error(plan.tables[table].input, *plan.spec.engine.memory_limit,
                               intake.tables()[table].keys().size());
    }
  }
}

void Stages::load_table(Feed& feed, std::size_t feed_number) {
  Chunk& chunk = chunks.front();
  Duration waited{};
  while (!feed.end_claimed.get()) {
    if (options.is_stopping && options.is_stopping()) return requests.stop.store(true);
    // Asked first, and also between chunks: a busy topic always has another.
    const bool is_caught_up = feed.reader->is_caught_up();
    if (feed.topic_partition != nullptr && is_caught_up && is_loaded(feed, waited)) return;
    parkers.front().prepare();
    if (chunk.claim_from(feed, feed_number) == Claim::nothing_yet) {
      const Duration before = steady_now();
      parkers.front().park_on(feed.reader->descriptor(), table_wait / 10);
      waited += steady_now() - before;
      if (feed.topic_partition == nullptr && is_loaded(feed, waited)) return;
      continue;
    }
    parkers.front().cancel();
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
  feed.ended = true;
}

/// Of a feed that has no more rows for now. If the streams can start, it leaves the feed open or ends it.
bool Stages::is_loaded(Feed& feed, Duration waited) {
  const bool stays_open = may_stay_open(plan, intake.feeds(), feed.index);
  if (feed.topic_partition == nullptr) {
    if (!stays_open || waited < table_wait) return false;
    log.write(LogLevel::info, fmt::format("{} is still open, so the streams start and \"{}\" keeps updating. "
                                          "Set live = false on it to wait for its end.",
                                          feed.place, feed.input->name));
  }
  if (stays_open) intake.keep_table_open(feed.index);
  feed.ended = !stays_open;
  feed.end_claimed.set(!stays_open);
  return true;
}

}  // namespace weir
