#include "sql/random_terms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

namespace weir::batch {
namespace {

/// Null if either is.
template <typename Function>
Term strict(Sql sql, Domain domain, const Term& left, const Term& right, Function function) {
  return {std::move(sql), domain, [first = left.value, second = right.value, function](const Row& row) {
            const Cell a = first(row);
            const Cell b = second(row);
            return is_null(a) || is_null(b) ? Cell() : Cell(function(a, b));
          }};
}

/// AND if `settles` is false, and otherwise OR.
Term connected(const Term& left, const Term& right, bool settles) {
  return {fill(settles ? "({} OR {})" : "{} AND {}", {left.sql, right.sql}), Domain::boolean,
          [first = left.value, second = right.value, settled = truth(settles)](const Row& row) {
            const Cell a = first(row);
            if (a == settled) return a;
            const Cell b = second(row);
            return is_null(a) && b != settled ? a : b;
          }};
}

Term chosen(Sql sql, const Term& condition, const Term& then, const Term& otherwise) {
  return {std::move(sql), then.domain,
          [test = condition.value, first = then.value, second = otherwise.value](const Row& row) {
            return is_true(test(row)) ? first(row) : second(row);
          }};
}

Term fixed(Sql sql, Domain domain, const Cell& cell) {
  return {std::move(sql), domain, [cell](const Row&) { return cell; }};
}

}  // namespace

Sql fill(const std::string& pattern, std::initializer_list<Sql> parts) {
  Sql result;
  std::size_t from = 0;
  for (const Sql& part : parts) {
    const std::size_t gap = pattern.find("{}", from);
    result.flink += pattern.substr(from, gap - from) + part.flink;
    result.duckdb += pattern.substr(from, gap - from) + part.duckdb;
    from = gap + 2;
  }
  return {result.flink + pattern.substr(from), result.duckdb + pattern.substr(from)};
}

Sql listed(const std::vector<Sql>& parts, const std::string& before) {
  Sql result;
  for (const Sql& part : parts) result = fill("{}{}{}", {result, &part == parts.data() ? before : ", ", part});
  return result;
}

std::string seconds(std::int64_t milliseconds) { return fmt::format("INTERVAL '{}' SECOND", milliseconds / 1000); }

std::string cell_text(const Cell& cell, Domain domain) {
  if (is_null(cell)) return {};
  if (domain == Domain::text) return std::get<std::string>(cell);
  const std::int64_t value = number(cell);
  if (domain == Domain::money)
    return fmt::format("{}{}.{:02}", value < 0 ? "-" : "", std::abs(value) / 100, std::abs(value) % 100);
  if (domain != Domain::time) return std::to_string(value);
  const std::chrono::sys_time<std::chrono::milliseconds> time{std::chrono::milliseconds(value)};
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day day(midnight);
  const std::chrono::hh_mm_ss clock(time - midnight);
  return fmt::format("{}-{:02}-{:02} {:02}:{:02}:{:02}.{:03}", int{day.year()}, unsigned{day.month()},
                     unsigned{day.day()}, clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

Terms operator+(Terms left, const Terms& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

std::vector<Sql> sql_of(const Terms& terms) {
  std::vector<Sql> all;
  for (const Term& term : terms) all.push_back(term.sql);
  return all;
}

Formulas formulas_of(const Terms& terms) {
  Formulas all;
  for (const Term& term : terms) all.push_back(term.value);
  return all;
}

Terms with_role(Terms terms, std::initializer_list<Role> roles) {
  std::erase_if(terms, [&](const Term& term) { return std::ranges::find(roles, term.role) == roles.end(); });
  return terms;
}

Terms as_values(Terms terms) {
  for (Term& term : terms) {
    if (term.role >= Role::event_time) term.sql.flink = "CAST(" + term.sql.flink + " AS TIMESTAMP(3))";
    term.role = Role::value;
  }
  return terms;
}

Term compared(const Term& left, const std::string& symbol, const Term& right) {
  const auto allows = [&](char sign) { return symbol.find(sign) != std::string::npos; };
  return strict(fill("{} {} {}", {left.sql, symbol, right.sql}), Domain::boolean, left, right,
                [less = allows('<'), equal = allows('='), greater = allows('>')](const Cell& a, const Cell& b) {
                  return truth(a == b ? equal : a < b ? less : greater);
                });
}

Term all_of(const Terms& conditions) {
  if (conditions.empty()) return fixed("TRUE", Domain::boolean, truth(true));
  Term result = conditions.front();
  for (std::size_t i = 1; i < conditions.size(); ++i) result = connected(result, conditions[i], false);
  return result;
}

Term negated(const Term& condition) {
  return strict(fill("NOT ({})", {condition.sql}), Domain::boolean, condition, constant(0),
                [](const Cell& cell, const Cell& zero) { return truth(cell == zero); });
}

Term is_known(const Term& term) {
  return {fill("{} IS NOT NULL", {term.sql}), Domain::boolean,
          [value = term.value](const Row& row) { return truth(!is_null(value(row))); }};
}

Term constant(std::int64_t value) { return fixed(std::to_string(value), Domain::integer, value); }

Term timestamp(std::int64_t milliseconds) {
  return fixed("TIMESTAMP '" + cell_text(milliseconds, Domain::time) + "'", Domain::time, milliseconds);
}

Term shifted(const Term& time, std::int64_t milliseconds) {
  if (milliseconds == 0) return time;
  return strict(fill("{} {} {}", {time.sql, milliseconds < 0 ? "-" : "+", seconds(std::abs(milliseconds))}),
                Domain::time, time, constant(milliseconds),
                [](const Cell& a, const Cell& b) { return number(a) + number(b); });
}

Term TermDice::literal(Domain domain) {
  if (domain == Domain::integer) return constant(dice_.between(0, 4));
  if (domain == Domain::text) {
    const std::string text = dice_.pick({"a", "b", "longer_than_a_cell_holds"});
    return fixed("CAST('" + text + "' AS STRING)", domain, text);
  }
  const Cell cell = dice_.between(0, 500);
  return fixed(fmt::format("CAST('{}' AS {})", cell_text(cell, domain),
                           domain == Domain::time ? "TIMESTAMP(3)" : "DECIMAL(10, 2)"),
               domain, cell);
}

Domain TermDice::domain() {
  const Terms any = keys(1, 1);
  return any.empty() || dice_.chance(25) ? Domain::integer : any.front().domain;
}

Term TermDice::column(Domain domain) {
  Terms fitting = with_role(columns_, {Role::value, Role::identity});
  if (dice_.chance(20)) fitting = fitting + with_role(columns_, {Role::arrival});
  std::erase_if(fitting, [&](const Term& term) { return term.domain != domain; });
  return fitting.empty() ? literal(domain) : as_values({dice_.pick(fitting)}).front();
}

Term TermDice::value(Domain domain, int depth) {
  if (depth == 0 || dice_.chance(55)) return column(domain);
  const Term first = value(domain, depth - 1);
  const Term second = dice_.chance(50) ? literal(domain) : column(domain);
  const std::size_t form = dice_.below(domain == Domain::integer ? 5 : domain == Domain::text ? 3 : 2);
  if (form == 0) return chosen(fill("COALESCE({}, {})", {first.sql, second.sql}), is_known(first), first, second);
  if (form == 1) {
    const Term test = condition(0);
    return chosen(fill("CASE WHEN {} THEN {} ELSE {} END", {test.sql, first.sql, second.sql}), test, first, second);
  }
  if (domain == Domain::text) {
    return strict(fill("({} || {})", {first.sql, second.sql}), domain, first, second,
                  [](const Cell& a, const Cell& b) { return std::get<std::string>(a) + std::get<std::string>(b); });
  }
  if (form == 2) {
    return strict(fill("({} - {})", {first.sql, second.sql}), domain, first, second,
                  [](const Cell& a, const Cell& b) { return number(a) - number(b); });
  }
  const Term divisor = constant(dice_.between(2, 5));
  return strict(fill("MOD({}, {})", {first.sql, divisor.sql}), domain, first, divisor,
                [](const Cell& a, const Cell& b) { return number(a) % number(b); });
}

Term TermDice::condition(int depth) {
  if (depth > 0 && dice_.chance(35)) {
    const Term first = condition(depth - 1);
    const Term second = condition(depth - 1);
    return dice_.chance(70) ? connected(first, second, true) : negated(connected(negated(first), second, false));
  }
  const Term left = value(domain(), depth);
  if (dice_.chance(15)) return is_known(left);
  const std::string symbol = dice_.pick({"<>", "<>", "<>", ">=", ">=", ">", "<="});
  const Term other = column(left.domain);
  return compared(left, symbol, other.sql.flink != left.sql.flink && dice_.chance(30) ? other : literal(left.domain));
}

Terms TermDice::keys(std::size_t least, std::size_t most) {
  Terms left = with_role(columns_, {Role::value, Role::identity});
  std::erase_if(left, [](const Term& term) { return term.domain == Domain::time; });
  Terms drawn;
  for (std::size_t count = least + dice_.below(most - least + 1); count > 0 && !left.empty(); --count) {
    // The first columns tend to have the fewest values.
    const auto key = left.begin() + static_cast<std::ptrdiff_t>(dice_.below(dice_.below(left.size()) + 1));
    drawn.push_back(*key);
    left.erase(key);
  }
  return as_values(drawn);
}

Aggregate TermDice::aggregate(const Terms& order, bool is_over) {
  std::string function = dice_.pick({"COUNT", "COUNT", "SUM", "SUM", "MIN", "MAX", "AVG"});
  const bool is_ordered = !order.empty() && dice_.chance(20);
  if (is_ordered) function = dice_.pick({"FIRST_VALUE", "LAST_VALUE"});
  Domain domain = this->domain();
  if (function == "AVG" || (function == "SUM" && domain == Domain::text)) domain = Domain::integer;
  const bool counts_all = function == "COUNT" && dice_.chance(40);
  const Term argument = counts_all ? fixed("*", domain, truth(true)) : value(domain);
  const bool is_distinct = !counts_all && !is_ordered && dice_.chance(function == "COUNT" ? 50 : 15);
  const Terms filter = !is_over && !is_ordered && dice_.chance(20) ? Terms{condition(0)} : Terms{};

  const Sql rest = fill("({}{}){}", {is_distinct ? "DISTINCT " : "", argument.sql,
                                     filter.empty() ? Sql() : fill(" FILTER (WHERE {})", {filter.front().sql})});
  Sql sql = fill("{}{}", {function, rest});
  const std::string& written = argument.sql.duckdb;
  if (function == "AVG")
    sql.duckdb = fmt::format("CAST(TRUNC(AVG{}{}) AS BIGINT)", rest.duckdb, is_over ? " OVER w" : "");
  if (is_ordered) {
    sql.duckdb = is_over ? fmt::format("{}({} IGNORE NULLS)", function, written)
                         : fmt::format("{0}({1} ORDER BY {2}) FILTER ({1} IS NOT NULL)",
                                       function.substr(0, function.find('_')), written, listed(sql_of(order)).duckdb);
  }
  if (is_over) sql = fill("{}{}", {sql, {" OVER w", function == "AVG" ? "" : " OVER w"}});

  std::vector<Order> by;
  for (const Term& key : is_ordered ? order : Terms{}) by.push_back({key.value});
  return {sql, function == "COUNT" ? Domain::integer : domain,
          [function, is_distinct, by, value = argument.value, wanted = all_of(filter).value](const Rows& rows) {
            Row values;
            for (const Row& row : by.empty() ? rows : sorted(rows, by)) {
              if (is_true(wanted(row))) values.push_back(value(row));
            }
            return batch::aggregate(function, values, is_distinct);
          }};
}

}  // namespace weir::batch
