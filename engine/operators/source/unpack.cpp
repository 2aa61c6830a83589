#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "operators/keyed_rows.hpp"
#include "operators/make_operator.hpp"
#include "operators/row_writer.hpp"

namespace weir {
namespace {

class Unpack final : public Operator {
 public:
  Unpack(const UnpackPlan& plan, const OperatorContext& context)
      : plan_(plan), writer_(plan.columns, {}, std::array{context.timeline.bound_type()}), places_(plan.places) {
    if (places_.empty()) {
      places_.resize(plan.columns.size() + 1);
      std::iota(places_.begin(), places_.end(), 0);
    }
    frame_.resize(std::ranges::max(places_) + 1);
  }

  [[nodiscard]] bool is_ready() const override { return rows_.empty() && outputs_are_ready(); }

  void push(const Batch& batch) override {
    const KeyedRows packed(batch);
    std::int64_t* const words = writer_.words(0);
    // The record is bounded in bytes already.
    for (std::size_t row = 0; row < packed.size(); ++row)
      words[writer_.add(packed.cells(row).data(), nullptr, 0)] = packed.word(row);
    const Batch unpacked = writer_.take();
    for (std::size_t i = 0; i < places_.size(); ++i) frame_[places_[i]] = unpacked.columns[i];
    if (!plan_.retraction_column) return emit({frame_, unpacked.rows, packed.sign()});
    rows_ = unpacked.rows;
  }

  /// A batch has one sign, and changes keep their order.
  bool work(Work& budget) override {
    while (!rows_.empty()) {
      if (!can_emit(budget)) return false;
      const std::int64_t* retracts = frame_[*plan_.retraction_column].words();
      const auto differs = [&](std::size_t row) { return retracts[row] != retracts[rows_.front()]; };
      const RowNumbers run(rows_.begin(), std::ranges::find_if(rows_, differs));
      rows_ = rows_.subspan(run.size());
      emit({frame_, run, retracts[run.front()] != 0 ? -1 : 1});
      --budget;
    }
    return work_outputs(budget);
  }

 private:
  const UnpackPlan& plan_;
  RowWriter writer_;
  std::vector<std::size_t> places_;
  std::vector<Column> frame_;
  /// Still to be passed on.
  RowNumbers rows_;
};

}  // namespace

std::unique_ptr<Operator> make_operator(const UnpackPlan& plan, const OperatorContext& context) {
  return std::make_unique<Unpack>(plan, context);
}

}  // namespace weir
