#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/exchange/channel.hpp"
#include "runtime/metrics/hot_key.hpp"
#include "runtime/scheduler/stages.hpp"

namespace weir {

/// What the workers share: a ring for each pair of them, a ring from each to the merger, and the order of turns.
struct Exchange {
  Exchange(std::size_t worker_count, std::size_t ring_batches);

  [[nodiscard]] Channel<ShardBatch>& rows(std::size_t from, std::size_t to) {
    return row_channels[(from * workers) + to];
  }

  std::size_t workers;
  std::deque<Channel<ShardBatch>> row_channels;
  std::deque<Channel<Bytes>> results;
  /// Set while a worker uses the dispatcher. One that finds it set does other work: nobody waits for it.
  alignas(cache_line) std::atomic<bool> claiming{false};
  std::uint64_t tickets = 0;
  /// The ticket whose turn it is.
  alignas(cache_line) std::atomic<std::uint64_t> turn{0};
  /// The last of `Requests::turns` that has been taken.
  std::atomic<std::uint64_t> served_request{0};
};

/// Parses chunks, takes their turns, routes their rows and runs one shard. The first worker also runs the merger.
class alignas(cache_line) Worker {
 public:
  Worker(Stages& stages, Exchange& exchange, std::size_t index);

  /// Never waits, except in a sink. Returns whether it got anywhere.
  bool step(Work budget);
  /// Whether new input would give it something to do.
  [[nodiscard]] bool wants_input() const noexcept { return wants_input_; }

  [[nodiscard]] bool awaits_turn() const noexcept { return ticket_ && !is_settled_; }

  /// Any thread: fills in what the stages do not know of its shard.
  void describe(ShardStats& stats) const;

 private:
  bool work(Work budget);
  bool claim();
  bool take_turn(Work budget);
  bool run_shard(Work budget);
  bool accept_batch();
  bool run_merger(Work budget);

  Stages& stages_;
  Exchange& exchange_;
  std::size_t index_;
  Chunk& chunk_;
  Desk& desk_;
  Shard& shard_;
  std::vector<Channel<ShardBatch>*> outgoing_;
  std::vector<Channel<ShardBatch>*> incoming_;
  Channel<Bytes>& results_;
  std::vector<ShardBatch*> batches_;
  std::optional<std::uint64_t> ticket_;
  std::uint64_t turns_accepted_ = 0;
  bool wants_input_ = true;
  bool is_settled_ = false;
  Stopwatch busy_;
  std::unique_ptr<HotKey> hot_key_;
};

}  // namespace weir
