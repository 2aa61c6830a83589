#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "frontend/sql/catalog.hpp"
#include "plan/relational/properties.hpp"
#include "plan/relational/relation.hpp"

namespace weir {

/// A relation, with its columns as a query sees them. Their nodes are symbols.
struct BoundRows {
  struct Column {
    /// The name or alias that may stand before it.
    std::string table{};
    Typed value{};
    /// USING has put another in its place, so it needs that name.
    bool is_hidden = false;
  };

  RelationPtr relation{};
  std::vector<Column> columns{};
  /// What puts the rows in order where the query does not say, as far as the relation still has them.
  std::optional<Symbol> event_time{};
  std::optional<Symbol> arrival{};
  /// Of the table that it reads.
  std::vector<Symbol> primary_key{};
};

/// What a subquery's WHERE may read of the query round it, and what comes of that.
struct Correlation {
  const BoundRows& outer;
  /// The terms that read it. They are left to a join.
  std::vector<NodeId> terms{};
  /// It is an aggregate with no GROUP BY: what its first column is if there are no rows.
  std::optional<NodeId> of_no_rows{};
};

/// A table that is asked for keys.
struct BoundLookup {
  /// By part of the key: whether the two sides differ in scale.
  std::vector<bool> splits_key{};
  bool has_primary_key = false;
  /// Its key is known only behind an operator with state.
  bool is_read_late = false;
  std::string_view written{};
};

/// Turns queries into relations. A view is bound anew each time it is read. Every call refuses a mistake at its place.
class QueryBinder {
 public:
  explicit QueryBinder(Catalog& catalog);

  Catalog& catalog;
  Symbols symbols;
  ExpressionBinder expressions;
  /// It fills in `sources` and `lookups`.
  TableUses uses;
  /// As in `uses`. A cell of a looked-up row has its field as `index`, and 1 + its table as `bits`.
  std::vector<BoundLookup> lookups;

  /// The queries that are bound after this can read it.
  void add_view(const ViewSyntax& view);
  /// Finds the mistakes of the views that no query has read. It may add to `uses`.
  void check_unread_views();

  BoundRows bind(const QuerySyntax& query, Correlation* correlation = nullptr);
  BoundRows bind(const FromSyntax& from);
  /// What a SELECT with no FROM reads: one row with no columns.
  BoundRows one_row(std::string_view written);
  /// UNION ALL.
  BoundRows unite(std::vector<BoundRows> inputs, std::string_view written);
  /// Adds window_start, window_end and window_time. `kind` is as in `FromSyntax`.
  WindowColumns add_windows(BoundRows& rows, const std::string& kind, const Typed& time,
                            std::span<const Syntax> intervals, std::vector<Symbol> partition_by,
                            std::string_view written);

  /// The column that a name means, or empty. Refuses one that is ambiguous.
  [[nodiscard]] std::optional<Typed> find(const BoundRows& rows, const Syntax& name) const;
  [[noreturn]] void refuse_unknown(const BoundRows& rows, const Syntax& name) const;
  /// Refuses an aggregate, OVER, a subquery, or a function that only some clause has.
  void refuse_misplaced(const Syntax& syntax) const;
  /// For an expression that may read only these columns.
  [[nodiscard]] ExpressionBinder::Resolver resolver_for(const BoundRows& rows);
  /// PROCTIME(), as a column that windows can go by if the rows have one.
  std::optional<Typed> clock_of(const BoundRows& rows, const Syntax& call) const;
  /// Whether a column is some PROCTIME(), even if windows can no longer go by it.
  [[nodiscard]] bool is_clock(Symbol column) const { return clocks_.contains(column); }
  /// Whether it is read behind an operator with state, or anew for a row that is taken back.
  [[nodiscard]] bool is_late_clock(Symbol column) const { return late_clocks_.contains(column); }
  /// In ticks. Refuses all but an interval of days or less that is a constant.
  std::int64_t ticks_of_interval(const Typed& interval, std::string_view written) const;

  /// The same value as symbols.
  Typed define(Typed value, Definitions& columns);
  /// Keeps one of each set of equal rows.
  void make_distinct(BoundRows& rows, std::string_view written) const;
  /// Has only the left rows' order, and the columns of both unless it is a semi or anti join.
  void join(BoundRows& left, BoundRows right, relational::Join join, std::string_view written);
  [[nodiscard]] Properties properties(const BoundRows& rows) const { return properties_of(symbols, *rows.relation); }
  /// The event time and the arrival number, as far as the rows have them.
  [[nodiscard]] std::vector<Symbol> order_of(const BoundRows& rows) const;

