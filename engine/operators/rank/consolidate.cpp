#include <cstdint>
#include <memory>

#include "operators/make_operator.hpp"
#include "operators/rank/change_writer.hpp"

namespace weir {
namespace {

/// It holds nothing when a turn has ended, so it has nothing to save.
class Consolidate final : public ChangeWriter {
 public:
  Consolidate(const ConsolidatePlan& plan, const OperatorContext& context)
      : ChangeWriter(plan.rows, false, context), columns_(plan.rows.columns.size()), counts_(account_, sizeof(Count)) {}

  void push(const Batch& batch) override {
    const KeyedRows rows(batch);
    each_key(rows, columns_, counts_, [&](std::size_t /*row*/, std::string_view cells, std::uint64_t hash) {
      KeyMap::Item* item = counts_.find_or_insert(cells, hash);
      if ((item->payload<Count>() += rows.sign()) == 0) return counts_.erase(item);
      // Of several rows of a key, the last to come is written last.
      counts_.make_newest(item);
    });
  }
  void report(HeldState& state) const override { state.dedup_bytes += account_.bytes(); }

 private:
  using Count = std::int64_t;

  /// Goes through the rows once for each sign.
  bool list_round(Work& budget) override {
    while (budget > 0 && !round_is_full()) {
      if (next_ == nullptr) {
        if (sign_ > 0) return true;
        sign_ = sign_ == 0 ? -1 : 1;
        next_ = counts_.oldest();
      } else if (next_->payload<Count>() * sign_ > 0) {
        list(sign_, next_->key());
        next_->payload<Count>() -= sign_;
      } else {
        next_ = next_->newer;
        --budget;
      }
    }
    return false;
  }

  void end_rounds() override {
    counts_.clear();
    sign_ = 0;
  }

  std::size_t columns_;
  /// By row.
  KeyMap counts_;
  int sign_ = 0;
  KeyMap::Item* next_ = nullptr;
};

}  // namespace

std::unique_ptr<Operator> make_operator(const ConsolidatePlan& plan, const OperatorContext& context) {
  return std::make_unique<Consolidate>(plan, context);
}

}  // namespace weir
