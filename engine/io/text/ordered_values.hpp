#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.hpp"
#include "runtime/reader.hpp"
#include "types/parse.hpp"

namespace weir {

/// Settles the values whose reading depends on the rows before them: the unit of a field's first time, a time in the
/// hour that the clocks repeat, and the decimal mark. One for each file or partition, used by one thread at a time.
class OrderedValues {
 public:
  /// A used field's text in a good row of the batch. Few are asked for. May be empty for a time whose unit is stored.
  using Spelling = std::function<std::string_view(std::size_t row, std::size_t field)>;

  /// `input` outlives it. Messages start with `place` and a line.
  OrderedValues(const InputPlan& input, std::string place);

  /// For each batch in input order, once it has its `first_line`. `marks` has those that its numbers may hold, where
  /// the input's keys leave that open. Throws `Error` where earlier or later rows would be misread.
  void settle(RowBatch& batch, const Spelling& spelling, DecimalMarks marks = {});

  /// 0 until a number has had one.
  [[nodiscard]] char decimal_mark() const noexcept { return static_cast<char>(decimal_.mark); }

  /// For a checkpoint. Its size is the same for all marks of one input.
  [[nodiscard]] std::string mark() const;
  /// Takes its own mark off the front. An empty one is from a release that stored none.
  void resume(std::string_view& mark);
  /// In place of `resume`, where only the newest event time of the rows before is known.
  void follow(std::int64_t newest) noexcept;

 private:
  // These two are stored in marks.
  struct FieldMark {
    std::int64_t previous = 0;
    /// Of the last step between two times: 1 or -1. 0 before the first time.
    std::int64_t direction = 0;
    /// 1 if `previous` is the later of two readings.
    std::int64_t is_later = 0;
  };
  struct DecimalMark {
    /// 0 until a number has had one.
    std::int64_t mark = 0;
    std::uint64_t line = 0;
  };
  struct TimeField {
    std::size_t field = 0;
    FieldMark known;
  };

  void check_unit(const RowBatch& batch, std::size_t row, std::size_t field, const Spelling& spelling) const;
  void settle_times(RowBatch& batch, TimeField& time, const Spelling& spelling) const;
  void check_marks(const RowBatch& batch, const Spelling& spelling, DecimalMarks marks);
  [[noreturn]] void refuse(const RowBatch& batch, std::size_t row, std::size_t field, const std::string& reason) const;

  const InputPlan& input_;
  std::string place_;
  std::vector<TimeField> times_;
  /// Under `in_order`, for the reading that the rows' own parser does not give.
  std::optional<ValueParser> later_;
  DecimalMark decimal_;
};

}  // namespace weir