  [[noreturn]] void refuse(std::string_view written, std::string_view message) const {
    catalog.job().refuse(written, message);
  }

 private:
  /// A view, and those that its own query can read.
  struct View {
    const ViewSyntax* syntax;
    View* earlier;
    bool is_read = false;
  };

  void count_relation(std::string_view written, std::size_t count = 1);
  [[nodiscard]] std::optional<Symbol> clock_in(const Properties& rows) const;
  BoundRows bind_operands(const QuerySyntax& query);
  /// Turns a union of the operands into their INTERSECT or EXCEPT.
  void compare_operands(BoundRows& rows, const QuerySyntax& query);
  /// Counts each set of equal rows from 1, in a column that it returns.
  Symbol number_repeats(RelationPtr& relation, const std::vector<Symbol>& columns, std::string_view written);
  BoundRows bind_view(View& view);
  BoundRows bind_item(const FromSyntax& from);
  BoundRows bind_table(const FromSyntax& from);
  [[nodiscard]] View* view_of(const FromSyntax& from) const;
  const TableSyntax& table_of(const FromSyntax& from);
  BoundRows scan(const TableSyntax& table, std::string_view written);
  /// Rows that change have no watermark, so any timestamp column of theirs serves as a time.
  [[nodiscard]] bool is_time_of_changes(const BoundRows& rows, const Typed& time) const {
    return time.type.is_time() && time.type.kind != SqlType::Kind::date && symbols.is_symbol(time.node) &&
           properties(rows).has_changes;
  }
  BoundRows bind_window_function(const FromSyntax& from);
  BoundRows bind_join(const FromSyntax& from);
  /// Of ON or USING. `both` gains the columns that USING makes of two, which `merged` defines.
  std::vector<NodeId> bind_terms(const FromSyntax& from, BoundRows& both, std::size_t left_columns,
                                 Definitions& merged);
  relational::Join::AsOf bind_versions(const FromSyntax& from, Symbol time, const BoundRows& left, BoundRows& right,
                                       relational::Join& matches);
  BoundRows bind_lookup(const FromSyntax& from, BoundRows left);
  /// Takes the key out of the terms, and returns the row that `left` then has for it, and its place in `lookups`.
  std::pair<Symbol, std::size_t> look_up(const TableSyntax& table, const TableInput& input, const BoundRows& right,
                                         BoundRows& left, std::vector<NodeId>& terms, std::string_view written);
  void rename(BoundRows& rows, const Name& table, const std::vector<Name>& columns) const;

  std::deque<View> views_;
  /// The newest that can be read here.
  View* visible_ = nullptr;
  /// A table with no rows, for `one_row`.
  std::optional<TableSyntax> empty_table_;
  /// The rows of the queries round the subquery that is being bound.
  std::vector<const BoundRows*> outer_rows_;
  /// PROCTIME() as a plain function, and the columns that are it or a scan's clock.
  std::optional<NodeId> now_;
  SymbolSet clocks_;
  SymbolSet late_clocks_;
  std::size_t relations_ = 0;
  std::size_t depth_ = 0;
};

/// The symbols of a value and of all its members.
void append_leaves(const Typed& value, std::vector<NodeId>& to);
[[nodiscard]] std::vector<NodeId> leaves_of(const BoundRows& rows);

/// window_start, window_end and window_time, of windows by a time of this type.
[[nodiscard]] std::array<Typed, 3> typed_window(const WindowColumns& window, SqlType time);
/// With or without FILTER.
[[nodiscard]] bool is_aggregate_call(const Syntax& syntax);

/// SELECT, with the ORDER BY and LIMIT of its query.
BoundRows bind_select(QueryBinder& binder, const QuerySyntax& query, Correlation* correlation);
/// ORDER BY and LIMIT. `order` has a value for each entry.
void bind_order(QueryBinder& binder, const QuerySyntax& query, const std::vector<Typed>& order, BoundRows& rows);
/// The same, for a query whose ORDER BY can read only the columns of its result.
void bind_order(QueryBinder& binder, const QuerySyntax& query, BoundRows& rows);
/// The column that an entry of ORDER BY names or numbers, if it does.
[[nodiscard]] const Typed* output_column(const QueryBinder& binder, const std::vector<Typed>& columns,
                                         const Syntax& entry);

}  // namespace weir
