#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "expr/evaluator.hpp"
#include "operators/aggregate/group_table.hpp"
#include "operators/result_columns.hpp"
#include "operators/row_encoder.hpp"

namespace weir {

/// Takes encoded rows, and how many they are.
using RowsOut = std::function<void(std::string_view, std::size_t)>;

/// Turns groups into one output's rows: `having`, `top` and the columns.
class GroupWriter {
 public:
  GroupWriter(const Plan& plan, const OutputPlan& output, const Timeline& timeline, const Tables& tables,
              const RowEncoder& encoder, RowsOut out, Account& account);

  /// Writes a window's groups. Returns whether it is done; until then, call it again with the same unchanged table.
  bool write(GroupTable& table, const Window& window, Work& budget);

  /// Appends a group's results as cells. Returns false, and appends nothing, if the group makes no row.
  bool pack_results(GroupTable& table, GroupTable::Group* group, Bytes& results) const;
  /// Writes one row of a correction.
  void write_packed(const Window& window, std::string_view group, std::string_view results, int sign);

 private:
  enum class Phase : std::uint8_t { idle, ranking, writing };

  [[nodiscard]] bool makes_row(GroupTable::Group& group) const noexcept {
    return GroupTable::rows_of(group) > 0 || output_.empty_windows;
  }
  void load_groups(GroupTable& table, const Window& window, Work& budget);
  void begin_frame(const Window& window, std::size_t rows);
  void rank_rows();
  void keep_top_rows();
  void write_rows(int sign);

  const OutputPlan& output_;
  const Timeline& timeline_;
  const RowEncoder& encoder_;
  RowsOut out_;
  Evaluator evaluator_;
  ResultColumns results_;
  ColumnSet frame_;
  /// How often each row of the frame is written.
  std::array<std::int64_t, batch_rows> copies_{};
  Bytes encoded_{batch_rows * 128};

  Phase phase_ = Phase::idle;
  GroupTable::Group* next_ = nullptr;
  Ranker ranker_;
  /// The best values so far, and how many rows have each: just enough of them to make n rows.
  std::pmr::map<std::pmr::string, std::int64_t, BestFirst> top_;
  std::int64_t top_rows_ = 0;
};

}  // namespace weir
