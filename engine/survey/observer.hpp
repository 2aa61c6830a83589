#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "expr/evaluator.hpp"
#include "runtime/sources/newest_time.hpp"
#include "survey/observations.hpp"

namespace weir {

/// Turns one input's rows into `Observations`. Not thread-safe.
class Observer {
 public:
  /// `input` counts the streams, then the tables.
  Observer(const Plan& plan, std::size_t input, std::size_t shards, Observations& seen);

  [[nodiscard]] const InputPlan& input() const noexcept { return input_; }
  /// The declared fields whose values `add` takes, before the row's arrival number.
  [[nodiscard]] std::span<const std::size_t> fields() const noexcept { return fields_; }

  void add(std::span<const Value> values);

 private:
  void choose_filters(NodeId condition);
  void choose_key(std::size_t stream);
  void add_key_part(NodeId part, const std::string& name);
  [[nodiscard]] std::int64_t add_time(std::size_t partition);
  [[nodiscard]] std::uint64_t add_key();

  const Plan& plan_;
  const InputPlan& input_;
  Observations& seen_;
  std::vector<std::size_t> fields_;
  std::vector<NodeId> filters_;
  std::vector<NodeId> key_;
  bool goes_by_key_ = false;
  bool has_time_ = false;
  /// By partition or file, since each has a watermark of its own.
  std::vector<NewestTime> newest_;

  const Tables no_tables_;
  Evaluator evaluator_;
  /// One row.
  ColumnSet frame_;
  Bytes cells_;
};

}  // namespace weir
