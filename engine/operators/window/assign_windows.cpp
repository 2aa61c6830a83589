#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "expr/evaluator.hpp"
#include "operators/make_operator.hpp"
#include "types/time_zone.hpp"

// The two ways in which a dataflow's rows get their windows.

namespace weir {
namespace {

/// Finds the windows of a batch's rows.
class WindowFinder {
 public:
  WindowFinder(const WindowsPlan& plan, const OperatorContext& context)
      : timeline(plan.grid, context.timeline.resolution()), plan_(plan), evaluator_(context.expressions) {}

  /// Sets `windows`, as far as they are from `first_open` on. Returns the rows that have any.
  Selection& find(const Batch& batch, std::int64_t first_open) {
    evaluator_.begin(batch.columns, batch.rows);
    const Column times = evaluator_.evaluate(plan_.time);
    const Column untils = evaluator_.evaluate(plan_.until);
    Selection& rows = evaluator_.selection();
    if (times.nulls != nullptr || untils.nulls != nullptr) {
      rows.keep_if([&](std::size_t row) { return !times.is_null(row) && !untils.is_null(row); });
    }
    bool has_gaps = false;
    each_row(rows, [&, grid = timeline.grid()](std::size_t row) {
      windows[row] = {std::max(grid.first(times.words()[row]), first_open), grid.last(untils.words()[row])};
      has_gaps |= windows[row].empty();
    });
    if (has_gaps) rows.keep_if([this](std::size_t row) { return !windows[row].empty(); });
    return rows;
  }

  const Timeline timeline;
  /// By row.
  std::array<Range, batch_rows> windows{};

 private:
  const WindowsPlan& plan_;
  Evaluator evaluator_;
};

class AssignWindows final : public Operator {
 public:
  AssignWindows(const WindowsPlan& plan, const OperatorContext& context) : finder_(plan, context), zone_(plan.zone) {}

  void push(const Batch& batch) override {
    // Only rows that are read again after a restart can lie in windows that have been written.
    const RowNumbers rows = finder_.find(batch, first_open_);
    if (!rows.empty()) emit({batch.columns, rows, batch.sign, {}, finder_.windows.data()});
  }

  void advance(const Watermark& watermark) override {
    Watermark own{watermark.frontier, {}, watermark.ends_turn};
    own.frontier.first_open = first_open_ = first_open_under(watermark.frontier.watermark);
    forward(own);
  }

 private:
  void reset() override { first_open_ = lowest_int; }

  [[nodiscard]] std::int64_t first_open_under(std::int64_t watermark) const {
    if (watermark <= start_of_time) return lowest_int;
    if (watermark >= end_of_time) return highest_int;
    return finder_.timeline.grid().first(zone_.lowest_local_from(watermark, finder_.timeline.resolution()));
  }

  WindowFinder finder_;
  TimeZone zone_;
  std::int64_t first_open_ = lowest_int;
};

/// Writes a batch once for each row's first window, once for its second, and so on, and copies no column.
class ExpandWindows final : public Operator {
 public:
  ExpandWindows(const WindowsPlan& plan, const OperatorContext& context)
      : finder_(plan, context), starts_(finder_.timeline.bound_type()), ends_(finder_.timeline.bound_type()) {}

  [[nodiscard]] bool is_ready() const override { return pending_.size == 0 && outputs_are_ready(); }

  void push(const Batch& batch) override {
    pending_.assign(finder_.find(batch, lowest_int));
    sign_ = batch.sign;
    columns_.assign(batch.columns.begin(), batch.columns.end());
    columns_.insert(columns_.end(), {starts_.view(), ends_.view()});
    if (pending_.size > 0) write_next();
  }

  bool work(Work& budget) override {
    for (; pending_.size > 0; budget -= static_cast<Work>(written_.size)) {
      if (!can_emit(budget)) return false;
      write_next();
    }
    return work_outputs(budget);
  }

 private:
  void write_next() {
    written_.assign(pending_);
    pending_.keep_if([this](std::size_t row) {
      Range& windows = finder_.windows[row];
      const WindowBounds bounds = finder_.timeline.bounds(finder_.timeline.grid().window(windows.first++));
      starts_.words()[row] = bounds.start;
      ends_.words()[row] = bounds.end;
      return !windows.empty();
    });
    emit({columns_, written_, sign_});
  }

  WindowFinder finder_;
  ColumnBuffer starts_;
  ColumnBuffer ends_;
  std::vector<Column> columns_;
  int sign_ = 1;
  /// The rows that have windows left.
  Selection pending_;
  Selection written_;
};

}  // namespace

std::unique_ptr<Operator> make_operator(const AssignWindowsPlan& plan, const OperatorContext& context) {
  return std::make_unique<AssignWindows>(plan.windows, context);
}

std::unique_ptr<Operator> make_operator(const ExpandWindowsPlan& plan, const OperatorContext& context) {
  return std::make_unique<ExpandWindows>(plan.windows, context);
}

}  // namespace weir
