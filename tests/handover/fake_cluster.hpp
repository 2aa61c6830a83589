#pragma once

#include <librdkafka/rdkafka.h>

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "connectors/kafka/client.hpp"

// Brokers and one consumer group, in memory. fake_client.cpp puts librdkafka's interface in front of them.

/// librdkafka's `rd_kafka_event_t`: a rebalance, the answer to a commit, or something fetched.
struct rd_kafka_op_s {
  rd_kafka_event_type_t type = RD_KAFKA_EVENT_FETCH;
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
  weir::kafka::PartitionList partitions{};
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  std::string payload{};
};

namespace weir::test {

/// Any thread may use it. It has a lock of its own, so that waking it orders no other threads and hides no race.
class EventQueue {
 public:
  void push(rd_kafka_event_t event);
  /// Null after the timeout or an `interrupt`.
  [[nodiscard]] std::unique_ptr<rd_kafka_event_t> pop(std::chrono::milliseconds timeout);
  /// Ends the present or the next wait.
  void interrupt();
  void drop_fetched(std::int32_t partition);
  /// Has `call` made whenever something comes into the empty queue. Before any other use.
  void on_first_event(std::function<void()> call) { on_first_event_ = std::move(call); }
  /// Makes that call if events are left.
  void remind();

  /// How often this thread has taken any queue's lock.
  static inline thread_local int locks_taken = 0;

 private:
  [[nodiscard]] std::unique_lock<std::mutex> take_lock();

  std::function<void()> on_first_event_ = [] {};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<rd_kafka_event_t> events_;
  bool is_interrupted_ = false;
};

/// Every client of this program talks to the one that exists. Any thread may use it.
class FakeCluster {
 public:
  static constexpr std::int32_t partitions = 4;
  /// A topic's name and a partition's number.
  using Place = std::pair<std::string, std::int32_t>;

  /// Kafka takes commits until the members have rejoined, but may refuse them at any point of a rebalance.
  enum class Commits : std::uint8_t { always_taken, refused_in_rebalances };

  explicit FakeCluster(Commits commits);
  FakeCluster(const FakeCluster&) = delete;
  FakeCluster& operator=(const FakeCluster&) = delete;
  ~FakeCluster();

  [[nodiscard]] static FakeCluster& current();

  void send(const Place& place, std::string payload);
  /// Takes every member's partitions away, and deals them out again once all have let go.
  void rebalance();
  /// Whether the group has this many members, and has told each its partitions.
  [[nodiscard]] bool is_settled_with(std::size_t members) const;
  [[nodiscard]] std::int64_t committed_offset(const Place& place) const;
  [[nodiscard]] bool is_fetched(const Place& place) const;

  // For clients. A member is known by the queue that gets its rebalances.
  [[nodiscard]] std::int64_t end_of(const Place& place) const;
  void start_fetching(const Place& place, std::int64_t offset, EventQueue& queue, const void* reader);
  void stop_fetching(const Place& place, const void* reader);
  void join(EventQueue& member, const rd_kafka_topic_partition_list_t& topics);
  void let_go(EventQueue& member);
  void leave(EventQueue& member);
  [[nodiscard]] rd_kafka_resp_err_t commit(const rd_kafka_topic_partition_list_t& offsets);
  void read_commits(rd_kafka_topic_partition_list_t& offsets) const;

 private:
  struct Member {
    EventQueue* events = nullptr;
    std::vector<std::string> topics{};
    bool has_partitions = false;
  };

  struct Partition {
    std::vector<std::string> payloads;
    std::map<const void*, EventQueue*> readers;
    std::int64_t committed = RD_KAFKA_OFFSET_INVALID;
    std::string note;
  };

  void deliver(const Place& place, std::int64_t from, EventQueue& queue);
  void revoke_all();
  void deal_if_all_let_go();

  Commits commits_;
  mutable std::mutex mutex_;
  mutable std::map<Place, Partition> partitions_;
  /// The newest first, so that a join moves the others' partitions too.
  std::deque<Member> members_;
  bool is_rebalancing_ = false;
};

}  // namespace weir::test
