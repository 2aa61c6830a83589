#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "expr/evaluator.hpp"
#include "runtime/sources/gate/judged_rows.hpp"

// What the intake adds to the log, by way of the merger, when it is asked for more than usual.
// Only whoever has the turn calls these.

namespace weir {

/// Says what becomes of one key's rows on their way to the shards.
class Tracer {
 public:
  Tracer(const Plan& plan, const Timeline& timeline, const Tables& tables, std::string key);

  void trace(const Arrival& arrival, JudgedRows& judged, std::size_t shards, Bytes& records);

 private:
  using Key = std::vector<NodeId>;

  [[nodiscard]] std::vector<Key> keys_of(std::size_t stream) const;
  [[nodiscard]] std::string fate_of(const Feed& feed, Verdict verdict, std::int64_t time) const;
  /// The evaluator has begun on one accepted row.
  [[nodiscard]] std::string way_of(const StreamPlan& stream, std::size_t shards);

  const Plan& plan_;
  const Timeline& timeline_;
  std::string key_;
  Evaluator evaluator_;
  KeyBatch packed_;
  /// By stream: all that it is joined, deduplicated or grouped by.
  std::vector<std::vector<Key>> keys_;
};

/// Counts each source's rows in each duration window, for the line that is logged when it closes.
class WindowCounts {
 public:
  WindowCounts(const Plan& plan, const Timeline& timeline) noexcept : plan_(plan), timeline_(timeline) {}

  void count(std::size_t stream, const JudgedRows& judged);
  /// Adds a note for each of them.
  void close(std::span<const WindowRun> closing, Bytes& records);
  void clear() noexcept { counts_.clear(); }

 private:
  const Plan& plan_;
  const Timeline& timeline_;
  /// By last and first window, then by stream.
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<std::uint64_t>> counts_;
};

}  // namespace weir
