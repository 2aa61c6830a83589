#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <vector>

#include "operators/context.hpp"
#include "operators/join/joined_rows.hpp"
#include "operators/join/row_table.hpp"

namespace weir {

/// Joined rows on their way through one step's joins.
struct StepRows {
  explicit StepRows(std::size_t streams) : joined(streams) {}

  JoinedRows joined;
  /// Rows from here on hold anything.
  std::size_t size = 0;
  Selection rows;
  /// The streams that may be padded.
  JoinedRows::Streams padded = 0;
  /// Set only where the step's reader writes masks.
  std::array<std::uint64_t, batch_rows> masks;
  /// A row that begins with the key. Set only where another input is still to be joined.
  std::array<std::int64_t, batch_rows> keys;
  std::array<std::uint32_t, batch_rows> hashes;

  [[nodiscard]] Columns frame() noexcept { return joined.frame(size, padded); }
};

/// Joins one input of a join to the rows of those before it, through a table of its own rows.
class HashProbe {
 public:
  HashProbe(const JoinPlan& plan, std::size_t input, const OperatorContext& context, Account& account);

  /// Begins on the rows of one partition.
  void begin(const PaneStore& store, const StepReader& reader, std::size_t partition);
  /// Reads them into the table. Returns whether it is done.
  bool build(const PaneStore& store, StepReader& reader, Work& budget);
  [[nodiscard]] bool may_hold(std::uint32_t hash) noexcept { return table_.slots().find(hash) != 0; }

  /// `earlier` stays in place until `next` has returned false. If they `are_old`, earlier steps have joined them to the
  /// table's old rows.
  void probe(StepRows& earlier, bool are_old);
  /// After the last of those: begins on its own rows that have matched nothing, if the join keeps them.
  void list_unmatched() noexcept;
  /// Makes the next results, of which there may be none. Returns false when there are no more.
  bool next(Work& budget);
  [[nodiscard]] StepRows& results() noexcept { return results_; }

 private:
  enum class Phase : std::uint8_t { done, matching, padding, listing };

  [[nodiscard]] std::uint32_t hash_near(std::uint32_t hash, std::int64_t time) const noexcept;
  [[nodiscard]] Range times_to_search(std::int64_t time) const noexcept;
  void open_chains();
  bool meet_masks(std::size_t first, std::size_t end) noexcept;
  void walk_chains(Work& budget);
  void finish_matches();
  void take_earlier(std::size_t count);
  void pad_earlier();
  void list_some();

  const JoinPlan& plan_;
  const JoinInput& input_;
  bool is_last_;
  std::span<JoinCounts> counts_;
  Evaluator evaluator_;
  RowTable table_;
  PaneStore::Scan scan_;
  bool has_read_ = false;
  std::uint32_t first_new_entry_ = 1;
  bool has_masks_ = false;
  bool corrects_ = false;
  /// In an interval join, the hash also has a row's stretch of time. A row's partners lie in two of them.
  Divisor by_stretch_;
  std::size_t stretches_searched_ = 0;

  Phase phase_ = Phase::done;
  StepRows* earlier_ = nullptr;
  /// Their chains end here.
  std::uint32_t oldest_entry_ = 1;
  /// The earlier rows whose chains have not ended, and where each is in its chain.
  std::size_t open_ = 0;
  std::array<std::uint16_t, batch_rows> open_rows_;
  std::array<std::uint32_t, batch_rows> open_entries_;
  /// What each result is made of.
  std::array<std::uint16_t, batch_rows> result_rows_;
  std::array<std::uint32_t, batch_rows> result_entries_;
  StepRows results_;
  // The windows in which a row has matched, where that is of use.
  bool notes_earlier_;
  std::array<std::uint64_t, batch_rows> earlier_matched_;
  std::pmr::vector<std::uint64_t> own_matched_;
  std::size_t listed_ = 0;
};

}  // namespace weir
