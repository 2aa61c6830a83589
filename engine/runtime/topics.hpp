#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "operators/window/timeline.hpp"
#include "runtime/reader.hpp"

// How the runtime reads partitions, and hands them from one process to another.

namespace weir {

/// All that a partition's next owner needs to rebuild the open windows without writing anything twice.
struct ReplayPoint {
  /// The oldest offset that is still needed. This is the one to commit, with the rest as its metadata.
  std::uint64_t from = 0;
  /// The partition's newest time before that offset, from which its watermark follows.
  std::int64_t newest = start_of_time;
  /// The rows from `from` to before this offset have been seen: what they made at once has been delivered.
  std::uint64_t seen_before = 0;
  /// The pipeline's. The windows that close under it have been written. `end_of_time`: no replay can rebuild the state.
  std::int64_t watermark = start_of_time;
  /// The time of the row before `from`, if that was a jump.
  std::int64_t jump = start_of_time;

  friend bool operator==(const ReplayPoint&, const ReplayPoint&) = default;
};

/// A reader whose lines are offsets. It is live. The runtime pauses it by not claiming.
class Partition : public Reader {
 public:
  /// Of a source, from `Change::assigned` until the next change: where it starts. Empty if another process owns it.
  /// After `resume`, or with nothing committed, `from` and `seen_before` are both the first offset to be read.
  [[nodiscard]] virtual std::optional<ReplayPoint> start() const = 0;
  /// For whoever holds the claim: offsets below `seen_before` may still come. No chunk holds offsets on both sides.
  [[nodiscard]] virtual bool is_replaying() const = 0;
  /// Of a table: the streams may start. Unlike `is_caught_up`, this comes true however steadily it is written.
  [[nodiscard]] virtual bool is_loaded() const { return is_caught_up(); }
};

struct Commit {
  Partition* partition = nullptr;
  ReplayPoint point;
};

/// Says which of the sources' partitions this process owns. It owns none at first.
class Membership {
 public:
  enum class Change : std::uint8_t {
    none,
    /// The runtime drops all state, and replays from each partition's `start`.
    assigned,
    /// It claims no more, and answers with a `commit` that `releases`. It keeps its state.
    revoked,
    /// After `revoked`: the same partitions are back, nobody has read them since, and they go on where they were.
    resumed,
  };

  Membership() = default;
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  virtual ~Membership() = default;

  /// Once, after every `resume` and before any output is opened: whether reading will go on from a group's offsets,
  /// with no checkpoint of what was written before them. Throws `Error` if the results could not be right.
  [[nodiscard]] virtual bool follows_earlier_run() { return false; }
  /// Once, after that: begins to fetch and to join the group.
  virtual void begin() = 0;
  /// For whoever holds the claim. Never waits. Each change is told once, and none follows `revoked` until its commit.
  /// Throws `Error` once the brokers have been given up on.
  [[nodiscard]] virtual Change next_change() = 0;
  /// Any thread, one at a time. Never waits. The results up to these points have been delivered or checkpointed.
  virtual void commit(std::span<const Commit> commits, bool releases) = 0;
  /// The last call, also after a failed run: waits for the last commit and leaves the group. Throws `Error`.
  virtual void close() = 0;
};

struct Topics {
  /// By stream and by table: all partitions in order, or none where the input is not a topic. A table's are read from
  /// their first message, by every process, and are fetched from the start.
  std::vector<std::vector<std::unique_ptr<Partition>>> streams;
  std::vector<std::vector<std::unique_ptr<Partition>>> tables;
  /// Null if no source is a topic. It is destroyed after the partitions.
  std::unique_ptr<Membership> membership;
};

}  // namespace weir
