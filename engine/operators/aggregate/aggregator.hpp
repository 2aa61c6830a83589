#pragma once

#include <memory>
#include <string_view>

#include "operators/aggregate/folds.hpp"
#include "operators/aggregate/group_writer.hpp"
#include "operators/messages.hpp"

namespace weir {

/// Merges all shards' partial aggregates of one output, and writes its windows.
/// Each call that takes a budget returns whether it is done.
class Aggregator {
 public:
  struct Parts {
    const Plan& plan;
    const OutputPlan& output;
    const Timeline& timeline;
    const Tables& tables;
    const RowEncoder& encoder;
    RowsOut out;
    Account& account;
  };

  [[nodiscard]] static std::unique_ptr<Aggregator> make(const Parts& parts);
  Aggregator(const Aggregator&) = delete;
  Aggregator& operator=(const Aggregator&) = delete;
  virtual ~Aggregator() = default;

  /// The content of a `totals` or `values` record. Not while a window is half written.
  void add(RecordKind kind, std::string_view partials, Work& budget);
  /// All its partials have been added.
  virtual bool write(const Window& window, Work& budget) = 0;
  /// Every shard has got to `frontier`, and its windows are written: writes corrections and frees what is over.
  virtual bool settle(const Frontier& frontier, Work& budget) = 0;

  /// After `settle`.
  virtual void save(Bytes& to) const = 0;
  virtual void restore(Saved& saved) = 0;

 protected:
  explicit Aggregator(const Parts& parts);
  /// Asks for the memory that `add_partial` will need for this key.
  virtual void foresee(RecordKind kind, std::string_view key) = 0;
  virtual void add_partial(RecordKind kind, std::string_view key, const Total* totals) = 0;

  const Timeline& timeline_;
  Account& account_;
  Folds folds_;
  GroupWriter writer_;

 private:
  std::vector<Total> aligned_;
};

/// For overlapping windows: one table, which partials enter and leave.
[[nodiscard]] std::unique_ptr<Aggregator> make_sliding_aggregator(const Aggregator::Parts& parts);
/// Otherwise, and with grace: a table for each window.
[[nodiscard]] std::unique_ptr<Aggregator> make_window_aggregator(const Aggregator::Parts& parts);

}  // namespace weir
