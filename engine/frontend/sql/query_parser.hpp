#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "frontend/expression/expression_parser.hpp"
#include "frontend/sql/statements.hpp"

namespace weir {

/// Reads queries, and the small parts that other statements share with them.
class QueryParser : public ExpressionParser {
 public:
  explicit QueryParser(const JobText& job);

  /// Starts the count of a statement's joins.
  void begin_statement() noexcept { joins_ = 0; }
  [[nodiscard]] bool begins_query(std::size_t ahead) const;
  [[nodiscard]] bool opens_query(std::size_t ahead) const override;
  QuerySyntax query();

  Name identifier(std::string_view wanted);
  Name table_name();
  /// In brackets.
  std::vector<Name> column_names();
  Name quoted_text(std::string_view wanted);
  /// In brackets.
  std::vector<Option> options();
  /// Passes over a hint, if one is next, and returns its OPTIONS.
  std::vector<Option> hints();

 private:
  // query_parser.cpp
  std::shared_ptr<const QuerySyntax> bracketed_query() override;
  std::shared_ptr<const OverSyntax> over() override;
  void enter_level();
  void count_join();
  std::vector<ViewSyntax> with_clause();
  void set_operations(QuerySyntax& left, bool only_intersect);
  void add_operand(QuerySyntax& operation, QuerySyntax operand);
  void query_term(QuerySyntax& term);
  void values(QuerySyntax& rows);
  void select(SelectSyntax& result);
  using GroupingSets = std::vector<std::vector<std::size_t>>;
  void group_by(SelectSyntax& result);
  GroupingSets grouping_element(SelectSyntax& result);
  std::vector<std::size_t> grouping_keys(SelectSyntax& result);
  void limit_grouping_sets(std::size_t count);
  void order_and_limit(QuerySyntax& result);
  std::vector<OrderSyntax> order_by();
  OverSyntax window_definition();
  void frame(OverSyntax& window);
  Name alias();

  // from_parser.cpp
  void joined_tables(FromSyntax& left);
  bool join_words(FromSyntax& join, bool& needs_condition);
  void table(FromSyntax& result);
  void table_primary(FromSyntax& result);
  void window_function(FromSyntax& result);
  void window_input(FromSyntax& window);

  std::size_t levels_ = 0;
  std::size_t joins_ = 0;
};

}  // namespace weir
