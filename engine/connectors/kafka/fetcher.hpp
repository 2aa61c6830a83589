#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "connectors/kafka/chunk_queue.hpp"
#include "connectors/kafka/client.hpp"
#include "connectors/kafka/topic_watch.hpp"
#include "runtime/scheduler/parker.hpp"

namespace weir::kafka {

inline constexpr std::int64_t no_end = std::numeric_limits<std::int64_t>::max();

/// What is to be read of a partition.
struct OffsetRange {
  std::int64_t from = 0;
  /// A chunk ends here.
  std::int64_t seen_before = 0;
  std::int64_t end = no_end;
  /// Nothing has been read before, so no row is missed if retention has moved the first offset on.
  bool is_fresh = false;
};

/// Reads one topic's partitions into chunks, on a thread of its own.
///
/// A partition whose buffer is full is stopped, and later started at the offset after its last message. librdkafka's
/// pause, resume and batch calls can skip or repeat offsets in 2.0.2, and its own limit on a queue stalls for a second.
class Fetcher {
 public:
  struct Policy {
    bool keeps_tombstones = false;
    /// Offsets that are gone are skipped with a warning. Otherwise they end the run.
    bool skips_lost_offsets = false;
    std::size_t chunk_bytes = 0;
  };

  Fetcher(Client& client, rd_kafka_topic_t* topic, TopicWatch& watch, Policy policy, Failure& failure);
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  ~Fetcher();

  // For whoever holds the claim.
  /// Drops what has been fetched. With no range, the partition is not read.
  void start(std::size_t partition, std::optional<OffsetRange> range);
  /// Null if none is ready.
  [[nodiscard]] std::shared_ptr<const MessageChunk> take(std::size_t partition);

  /// Any thread: all that the partition is known to hold has been taken, and no open transaction hides more.
  [[nodiscard]] bool is_caught_up(std::size_t partition) const noexcept;
  /// Any thread.
  [[nodiscard]] bool has_chunks(std::size_t partition) const noexcept {
    return lanes_[partition].chunks.ready_bytes() > 0;
  }

 private:
  struct Order {
    std::size_t partition = 0;
    std::uint64_t start_number = 0;
    std::optional<OffsetRange> range;
  };

  struct Lane {
    Lane(std::int32_t its_partition, std::size_t chunk_bytes) : partition(its_partition), chunks(chunk_bytes) {}

    std::int32_t partition;
    ChunkQueue chunks;
    std::atomic<std::uint64_t> starts_ordered{0};
    std::atomic<std::uint64_t> starts_made{0};
    /// The offset up to which all is published, if the partition was last seen to end there. Otherwise -1.
    std::atomic<std::int64_t> drained_to{-1};
    /// The fetching thread is to be woken when the buffer runs low.
    std::atomic<bool> wants_room{false};

    // The fetching thread's own.
    /// What is still to be fetched.
    std::optional<OffsetRange> rest;
    bool is_fetching = false;
    bool has_ended = false;
    /// The last thing fetched was the partition's end.
    bool saw_end = false;
    /// Its offsets may be gone.
    bool is_in_doubt = false;
    /// Set while an open transaction keeps it at one offset.
    std::optional<Clock::time_point> held_since;
  };

  void wake() noexcept;
  void run();
  void take_orders();
  void take_message(const rd_kafka_message_t& message);
  void take_error(Lane& lane, const rd_kafka_message_t& message);
  static void advance(Lane& lane, std::int64_t offset);
  /// Returns whether there is news for the engine.
  bool tend(Lane& lane);
  /// As of the last answer to a fetch. Negative if there is none.
  [[nodiscard]] std::int64_t high_watermark(const Lane& lane) const;
  void tell_of_open_transaction(Lane& lane);
  void check_offsets(Lane& lane);
  void start_fetching(Lane& lane);
  void stop_fetching(Lane& lane) noexcept;

  Client& client_;
  rd_kafka_topic_t* topic_;
  TopicWatch& watch_;
  Policy policy_;
  Failure& failure_;
  /// For each partition.
  std::size_t buffer_bytes_;
  /// The fetching thread sleeps here and not in librdkafka, so that a worker wakes it without a lock.
  EventCount news_;
  Queue fetched_;
  std::deque<Lane> lanes_;
  std::mutex orders_mutex_;
  std::vector<Order> orders_;
  /// Until then, no more is said of open transactions.
  Clock::time_point silent_until_;
  std::atomic<bool> is_closing_{false};
  std::thread thread_;
};

}  // namespace weir::kafka
