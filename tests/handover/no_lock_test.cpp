#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <thread>
#include <weir/connectors.hpp>

#include "api/assemble.hpp"
#include "api/fixtures.hpp"
#include "connectors/kafka/partition_progress.hpp"
#include "handover/fake_cluster.hpp"

namespace weir::test {

TEST_CASE("a worker starts a partition, and has a paused one go on, without the client's locks", "[threads]") {
  // More than a partition's buffer holds.
  constexpr int messages = 600;
  const std::string padding(20'000, 'x');
  const FakeCluster::Place place{"events", 0};
  FakeCluster cluster(FakeCluster::Commits::always_taken);
  Results results;
  PipelineSpec spec = totals(results.callback());
  spec.sources[0].kafka = KafkaSpec{"unused", "events"};
  spec.time.lag = 0ms;
  spec.engine.shards = 1;
  const auto runtime = assemble(Pipeline(spec), {.connectors = {kafka_connector()}}, Threads::manual);
  // This thread is the worker. Returns how many locks it took.
  const auto work_until = [&](auto condition) {
    for (EventQueue::locks_taken = 0; !condition(); runtime->rethrow()) {
      if (!runtime->step(0, 1000)) std::this_thread::yield();
    }
    return EventQueue::locks_taken;
  };

  CHECK(work_until([&] { return cluster.is_fetched(place); }) == 0);
  for (int n = 0; n < messages; ++n)
    cluster.send(place, fmt::format(R"({{"key":"k","n":{0},"t":{0},"padding":"{1}"}})", n, padding));
  while (cluster.is_fetched(place)) std::this_thread::yield();
  for (std::int32_t partition = 0; partition < FakeCluster::partitions; ++partition)
    cluster.send({"events", partition}, R"({"key":"k","n":0,"t":10000})");
  CHECK(work_until([&] { return runtime->stats().windows_closed == 1; }) == 0);
  CHECK(results.take() == Lines{"0,10000,600,179700"});
}

TEST_CASE("a partition's progress is read as of one moment while a worker changes it", "[threads]") {
  constexpr std::int64_t last = 20'000;
  kafka::TopicProgress topic(1);
  topic.set(0, {0, 0, last, 0});
  std::jthread worker([&] {
    for (std::int64_t offset = 1; offset <= last; ++offset) topic.set(0, {offset, offset, last, offset});
  });
  int torn = 0;
  for (kafka::PartitionProgress seen; seen.settled_to != last;) {
    seen = topic.of(0);
    torn += seen.rows_end == seen.settled_to && seen.newest == seen.settled_to ? 0 : 1;
  }
  worker.join();
  CHECK(torn == 0);
  CHECK_FALSE(topic.has_backlog());
}

}  // namespace weir::test
