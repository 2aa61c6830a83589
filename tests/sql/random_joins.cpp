#include <fmt/core.h>

#include <algorithm>

#include "sql/random_builder.hpp"

namespace weir::batch {
namespace {

/// One side's columns behind a join. With `keeps_roles`, its event time and its window go on.
Terms behind_join(Terms columns, bool keeps_roles) {
  for (Term& column : columns)
    column = keeps_roles && column.role >= Role::event_time ? column : as_values({column}).front();
  return columns;
}

}  // namespace

struct JobBuilder::Sides {
  Sides(const View& first, const View& second)
      : left(first), right(second), l(first.seen_as("l", 0)), r(second.seen_as("r", first.columns.size())) {}

  [[nodiscard]] Term equal_in(Role role) const {
    return compared(with_role(l, {role}).at(0), "=", with_role(r, {role}).at(0));
  }

  const View& left;
  const View& right;
  /// Over a row of both.
  Terms l;
  Terms r;
};

Terms JobBuilder::join_conditions(const Sides& sides, std::size_t percent_with_key) {
  TermDice left(dice_, sides.l);
  TermDice right(dice_, sides.r);
  Terms conditions;
  for (std::size_t percent = percent_with_key; dice_.chance(percent); percent = 20) {
    Domain domain = left.domain();
    if (std::ranges::count(sides.r, domain, &Term::domain) == 0) domain = Domain::integer;
    const int depth = dice_.chance(25) ? 1 : 0;
    const Term first = left.value(domain, depth);
    const Term second = right.value(domain, depth);
    conditions.push_back(dice_.chance(50) ? compared(first, "=", second) : compared(second, "=", first));
    if (dice_.chance(8)) {
      conditions.back() = {fill("({} IS NOT DISTINCT FROM {})", {first.sql, second.sql}), Domain::boolean,
                           [a = first.value, b = second.value](const Row& row) { return truth(a(row) == b(row)); }};
    }
  }
  if (dice_.chance(conditions.empty() ? 70 : 25)) {
    const Term first = left.column(Domain::integer);
    const std::string symbol = dice_.pick({"<", ">=", "<>"});
    conditions.push_back(compared(first, symbol, right.column(Domain::integer)));
  }
  if (dice_.chance(15)) conditions.push_back(left.condition(0));
  if (dice_.chance(15)) conditions.push_back(right.condition(0));
  return conditions;
}

View& JobBuilder::any_join(const Sides& sides, const Terms& conditions, bool keeps_roles) {
  const std::string kind = dice_.pick({",", "INNER", "LEFT", "LEFT", "RIGHT", "FULL"});
  const bool pads_right = kind == "LEFT" || kind == "FULL";
  const bool pads_left = kind == "RIGHT" || kind == "FULL";
  const bool follows_right = pads_left || (!pads_right && dice_.chance(50));
  const Term on = all_of(conditions);
  const Terms where = dice_.chance(20) ? Terms{TermDice(dice_, sides.l + sides.r).condition()} : Terms{};
  const Rows rows = joined(sides.left.rows, sides.right.rows, on.value,
                           pads_right ? std::optional(sides.right.columns.size()) : std::nullopt,
                           pads_left ? std::optional(sides.left.columns.size()) : std::nullopt);
  const Sql rest =
      kind == "," ? fill("{} l, {} r WHERE {}", {sides.left.name, sides.right.name, all_of(conditions + where).sql})
                  : fill("{} l {} JOIN {} r ON {}{}",
                         {sides.left.name, kind, sides.right.name, on.sql, listed(sql_of(where), " WHERE ")});
  const Terms columns = some_of(behind_join(sides.l, keeps_roles && !follows_right) +
                                behind_join(sides.r, keeps_roles && follows_right && !pads_right));
  View& view =
      add_view("SELECT {} FROM {}", columns, rest, filtered(rows, all_of(where).value), {&sides.left, &sides.right});
  if (!keeps_roles && (pads_left || pads_right)) view.changes = Changes::yes;
  if (!view.having(Role::window_end).empty()) view.grid = follows_right ? sides.right.grid : sides.left.grid;
  return view;
}

View& JobBuilder::bounded_join(const Sides& sides, const Terms& conditions) {
  if (dice_.chance(75)) return any_join(sides, conditions, true);
  const bool is_anti = dice_.chance(50);
  const Term on = all_of(conditions);
  const Rows rows = filtered(sides.left.rows, [&](const Row& row) {
    return truth(matches(row, sides.right.rows, on.value).empty() == is_anti);
  });
  const Sql rest = fill("{} l WHERE {}EXISTS (SELECT * FROM {} r WHERE {})",
                        {sides.left.name, is_anti ? "NOT " : "", sides.right.name, on.sql});
  View& view =
      add_view("SELECT {} FROM {}", some_of(behind_join(sides.l, true)), rest, rows, {&sides.left, &sides.right});
  if (!view.having(Role::window_end).empty()) view.grid = sides.left.grid;
  return view;
}

const View& JobBuilder::join(const View& input) {
  const View& other = other_input(false);
  const Sides sides = dice_.chance(60) ? Sides(input, other) : Sides(other, input);
  return any_join(sides, join_conditions(sides, 85), false);
}

Term JobBuilder::subquery_test(const Sides& sides, const std::string& form, Terms where) {
  const Domain domain = TermDice(dice_, sides.l).domain() == Domain::text ? Domain::text : Domain::integer;
  const Term needle = TermDice(dice_, sides.l).value(domain);
  const Term entry = TermDice(dice_, sides.r).value(domain);
  const std::string function = domain == Domain::text ? "MAX" : dice_.pick({"MIN", "COUNT", "SUM"});
  // One null would leave nothing of NOT IN.
  if (dice_.chance(70)) where.push_back(is_known(entry));
  const Term inside = all_of(where);
  const Sql from = fill("FROM {} r WHERE {}", {sides.right.name, inside.sql});
  const auto entries_for = [&rows = sides.right.rows, inside, entry](const Row& row) {
    Row entries;
    for (const Row& both : matches(row, rows, inside.value)) entries.push_back(entry.value(both));
    return entries;
  };
  if (form == "EXISTS") {
    return {fill("EXISTS (SELECT * {})", {from}), Domain::boolean,
            [=](const Row& row) { return truth(!entries_for(row).empty()); }};
  }
  if (form != "IN") {
    return compared(needle, form,
                    {fill("(SELECT {}({}) {})", {function, entry.sql, from}), domain,
                     [=](const Row& row) { return aggregate(function, entries_for(row), false); }});
  }
  return {fill("{} IN (SELECT {} {})", {needle.sql, entry.sql, from}), Domain::boolean, [=](const Row& row) {
            const Row entries = entries_for(row);
            const Cell wanted = needle.value(row);
            if (entries.empty()) return truth(false);
            if (!is_null(wanted) && std::ranges::find(entries, wanted) != entries.end()) return truth(true);
            return is_null(wanted) || std::ranges::any_of(entries, is_null) ? Cell() : truth(false);
          }};
}

const View& JobBuilder::subquery(const View& input) {
  const View& other = other_input(false);
  const Sides sides = dice_.chance(60) ? Sides(input, other) : Sides(other, input);
  const std::string form = dice_.pick({"EXISTS", "EXISTS", "IN", "IN", "IN", "<=", "<>"});
  const bool is_selected = dice_.chance(25);
  const bool is_negated = dice_.chance(50);
  Terms where{TermDice(dice_, sides.r).condition(0)};
  if (dice_.chance(form == "EXISTS" ? 90 : 35)) {
    // Only a term of WHERE that is a join can compare in any way.
    const bool is_join = !is_selected && (form == "EXISTS" || form == "IN");
    const Term outer = TermDice(dice_, sides.l).column(Domain::integer);
    where = is_join ? join_conditions(sides, 90)
                    : Terms{compared(TermDice(dice_, sides.r).column(Domain::integer), "=", outer)};
  }
  Term test = subquery_test(sides, form, where);
  if (is_negated) test = negated(test);
  Terms columns = some_of(as_values(sides.l));
  if (is_selected) columns.push_back({fill("CAST({} AS INT)", {test.sql}), Domain::integer, test.value});
  View& view =
      add_view("SELECT {} FROM {}", columns,
               fill("{} l{}", {sides.left.name, is_selected ? Sql() : fill(" WHERE {}", {test.sql})}),
               is_selected ? sides.left.rows : filtered(sides.left.rows, test.value), {&sides.left, &sides.right});
  if (is_selected || is_negated || form.starts_with('<')) view.changes = Changes::yes;
  return view;
}

const View& JobBuilder::window_join(const View& input) {
  const View& left = input.grid ? input : windowed(input, any_grid());
  const Sides sides(left, windowed(other_input(true), *left.grid));
  use_.waited_for |= left.tables | sides.right.tables;
  const Terms conditions =
      join_conditions(sides, 70) + Terms{sides.equal_in(Role::window_start), sides.equal_in(Role::window_end)};
  return bounded_join(sides, conditions);
}

const View& JobBuilder::interval_join(const View& input) {
  const View& other = other_input(true);
  Sides sides = dice_.chance(60) ? Sides(input, other) : Sides(other, input);
  use_.waited_for |= input.tables | other.tables;
  // Of each side, only the time goes on.
  for (Terms* columns : {&sides.l, &sides.r})
    std::erase_if(*columns, [](const Term& column) { return column.role >= Role::window_start; });
  const Term left = with_role(sides.l, {Role::event_time}).at(0);
  const Term right = with_role(sides.r, {Role::event_time}).at(0);
  const std::int64_t lower = dice_.pick({-5000, -2000, 0, 0, 1000});
  const std::int64_t upper = lower + dice_.pick({0, 1000, 3000, 8000});
  Terms conditions = join_conditions(sides, 85);
  conditions.push_back(compared(right, lower < upper && dice_.chance(25) ? ">" : ">=", shifted(left, lower)));
  const bool is_open = lower < upper && dice_.chance(25);
  conditions.push_back(dice_.chance(50) ? compared(right, is_open ? "<" : "<=", shifted(left, upper))
                                        : compared(left, is_open ? ">" : ">=", shifted(right, -upper)));
  return bounded_join(sides, conditions);
}

const View& JobBuilder::temporal_join(const View& input) {
  // Equal times need an order of arrival, which only a table has.
  const auto grows = [](const View& table) { return table.changes == Changes::no; };
  const auto known = std::ranges::find_if(tables_, grows);
  const bool is_known = known != tables_.end() && (tables_.size() + 1 >= TableSet().size() || dice_.chance(30));
  const View& history = is_known ? *known : table(true);
  use_.waited_for |= input.tables | history.tables;
  const Sides sides(input, history);
  const Term key = sides.r.at(dice_.below(2));
  const Term version = with_role(sides.r, {Role::event_time}).at(0);
  const Term arrival = with_role(sides.r, {Role::arrival}).at(0);
  const Term time = with_role(sides.l, {Role::event_time}).at(0);
  const Term same_key = compared(TermDice(dice_, sides.l).value(key.domain, 0), "=", key);
  const Terms further = dice_.chance(25) ? Terms{TermDice(dice_, sides.r).condition(0)} : Terms{};
  const bool is_left = dice_.chance(50);

  const Term is_earlier = all_of({same_key, compared(version, "<=", time)});
  Rows rows;
  for (Row row : input.rows) {
    const Rows versions = sorted(matches(row, history.rows, is_earlier.value), {{version.value}, {arrival.value}});
    const bool is_met = !versions.empty() && is_true(all_of(further).value(versions.back()));
    row.resize(sides.l.size() + sides.r.size());
    if (is_met || is_left) rows.push_back(is_met ? versions.back() : row);
  }
  const std::string name = fmt::format("versions{}", views_.size());
  script_.flink += fmt::format(
      "CREATE VIEW {} AS SELECT k, s, x, d, id, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY {} ORDER BY ts "
      "DESC) AS place FROM {}) WHERE place = 1;\n",
      name, key.sql.flink.substr(2), history.name);
  const Sql right{
      fmt::format("{} FOR SYSTEM_TIME AS OF {} AS r ON {}", name, time.sql.flink,
                  all_of(Terms{same_key} + further).sql.flink),
      fmt::format("LATERAL (FROM (FROM {} r WHERE {} ORDER BY r.ts DESC, r.id DESC LIMIT 1) r WHERE {}) r ON TRUE",
                  history.name, is_earlier.sql.duckdb, all_of(further).sql.duckdb)};
  const Terms columns =
      some_of(as_values(with_role(sides.l, {Role::value, Role::identity, Role::arrival}) + sides.r)) + Terms{time};
  return add_view("SELECT {} FROM {}", columns, fill("{} l {}JOIN {}", {input.name, is_left ? "LEFT " : "", right}),
                  rows, {&input, &history});
}

}  // namespace weir::batch
