#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "random/dice.hpp"
#include "sql/batch.hpp"

// Random expressions: their SQL, and how to work them out.

namespace weir::batch {

using reference::Dice;

/// The same thing in both dialects.
struct Sql {
  Sql(const char* both = "") : flink(both), duckdb(both) {}
  Sql(const std::string& both) : flink(both), duckdb(both) {}
  Sql(std::string for_flink, std::string for_duckdb) : flink(std::move(for_flink)), duckdb(std::move(for_duckdb)) {}

  std::string flink;
  std::string duckdb;
};

/// Puts the parts in place of each `{}`, in order. Parts in braces are made in order too, so they may throw dice.
[[nodiscard]] Sql fill(const std::string& pattern, std::initializer_list<Sql> parts);
[[nodiscard]] Sql listed(const std::vector<Sql>& parts, const std::string& before = "");
[[nodiscard]] std::string seconds(std::int64_t milliseconds);

enum class Domain : std::uint8_t { integer, text, money, time, boolean };

/// As weir writes it. Null is empty.
[[nodiscard]] std::string cell_text(const Cell& cell, Domain domain);

enum class Role : std::uint8_t {
  value,
  /// A value that rises in the order in which one table's rows were read.
  arrival,
  /// A value. No two rows agree in their time and in all of these.
  identity,
  event_time,
  window_start,
  window_end,
};

struct Term {
  Sql sql;
  Domain domain = Domain::integer;
  Formula value{};
  Role role = Role::value;
};
using Terms = std::vector<Term>;

struct Aggregate {
  Sql sql;
  Domain domain = Domain::integer;
  Fold value{};
};

[[nodiscard]] Terms operator+(Terms left, const Terms& right);
[[nodiscard]] std::vector<Sql> sql_of(const Terms& terms);
[[nodiscard]] Formulas formulas_of(const Terms& terms);
/// None or one, but any number for `identity`.
[[nodiscard]] Terms with_role(Terms terms, std::initializer_list<Role> roles);
/// With no role. An event time becomes a plain timestamp.
[[nodiscard]] Terms as_values(Terms terms);

[[nodiscard]] Term compared(const Term& left, const std::string& symbol, const Term& right);
/// With AND. TRUE if there are none.
[[nodiscard]] Term all_of(const Terms& conditions);
[[nodiscard]] Term negated(const Term& condition);
[[nodiscard]] Term is_known(const Term& term);
[[nodiscard]] Term constant(std::int64_t value);
[[nodiscard]] Term timestamp(std::int64_t milliseconds);
[[nodiscard]] Term shifted(const Term& time, std::int64_t milliseconds);

/// Draws terms over some columns.
class TermDice {
 public:
  TermDice(Dice& dice, Terms columns) : dice_(dice), columns_(std::move(columns)) {}

  /// Mostly one that a column has. Never a time.
  Domain domain();
  /// A column of that domain if there is one, and otherwise a constant. Never an event time or a window's bound.
  Term column(Domain domain);
  Term value(Domain domain, int depth = 1);
  /// Most rows meet it.
  Term condition(int depth = 1);
  /// Different columns, with no times among them.
  Terms keys(std::size_t least, std::size_t most);
  /// With `order`, it may be FIRST_VALUE or LAST_VALUE.
  Aggregate aggregate(const Terms& order, bool is_over);

 private:
  Term literal(Domain domain);

  Dice& dice_;
  Terms columns_;
};

}  // namespace weir::batch
