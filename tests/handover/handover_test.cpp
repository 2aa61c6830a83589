#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <weir/connectors.hpp>

#include "api/fixtures.hpp"
#include "handover/fake_cluster.hpp"
#include "random/dice.hpp"

// Engines on worker threads share a consumer group through the real Kafka connector, and come and go while rows flow.

namespace weir::test {
namespace {

constexpr std::int64_t length_ms = 2000;
constexpr std::int64_t slide_ms = 1000;
constexpr std::int64_t lag_ms = 1000;
constexpr std::int64_t between_orders_ms = 50;

/// Sends orders and their payments, partitioned alike, and works out what their left join gives.
class Orders {
 public:
  Orders(FakeCluster& cluster, std::uint64_t seed) : cluster_(cluster), dice_(seed) {}

  void send(std::int64_t seconds) {
    for (const std::int64_t end = now_ + (seconds * 1000); now_ < end; now_ += between_orders_ms) {
      const std::int64_t n = now_ / between_orders_ms;
      const auto partition = static_cast<std::int32_t>(n % FakeCluster::partitions);
      const std::int64_t ordered = now_ - dice_.between(0, lag_ms);
      const std::int64_t paid = now_ - dice_.between(0, lag_ms);
      // Every partition of the payments keeps moving.
      const bool is_paid = n % 5 != 0;
      cluster_.send({"a", partition}, row(n, ordered));
      if (is_paid) cluster_.send({"b", partition}, row(n, paid));
      for (std::int64_t start = ordered / slide_ms * slide_ms; start + length_ms > ordered; start -= slide_ms) {
        const bool matches = is_paid && paid >= start && paid < start + length_ms;
        expected_.push_back(fmt::format("{},{},{}", start, n, matches ? std::to_string(n) : ""));
        expected_.push_back(fmt::format("{},{},k{},{}", start, start + length_ms, n, matches ? 1 : 0));
      }
    }
  }

