#pragma once

#include <bitset>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "sql/random_job.hpp"
#include "sql/random_terms.hpp"

namespace weir::batch {

using TableSet = std::bitset<4>;

/// A table or a view, with its rows.
struct View {
  std::string name{};
  /// Their SQL is their name.
  Terms columns{};
  Rows rows{};
  Changes changes = Changes::no;
  /// No two rows agree in their time and their `identity` columns, even if there are none of those.
  bool has_identity = false;
  /// Of its `window_start` and `window_end`.
  std::optional<Grid> grid{};
  TableSet tables{};

  [[nodiscard]] Terms having(Role role) const { return with_role(columns, {role}); }
  [[nodiscard]] bool has_time() const { return !having(Role::event_time).empty(); }
  [[nodiscard]] Term time() const { return having(Role::event_time).at(0); }
  /// As one side of a join, whose cells begin at `first`.
  [[nodiscard]] Terms seen_as(const std::string& alias, std::size_t first) const;
};

/// What a job does with the times of its tables, which decides what becomes of their late rows.
struct TimeUse {
  /// These feed an operator that waits for the watermark, so late rows are dropped.
  TableSet waited_for;
  /// These are only ordered by time. They get no late rows, since either verdict would be right.
  TableSet ordered;
};

/// How all tables of a job tell the time.
struct Times {
  /// Of their first rows.
  std::int64_t start = 0;
  /// If set, the files have instants, and the job's zone is this far ahead of UTC.
  std::optional<std::int64_t> zone_offset{};
  /// A column that is always null has this many digits, which makes the job's ticks finer.
  int digits = 3;
};

/// Draws a job, and works out each view's rows as it goes. What it draws does not depend on the rows.
class JobBuilder {
 public:
  /// `use` is that of an earlier builder with the same seed.
  JobBuilder(const Recipe& recipe, TimeUse use) : recipe_(recipe), dice_(recipe.seed), known_use_(use) {}

  RandomJob build();
  [[nodiscard]] TimeUse time_use() const { return use_; }

 private:
  /// The rows of a FROM clause.
  struct Source {
    Sql sql;
    Terms columns;
    Rows rows;
    /// A WHERE would come before its sessions are cut.
    bool is_older_session = false;
  };

  // random_job.cpp
  void settings();
  const View& table(bool must_grow);
  const View& other_input(bool needs_time);
  const View& add_stage(Stage stage, const View& input);
  void add_output(const View& view, const std::string& name);
  /// `pattern` is a query with `{}` for its columns, and then for `rest`.
  View& add_view(const std::string& pattern, const Terms& columns, const Sql& rest, const Rows& rows,
                 std::initializer_list<const View*> inputs);
  /// All that have a role, and some others, of which one is an int.
  Terms some_of(const Terms& columns);

  // random_stages.cpp
  const View& projection(const View& input);
  const View& union_all(const View& input);
  const View& set_operation(const View& input);
  View& grouping(const View& input, const Source& source, const Terms& keys, const Sql& group_by, const Terms& order);
  const View& group_by(const View& input);
  Grid any_grid();
  static Source windows_of(const View& input, Grid grid);
  const View& window_rows(const View& input, Grid grid);
  const View& window_aggregate(const View& input, Grid grid);
  const View& windowed(const View& input, Grid grid);
  const View& session(const View& input);
  View& ranking(const View& input, const Terms& keys);
  const View& top(const View& input);
  const View& window_top(const View& input);
  const View& keep_one(const View& input);
  const View& over(const View& input);

  // random_joins.cpp
  struct Sides;
  Terms join_conditions(const Sides& sides, std::size_t percent_with_key);
  View& any_join(const Sides& sides, const Terms& conditions, bool keeps_roles);
  View& bounded_join(const Sides& sides, const Terms& conditions);
  Term subquery_test(const Sides& sides, const std::string& form, Terms where);
  const View& join(const View& input);
  const View& subquery(const View& input);
  const View& window_join(const View& input);
  const View& interval_join(const View& input);
  const View& temporal_join(const View& input);

  const Recipe& recipe_;
  Dice dice_;
  TimeUse known_use_;
  TimeUse use_;
  std::deque<View> tables_;
  std::deque<View> views_;
  std::size_t column_count_ = 0;
  Times times_;
  Sql script_;
  RandomJob job_;
};

}  // namespace weir::batch
