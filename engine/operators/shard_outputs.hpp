#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "expr/evaluator.hpp"
#include "operators/aggregate/partials.hpp"
#include "operators/join/joined_rows.hpp"
#include "operators/messages.hpp"
#include "operators/result_columns.hpp"
#include "operators/row_encoder.hpp"
#include "state/counter.hpp"
#include "state/fixed_vector.hpp"

namespace weir {

/// A shard stops when its outbox holds this much.
inline constexpr std::size_t outbox_bytes = std::size_t{64} * 1024;

/// By `spec.joins`. Each thread counts in its own.
struct JoinCounts {
  Counter tried;
  Counter matched;
};

/// Which outputs a batch of joined rows is for.
enum Audience : std::uint8_t {
  /// Those that take each joined row once, when it is found.
  as_found = 1,
  /// Those that read windows and have no dedup.
  plain_scans = 2,
  dedup_scans = 4,
  all_scans = plain_scans | dedup_scans,
};

struct Delivery {
  Audience audience = as_found;
  /// For a scan.
  Window window{};
  /// -1 takes the rows back.
  int sign = 1;
  /// The window has been written already.
  bool corrects = false;
};

/// One shard's end of every output: filters joined rows, and writes them or their partial aggregates as records.
class ShardOutputs {
 public:
  /// `encoders` has one for each output.
  ShardOutputs(const Plan& plan, const Timeline& timeline, const Tables& tables, Pool& pool,
               std::span<const RowEncoder* const> encoders);

  [[nodiscard]] bool serves(Audience audience) const noexcept { return (audiences_ & audience) != 0; }

  /// Empties `rows`.
  void deliver(JoinedRows& rows, const Delivery& delivery);
  /// After the last rows of a window for `dedup_scans`: delivers the earliest of each kind. Returns whether it is done.
  bool deliver_earliest(const Delivery& delivery, Work& budget);

  /// Returns whether all partial aggregates have been sent.
  bool send_partials(Work& budget);
  [[nodiscard]] bool has_many_partials() const noexcept;

  [[nodiscard]] Bytes& outbox() noexcept { return outbox_; }
  /// Work stops until the outbox has been emptied.
  [[nodiscard]] bool is_blocked() const noexcept { return outbox_.size() >= outbox_bytes; }

  [[nodiscard]] std::span<JoinCounts> join_counts() noexcept { return join_counts_; }
  [[nodiscard]] std::span<const JoinCounts> join_counts() const noexcept { return join_counts_; }
  void add_counts(const JoinTally& tally) noexcept {
    join_counts_[tally.join].tried.add(tally.tried);
    join_counts_[tally.join].matched.add(tally.matched);
  }
  void trace(std::string key) { traced_key_ = std::move(key); }
  [[nodiscard]] std::size_t aggregate_bytes() const noexcept { return aggregate_account_.bytes(); }
  [[nodiscard]] std::size_t dedup_bytes() const noexcept { return dedup_account_.bytes(); }

 private:
  struct Output {
    const OutputPlan* plan = nullptr;
    const RowEncoder* encoder = nullptr;
    std::uint32_t index = 0;
    Audience audience = as_found;
    bool for_window_callback = false;
    std::optional<Partials> partials;
    /// By dedup key: the earliest joined row so far.
    std::optional<KeyMap> earliest;
  };

  void count_matches(const JoinedRows& rows, const Delivery& delivery);
  void find_windows(const JoinedRows& rows, const Delivery& delivery);
  void find_windows_of_pairs(const JoinedRows& rows) noexcept;
  void find_windows_of_any(const JoinedRows& rows) noexcept;
  void keep_earliest(Output& output, const JoinedRows& rows);
  [[nodiscard]] bool is_earlier(const JoinedRows& rows, std::size_t row, const StoredRow* other) const noexcept;
  void write(const Output& output, const JoinedRows& rows, const Delivery& delivery);
  Column identify(const JoinedRows& rows);
  void trace_rows(const Output& output, const JoinedRows& rows, const Delivery& delivery);

  const Plan& plan_;
  const Timeline& timeline_;
  bool has_gaps_;
  bool needs_windows_;
  Account aggregate_account_;
  Account dedup_account_;
  FixedVector<Output> outputs_;
  unsigned audiences_ = 0;
  std::vector<JoinCounts> join_counts_;
  Bytes outbox_{2 * outbox_bytes};

  Evaluator evaluator_;
  Selection passing_{};
  Partials::RowWindows windows_{};
  KeyBatch dedup_keys_;
  JoinedRows earliest_rows_;
  ResultColumns results_;
  ColumnBuffer identities_{{Type::string}};
  Bytes identity_bytes_;
  std::optional<std::string> traced_key_;
};

}  // namespace weir