  /// These rows close all earlier windows, and their own stay open.
  void send_last() {
    for (std::int32_t partition = 0; partition < FakeCluster::partitions; ++partition) {
      for (const char* topic : {"a", "b"}) cluster_.send({topic, partition}, row(-1 - partition, now_ + 60'000));
    }
  }

  [[nodiscard]] std::int64_t now() const { return now_; }
  [[nodiscard]] Lines expected() const { return sorted(expected_); }

 private:
  static std::string row(std::int64_t n, std::int64_t time) {
    return fmt::format(R"({{"key":"k{0}","n":{0},"t":{1}}})", n, time);
  }

  FakeCluster& cluster_;
  reference::Dice dice_;
  std::int64_t now_ = 10'000;
  Lines expected_;
};

/// The members of the group, and what all of them have written.
class Members {
 public:
  explicit Members(FakeCluster& cluster) : cluster_(cluster) {}

  void add(std::size_t shards) {
    const int id = next_id_++;
    const auto take = [this, id](const RowView& row) {
      const std::scoped_lock lock(mutex_);
      written_.push_back(line_of(row));
      newest_window_[id] = std::max<std::int64_t>(newest_window_[id], std::stoll(written_.back()));
    };
    PipelineSpec spec = pairs(take, Emit::per_window);
    for (SourceSpec& source : spec.sources) source.kafka = KafkaSpec{"unused", source.name, "group"};
    spec.joins[0].kind = JoinKind::left;
    spec.window = sliding(std::chrono::milliseconds(length_ms), std::chrono::milliseconds(slide_ms));
    spec.time.lag = std::chrono::milliseconds(lag_ms);
    spec.outputs[0].select = {"windowStart", "a.n as an", "b.n as bn"};
    spec.outputs.push_back({.name = "paid", .group_by = {"a.key"}, .aggregate = {"count(b.n) as n"}, .on_row = take});
    spec.engine.shards = shards;
    const Options options{.mode = Mode::sharded, .chunk_bytes = 300, .connectors = {kafka_connector()}};
    engines_.emplace_back(id, start(spec, options));
  }

  void stop_oldest() {
    engines_.front().second.stop();
    engines_.front().second.finish();
    drop_oldest();
  }
  /// It does not wait for its results to be committed.
  void drop_oldest() { engines_.pop_front(); }
  [[nodiscard]] std::size_t size() const { return engines_.size(); }

  void await_assignment() {
    await([this] { return cluster_.is_settled_with(size()); });
  }
  void await_window_from_each(std::int64_t start) {
    await([&] {
      return std::ranges::all_of(engines_, [&](const auto& it) { return newest_window_[it.first] >= start; });
    });
  }
  void await_distinct_rows(std::size_t count) {
    await([&] { return std::set(written_.begin(), written_.end()).size() >= count; });
  }
  /// Once no member is left.
  [[nodiscard]] Lines written() const { return sorted(written_); }

 private:
  /// Throws what a member has failed with.
  void await(const std::function<bool()>& condition) {
    const auto holds = [&] {
      const std::scoped_lock lock(mutex_);
      return condition();
    };
    for (const auto deadline = std::chrono::steady_clock::now() + 2min; !holds();) {
      for (auto& [id, engine] : engines_) {
        if (engine.wait_for(2ms)) FAIL("member " << id << " has ended");
      }
      if (std::chrono::steady_clock::now() > deadline) FAIL("the group makes no progress");
    }
  }

  FakeCluster& cluster_;
  std::mutex mutex_;
  Lines written_;
  std::map<int, std::int64_t> newest_window_;
  int next_id_ = 0;
  std::list<std::pair<int, Engine>> engines_;
};

enum class Leaving : std::uint8_t { stops, is_dropped };

/// Returns the results that were due, and those that came.
std::pair<Lines, Lines> run_group(FakeCluster::Commits commits, Leaving leaving) {
  const std::uint64_t seed = GENERATE(1, 2);
  CAPTURE(seed);
  reference::Dice dice(seed);
  FakeCluster cluster(commits);
  Orders orders(cluster, seed);
  Members members(cluster);
  // One joins (+), the oldest leaves (-), or the same members rebalance (=). Several in a step follow at once, and so
  // strike in the middle of a hand-over or its replay.
  for (const std::string_view step : {"+", "+", "=", "+", "-", "+=-", "-", "-+", "++", "=-="}) {
    CAPTURE(step);
    orders.send(dice.between(1, 4));
    for (const char change : step) {
      if (change == '+') members.add(dice.pick({1, 2, 3}));
      if (change == '=') cluster.rebalance();
      if (change == '-') leaving == Leaving::stops ? members.stop_oldest() : members.drop_oldest();
    }
    members.await_assignment();
    const std::int64_t settled_at = orders.now();
    orders.send(7);
    members.await_window_from_each(settled_at);
  }
  orders.send_last();
  members.await_distinct_rows(orders.expected().size());
  while (members.size() > 0) members.stop_oldest();

  // The last row of each partition is in an open window, so it must be read again.
  for (std::int32_t partition = 0; partition < FakeCluster::partitions; ++partition) {
    CHECK(cluster.committed_offset({"a", partition}) > cluster.end_of({"a", partition}) * 3 / 4);
    CHECK(cluster.committed_offset({"a", partition}) < cluster.end_of({"a", partition}));
  }
  return {orders.expected(), members.written()};
}

void check_equal(const Lines& expected, const Lines& written) {
  const auto [due, came] = std::ranges::mismatch(expected, written);
  CHECK((came == written.end() ? "the end" : *came) == (due == expected.end() ? "the end" : *due));
}

}  // namespace

TEST_CASE("members that join, leave and rebalance write each result once", "[threads]") {
  const auto [expected, written] = run_group(FakeCluster::Commits::always_taken, Leaving::stops);
  check_equal(expected, written);
}

// A new owner waits only so long for a commit that was refused, so results may repeat here.
TEST_CASE("refused commits and members that are dropped lose no result and make no wrong one", "[threads]") {
  const Leaving leaving = GENERATE(Leaving::stops, Leaving::is_dropped);
  auto [expected, written] = run_group(FakeCluster::Commits::refused_in_rebalances, leaving);
  written.erase(std::ranges::unique(written).begin(), written.end());
  check_equal(expected, written);
}

}  // namespace weir::test
