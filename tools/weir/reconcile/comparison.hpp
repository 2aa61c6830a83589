#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reconcile/columns.hpp"
#include "reconcile/coverage.hpp"
#include "reconcile/report.hpp"
#include "reconcile/sorter.hpp"
#include "reconcile/written.hpp"

namespace weir::reconcile {

/// Takes the written and the offline rows in any order, and sorts them together by what identifies a row.
class Comparison {
 public:
  /// With a `coverage`, which outlives it, rows that the input does not speak for are left as they are.
  Comparison(const Columns& columns, Tolerance tolerance, const Workspace& workspace, const Coverage* coverage);

  void add_written(std::span<const Value> row, int sign);
  void add_offline(std::span<const Value> row, Rank rank, int sign);
  /// Passes on the rows that make the written ones right. Of one identity, those to take back come first.
  [[nodiscard]] Report finish(const WrittenCallback& on_correction);

 private:
  /// The packed columns that do not identify a row, and how many such rows there are.
  struct Rows {
    std::string rest;
    std::int64_t count = 0;
    /// Further ones, which have been set against rows that differ too much.
    std::int64_t wrong = 0;
  };
  class Unpacked;

  void add_record(std::span<const Value> row, const std::array<Value, 2>& side, int sign);
  void take(std::string_view record);
  void keep_one_offline_row();
  void pair_up(Rows& written, Rows& offline, Report& report);
  void settle(Report& report, const WrittenCallback& on_correction);
  [[nodiscard]] bool is_beyond_input() const;
  [[nodiscard]] Rows* find_written(const std::string& rest);
  [[nodiscard]] std::vector<Verdict> judge(std::span<const Value> written, std::span<const Value> offline) const;
  void correct(const Rows& rows, int sign, Report& report, const WrittenCallback& on_correction) const;

  const Columns& columns_;
  Tolerance tolerance_;
  const Coverage* coverage_;
  Sorter sorter_;
  std::string record_;
  /// By column: the largest offline float, as a measure of what rounding can leave of a sum that cancels.
  std::vector<double> largest_;

  // The identity that is being read. The net rows of each side are in the order of their other columns.
  std::string identity_;
  std::vector<Rows> written_;
  std::vector<Rows> offline_;
  std::string offline_rank_;
};

}  // namespace weir::reconcile
