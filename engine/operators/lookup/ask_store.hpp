#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "operators/context.hpp"
#include "operators/lookup/lookup_store.hpp"
#include "operators/operator.hpp"
#include "plan/physical/row_operators.hpp"

namespace weir {

/// A lookup behind an operator with state. It keeps a batch until the store has answered for all its keys.
class AskStore final : public Operator {
 public:
  using Clock = std::function<TimePoint()>;

  AskStore(const AskStorePlan& plan, const OperatorContext& context, std::unique_ptr<LookupStore> store, Clock clock);

  [[nodiscard]] bool is_ready() const override { return !batch_ && outputs_are_ready(); }
  void push(const Batch& batch) override;
  bool work(Work& budget) override;
  void restore(Saved& saved, std::span<Operator* const> instances) override;
  void report(HeldState& state) const override { state.join_table_bytes += account_.bytes(); }

 private:
  /// The row is its item's tail.
  struct Answer {
    TimePoint time;
    bool is_open;
    bool is_miss;
  };

  void save(Bytes& to) const override;
  void reset() override { answers_.clear(); }
  [[nodiscard]] bool is_too_old(const Answer& answer, TimePoint now) const noexcept;
  void put(std::string_view key, std::optional<std::string_view> row, TimePoint now);
  /// Returns whether all of the batch's keys have their answers.
  bool exchange_with_store();
  void pass_on();

  const AskStorePlan& plan_;
  JoinCounts& counts_;
  std::unique_ptr<LookupStore> store_;
  Clock clock_;
  Account account_;
  /// The one that was found last is the newest.
  KeyMap answers_{account_, sizeof(Answer)};

  std::optional<Batch> batch_;
  KeyBatch keys_;
  std::vector<std::string_view> unknown_;
  std::size_t keys_sent_ = 0;
  std::size_t requests_ = 0;
  std::vector<Column> columns_;
  ColumnBuffer found_{{Type::string}};
};

}  // namespace weir
