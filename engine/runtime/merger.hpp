#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <memory_resource>
#include <optional>
#include <vector>

#include "operators/aggregator.hpp"
#include "operators/messages.hpp"
#include "operators/shard_outputs.hpp"
#include "operators/window_gatherer.hpp"
#include "runtime/inlet.hpp"
#include "runtime/sink.hpp"

namespace weir {

/// Where results go.
struct Sinks {
  /// By output. Null where a callback takes the rows.
  std::vector<std::unique_ptr<Sink>> outputs;
  std::unique_ptr<AsideSink<LateRow>> late;
  std::unique_ptr<AsideSink<RejectedRow>> rejects;
};

/// Puts the shards' records into one order, finishes the aggregates, and makes every call to a sink or a callback.
/// One thread drives it; any may read its counters.
class Merger {
 public:
  Merger(const Plan& plan, const Timeline& timeline, const Tables& tables, Ledger& ledger, Sinks sinks,
         std::size_t shards);

  /// By output.
  [[nodiscard]] std::span<const RowEncoder* const> encoders() const noexcept { return encoders_; }

  [[nodiscard]] bool has_room(std::size_t shard) const noexcept { return inboxes_[shard].is_empty(); }
  /// There is room. Leaves an empty buffer in place of `records`.
  void take(std::size_t shard, Bytes& records) noexcept;
  /// Returns whether it got anywhere.
  bool step(Work& budget);
  [[nodiscard]] bool has_work() const noexcept;

  /// Has the sinks hand on what they have buffered.
  void flush();
  /// The last call. Closes every sink, and throws the first error.
  void close();
  /// The last turn's results have been delivered.
  [[nodiscard]] bool is_done() const noexcept { return done_; }

  [[nodiscard]] std::uint64_t flushes_done() const noexcept { return flushes_done_.load(std::memory_order_acquire); }
  [[nodiscard]] std::uint64_t rows_written(std::size_t output) const noexcept { return outputs_[output].rows.get(); }
  [[nodiscard]] std::uint64_t windows_closed() const noexcept { return windows_closed_.get(); }
  [[nodiscard]] std::size_t state_bytes() const noexcept { return account_.bytes(); }

 private:
  struct Inbox {
    Bytes records{2 * outbox_bytes};
    std::size_t read_bytes = 0;
    /// Of the last turn that the shard has finished.
    Frontier frontier;
    /// The shard will send nothing more for windows before this one, but for corrections.
    std::int64_t next_window = lowest_int;
    /// With grace, shards are kept in step, so that no window is written in the middle of a correction.
    bool awaits_others = false;

    [[nodiscard]] bool is_empty() const noexcept { return read_bytes == records.size(); }
  };

  struct Output {
    std::unique_ptr<Aggregator> aggregator;
    std::optional<WindowGatherer> gatherer;
    Counter rows;
  };

  bool read_inbox(Inbox& inbox, Work& budget);
  bool read_record(Inbox& inbox, const Record& record, const char* content, Work& budget);
  void write(std::size_t output, std::string_view bytes, std::size_t rows);
  [[nodiscard]] std::int64_t next_window() const noexcept;
  [[nodiscard]] bool is_in_step() const noexcept;
  [[nodiscard]] bool can_close() const noexcept;
  bool close_windows(Work& budget);
  bool complete_turns(Work& budget);
  template <typename Call>
  void each_sink(Call call);

  const Plan& plan_;
  const Timeline& timeline_;
  Pool pool_;
  Account account_;
  Sinks sinks_;
  RowEncoder packing_;
  std::vector<const RowEncoder*> encoders_;
  std::deque<Output> outputs_;
  std::vector<Inbox> inboxes_;
  std::vector<Value> values_;

  std::pmr::deque<WindowRun> closing_;
  /// Of the window that is half written.
  std::size_t outputs_closed_ = 0;
  std::pmr::deque<std::pair<std::uint64_t, Receipt>> receipts_;
  Frontier completed_;
  bool unflushed_ = true;
  bool done_ = false;
  std::atomic<std::uint64_t> flushes_done_{0};
  Counter windows_closed_;
};

}  // namespace weir
