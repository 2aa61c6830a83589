#include <fmt/core.h>

#include <algorithm>

#include "sql/random_builder.hpp"

// The stages that have one input, and the set operations.

namespace weir::batch {
namespace {

/// What leaves no two rows of a partition in doubt: the time, and for equal times the order of arrival. It is empty if
/// there is no such order.
Terms time_order(const View& view, const Terms& keys) {
  if (!view.has_time() || view.changes != Changes::no) return {};
  if (const Terms arrival = view.having(Role::arrival); !arrival.empty()) return Terms{view.time()} + arrival;
  const auto is_key = [&](const Term& column) {
    return std::ranges::any_of(keys, [&](const Term& key) { return key.sql.flink == column.sql.flink; });
  };
  return view.has_identity && std::ranges::all_of(view.having(Role::identity), is_key) ? Terms{view.time()} : Terms{};
}

/// Flink's order by time has no second column.
Sql time_order_sql(const Terms& order, const std::string& direction) {
  std::vector<Sql> keys;
  for (const Term& key : order) keys.push_back(fill("{}{}", {key.sql, direction}));
  return {keys.front().flink, listed(keys).duckdb};
}

/// Behind a keyed stage, the order of arrival is lost.
Terms reordered(Terms columns) {
  for (Term& column : columns) column.role = column.role == Role::arrival ? Role::value : column.role;
  return columns;
}

Terms without_windows(Terms columns) {
  for (Term& column : columns) column = column.role >= Role::window_start ? as_values({column}).front() : column;
  return columns;
}

/// The columns of a window function. The old time is a plain timestamp there.
Terms with_bounds(const View& input) {
  const std::size_t first = input.columns.size();
  return as_values(input.columns) + Terms{{"window_start", Domain::time, cell_at(first), Role::window_start},
                                          {"window_end", Domain::time, cell_at(first + 1), Role::window_end},
                                          {"window_time", Domain::time, cell_at(first + 2), Role::event_time}};
}

Terms bounds_of(const Terms& columns) {
  return with_role(columns, {Role::window_start, Role::window_end, Role::event_time});
}

Terms identifying(Terms keys) {
  for (Term& key : keys) key.role = Role::identity;
  return keys;
}

/// Turns a window function's bounds into those of the older form, such as GROUP BY TUMBLE(ts, ...).
Sql in_older_form(const std::string& function, const std::string& arguments, const Terms& keys, Terms& bounds) {
  const std::string duckdb = listed(sql_of(keys + bounds)).duckdb;
  for (Term& bound : bounds) {
    const char* part = bound.role == Role::window_start ? "START" : bound.role == Role::window_end ? "END" : "ROWTIME";
    bound.sql.flink = fmt::format("{}_{}({})", function, part, arguments);
    if (bound.role != Role::event_time) bound.role = Role::value;
  }
  return {listed(sql_of(keys + Terms{{fmt::format("{}({})", function, arguments)}})).flink, duckdb};
}

}  // namespace

const View& JobBuilder::projection(const View& input) {
  TermDice draw(dice_, input.columns);
  Terms columns = some_of(input.columns);
  columns.push_back(draw.value(dice_.pick({Domain::integer, Domain::integer, Domain::text, Domain::money}), 2));
  Terms where = dice_.chance(70) ? Terms{draw.condition()} : Terms{};
  for (const Term& column : input.columns) {
    if (column.domain == Domain::time && dice_.chance(15))
      where = {all_of(where + Terms{compared(column, ">", timestamp(times_.start + 6000))})};
  }
  View& view = add_view("SELECT {} FROM {}", columns, fill("{}{}", {input.name, listed(sql_of(where), " WHERE ")}),
                        filtered(input.rows, all_of(where).value), {&input});
  view.has_identity = input.has_identity;
  view.grid = input.grid;
  return view;
}

const View& JobBuilder::union_all(const View& input) {
  const bool keeps_time = input.has_time() && dice_.chance(80);
  const View& other = other_input(keeps_time);
  Terms left = some_of(as_values(input.columns));
  Terms right;
  for (const Term& column : left) right.push_back(TermDice(dice_, as_values(other.columns)).value(column.domain));
  if (keeps_time) {
    left.push_back(input.time());
    right.push_back(other.time());
  }
  View& view = add_view("SELECT {} FROM {}", left,
                        fill("{} UNION ALL SELECT {} FROM {}", {input.name, listed(sql_of(right)), other.name}),
                        input.rows, {&input, &other});
  for (const Row& row : other.rows) view.rows.push_back(cells_of(row, formulas_of(right)));
  return view;
}

const View& JobBuilder::set_operation(const View& input) {
  const std::string operation = dice_.pick({"", "", "UNION", "INTERSECT", "EXCEPT"});
  const View& other = operation.empty() ? input : other_input(false);
  TermDice draw(dice_, input.columns);
  Terms left{draw.value(Domain::integer)};
  if (dice_.chance(70)) left.push_back(draw.column(dice_.pick({Domain::integer, Domain::text})));
  Terms right;
  for (const Term& column : left) right.push_back(TermDice(dice_, other.columns).column(column.domain));
  View& view =
      operation.empty()
          ? add_view("SELECT DISTINCT {} FROM {}", left, input.name, input.rows, {&input})
          : add_view("SELECT {} FROM {}", left,
                     fill("{} {} SELECT {} FROM {}", {input.name, operation, listed(sql_of(right)), other.name}),
                     input.rows, {&input, &other});
  Rows others;
  for (const Row& row : other.rows) others.push_back(cells_of(row, formulas_of(right)));
  if (operation == "UNION") view.rows.insert(view.rows.end(), others.begin(), others.end());
  if (operation == "INTERSECT" || operation == "EXCEPT") {
    std::erase_if(view.rows, [&](const Row& row) {
      return (std::ranges::find(others, row) == others.end()) == (operation == "INTERSECT");
    });
  }
  view.rows = distinct(view.rows);
  view.changes = std::max(view.changes, operation == "EXCEPT" ? Changes::yes : Changes::perhaps);
  return view;
}

View& JobBuilder::grouping(const View& input, const Source& source, const Terms& keys, const Sql& group_by,
                           const Terms& order) {
  TermDice draw(dice_, source.columns);
  Terms columns = keys;
  for (std::size_t i = 0; i < columns.size(); ++i) columns[i].value = cell_at(i);
  std::vector<Fold> folds;
  Terms results;
  for (std::int64_t count = dice_.between(1, 4); count > 0; --count) {
    const Aggregate aggregate = draw.aggregate(order, false);
    results.push_back({aggregate.sql, aggregate.domain, cell_at(keys.size() + folds.size())});
    folds.push_back(aggregate.value);
  }
  const Terms where = !source.is_older_session && dice_.chance(20) ? Terms{draw.condition()} : Terms{};
  const Terms having = dice_.chance(20) ? Terms{TermDice(dice_, results).condition(0)} : Terms{};
  results.push_back(TermDice(dice_, results).value(Domain::integer));
  const Rows groups = grouped(filtered(source.rows, all_of(where).value), formulas_of(keys), folds);
  const Sql rest = fill("{}{}{}{}{}", {source.sql, listed(sql_of(where), " WHERE "), keys.empty() ? "" : " GROUP BY ",
                                       group_by, listed(sql_of(having), " HAVING ")});
  return add_view("SELECT {} FROM {}", columns + results, rest, filtered(groups, all_of(having).value), {&input});
}

const View& JobBuilder::group_by(const View& input) {
  const Source source{input.name, input.columns, input.rows};
  if (input.grid && dice_.chance(60)) {
    const Terms keys =
        TermDice(dice_, input.columns).keys(0, 1) + with_role(input.columns, {Role::window_start, Role::window_end});
    View& view = grouping(input, source, keys, listed(sql_of(keys)), {});
    view.grid = input.grid;
    return view;
  }
  const Terms keys = TermDice(dice_, input.columns).keys(dice_.chance(15) ? 0 : 1, 2);
  const Terms order = time_order(input, keys);
  if (!order.empty()) use_.ordered |= input.tables;
  View& view = grouping(input, source, keys, listed(sql_of(keys)), order);
  view.changes = Changes::yes;
  return view;
}

Grid JobBuilder::any_grid() {
  const std::int64_t step = dice_.pick({1000, 2000, 3000, 5000, 7000});
  const std::int64_t steps = dice_.pick({1, 1, 1, 2, 3, 4});
  return {step * steps, step, dice_.chance(20) ? dice_.pick({1000, -2000, 11'000}) : 0, steps > 1 && dice_.chance(40)};
}

JobBuilder::Source JobBuilder::windows_of(const View& input, Grid grid) {
  const std::string time = input.time().sql.flink;
  const bool tumbles = grid.size == grid.step;
  const std::string flink = fmt::format("TABLE({}(TABLE {}, DESCRIPTOR({}), {}{}{}))",
                                        tumbles      ? "TUMBLE"
                                        : grid.grows ? "CUMULATE"
                                                     : "HOP",
                                        input.name, time, tumbles ? "" : seconds(grid.step) + ", ", seconds(grid.size),
                                        grid.offset == 0 ? "" : ", " + seconds(grid.offset));
  const std::string duckdb = fmt::format(
      "(SELECT *, epoch_ms({1}) - ((epoch_ms({1}) - ({2})) % {3} + {3}) % {3} AS latest, epoch_ms(latest - {4}) AS "
      "window_start, "
      "window_start + to_milliseconds({5}) AS window_end, window_end - INTERVAL 1 MILLISECOND AS window_time "
      "FROM {0}, range({6}) AS steps(i) WHERE window_end > {1})",
      input.name, time, grid.offset, grid.grows ? grid.size : grid.step,
      grid.grows ? "0" : fmt::format("i * {}", grid.step),
      grid.grows ? fmt::format("(i + 1) * {}", grid.step) : std::to_string(grid.size), grid.size / grid.step);
  return {{flink, duckdb}, with_bounds(input), in_windows(input.rows, input.time().value, grid)};
}

const View& JobBuilder::window_rows(const View& input, Grid grid) {
  const Source source = windows_of(input, grid);
  View& view = add_view("SELECT {} FROM {}", some_of(source.columns), source.sql, source.rows, {&input});
  view.grid = grid;
  return view;
}

const View& JobBuilder::window_aggregate(const View& input, Grid grid) {
  if (input.changes == Changes::no) use_.waited_for |= input.tables;
  Source source = windows_of(input, grid);
  const Terms keys = identifying(TermDice(dice_, input.columns).keys(0, 2));
  Terms bounds = bounds_of(source.columns);
  if (dice_.chance(15)) bounds.pop_back();
  Sql group_by = listed(sql_of(keys + bounds));
  // Only a stage of its own may take the older form, whose result cannot be joined or ranked by window.
  const bool is_older =
      job_.stages.back() == Stage::window_aggregate && !grid.grows && grid.offset == 0 && dice_.chance(25);
  if (is_older) {
    const bool tumbles = grid.size == grid.step;
    const std::string lengths = (tumbles ? "" : seconds(grid.step) + ", ") + seconds(grid.size);
    group_by = in_older_form(tumbles ? "TUMBLE" : "HOP", input.time().sql.flink + ", " + lengths, keys, bounds);
    source.sql.flink = input.name;
  }
  View& view = grouping(input, source, keys + bounds, group_by, time_order(input, keys));
  view.has_identity = true;
  if (input.changes != Changes::no) {
    // A row may be taken back at any time, so these windows never close.
    for (Term& column : view.columns) column.role = Role::value;
  } else if (!is_older) {
    view.grid = grid;
  }
  return view;
}

const View& JobBuilder::windowed(const View& input, Grid grid) {
  return dice_.chance(50) ? window_aggregate(input, grid) : window_rows(input, grid);
}

const View& JobBuilder::session(const View& input) {
  use_.waited_for |= input.tables;
  const Terms keys = identifying(TermDice(dice_, input.columns).keys(0, 2));
  const std::int64_t gap = dice_.pick({1000, 2000, 5000});
  const std::string time = input.time().sql.flink;
  const std::string key_list = listed(sql_of(keys)).flink;
  const std::string flink = fmt::format("TABLE(SESSION(TABLE {}{}, DESCRIPTOR({}), {}))", input.name,
                                        keys.empty() ? "" : " PARTITION BY (" + key_list + ")", time, seconds(gap));
  const std::string duckdb = fmt::format(
      "(SELECT *, MIN({1}) OVER one AS window_start, MAX({1}) OVER one + {3} AS window_end, window_end - INTERVAL 1 "
      "MILLISECOND AS window_time "
      "FROM (SELECT *, COUNT(*) FILTER (begins) OVER (PARTITION BY {2} ORDER BY {1}) AS session "
      "FROM (SELECT *, {1} > LAG({1}) OVER (PARTITION BY {2} ORDER BY {1}) + {3} AS begins FROM {0})) WINDOW one AS "
      "(PARTITION BY {2}, session))",
      input.name, time, keys.empty() ? "0" : key_list, seconds(gap));
  Source source{
      {flink, duckdb}, with_bounds(input), in_sessions(input.rows, formulas_of(keys), input.time().value, gap)};
  if (dice_.chance(20))
    return add_view("SELECT {} FROM {}", some_of(without_windows(source.columns)), source.sql, source.rows, {&input});

  Terms bounds = bounds_of(source.columns);
  Sql group_by = listed(sql_of(keys + bounds));
  if (dice_.chance(25)) {
    group_by = in_older_form("SESSION", time + ", " + seconds(gap), keys, bounds);
    source.sql.flink = input.name;
    source.is_older_session = true;
  }
  for (Term& bound : bounds) bound.role = bound.role == Role::event_time ? bound.role : Role::value;
  View& view = grouping(input, source, keys + bounds, group_by, time_order(input, keys));
  view.has_identity = true;
  return view;
}

// Rows that tie agree in every column that is kept, so it does not matter which of them wins.
View& JobBuilder::ranking(const View& input, const Terms& keys) {
  const bool is_windowed = !with_role(keys, {Role::window_end}).empty();
  const std::string function =
      is_windowed ? "ROW_NUMBER"
                  : dice_.pick({"ROW_NUMBER", "ROW_NUMBER", "ROW_NUMBER", "ROW_NUMBER", "RANK", "DENSE_RANK"});
  const Terms values = as_values(with_role(input.columns, {Role::value, Role::identity, Role::arrival}));
  Terms sort_keys;
  for (const Term& column : values) {
    if (dice_.chance(50))
      sort_keys.insert(sort_keys.begin() + static_cast<std::ptrdiff_t>(dice_.below(sort_keys.size() + 1)), column);
  }
  if (sort_keys.empty()) sort_keys.push_back(values.back());
  std::vector<Order> order;
  std::vector<Sql> order_sql;
  for (const Term& key : sort_keys) {
    const bool descending = dice_.chance(50);
    const bool nulls_first = dice_.chance(20) == descending;
    const std::string nulls = nulls_first ? " NULLS FIRST" : " NULLS LAST";
    order.push_back({key.value, descending, nulls_first});
    order_sql.push_back(
        fill("{}{}{}", {key.sql, descending ? " DESC" : "", {nulls_first == descending ? nulls : "", nulls}}));
  }
  const Term place{"place", Domain::integer, cell_at(input.columns.size())};
  const std::int64_t last = dice_.pick({1, 1, 2, 3, 10});
  const std::int64_t first = last > 1 && dice_.chance(20) ? 2 : 1;
  Terms wanted{compared(place, first == last ? "=" : "<=", constant(last))};
  if (first > 1 && first < last) wanted.push_back(compared(place, ">=", constant(first)));
  const Rows rows = filtered(ranked(input.rows, formulas_of(keys), order, function), all_of(wanted).value);

  Terms columns = some_of(function == "ROW_NUMBER" ? sort_keys : values) + keys;
  if (is_windowed) columns = columns + input.having(Role::event_time);
  if (keys.empty() && function == "ROW_NUMBER" && dice_.chance(50)) {
    const Sql rest = fill("{} ORDER BY {} LIMIT {} OFFSET {}",
                          {input.name, listed(order_sql), std::to_string(last - first + 1), std::to_string(first - 1)});
    return add_view("SELECT {} FROM (SELECT * FROM {})", columns, rest, rows, {&input});
  }
  const bool shows_place = dice_.chance(50);
  if (!shows_place && dice_.chance(30)) {
    const Sql number =
        fill("{}() OVER ({} ORDER BY {})", {function, listed(sql_of(keys), "PARTITION BY "), listed(order_sql)});
    const Sql rest =
        fill("{} QUALIFY {} BETWEEN {} AND {}", {input.name, number, std::to_string(first), std::to_string(last)});
    return add_view("SELECT {} FROM {}", columns, rest, rows, {&input});
  }
  if (shows_place) columns.push_back(place);
  const Sql rest =
      fill("(SELECT *, {}() OVER ({} ORDER BY {}) AS place FROM {}) WHERE {}",
           {function, listed(sql_of(keys), "PARTITION BY "), listed(order_sql), input.name, all_of(wanted).sql});
  return add_view("SELECT {} FROM {}", columns, rest, rows, {&input});
}

const View& JobBuilder::top(const View& input) {
  View& view = ranking(input, TermDice(dice_, input.columns).keys(0, 2));
  view.changes = Changes::yes;
  return view;
}

const View& JobBuilder::window_top(const View& input) {
  const View& rows = input.grid ? input : windowed(input, any_grid());
  use_.waited_for |= rows.tables;
  View& view = ranking(
      rows, with_role(rows.columns, {Role::window_start, Role::window_end}) + TermDice(dice_, rows.columns).keys(0, 1));
  view.grid = rows.grid;
  return view;
}

const View& JobBuilder::keep_one(const View& input) {
  const Terms keys = TermDice(dice_, input.columns).keys(1, 2);
  const bool keeps_last = dice_.chance(50);
  (keeps_last ? use_.ordered : use_.waited_for) |= input.tables;
  Terms order = time_order(input, keys);
  // Where rows can tie, only their key and their time are certain.
  Terms columns = order.empty() ? keys + Terms{constant(1)} : some_of(as_values(input.columns));
  columns.push_back(keeps_last ? as_values({input.time()}).front() : input.time());
  if (order.empty()) order = {input.time()};
  std::vector<Order> by;
  for (const Term& key : order) by.push_back({key.value, keeps_last});
  const Term is_first =
      compared({"place", Domain::integer, cell_at(input.columns.size())}, dice_.pick({"=", "<="}), constant(1));
  const Sql rest = fill("(SELECT *, ROW_NUMBER() OVER ({} ORDER BY {}) AS place FROM {}) WHERE {}",
                        {listed(sql_of(keys), "PARTITION BY "), time_order_sql(order, keeps_last ? " DESC" : ""),
                         input.name, is_first.sql});
  View& view = add_view("SELECT {} FROM {}", columns, rest,
                        filtered(ranked(input.rows, formulas_of(keys), by, "ROW_NUMBER"), is_first.value), {&input});
  if (keeps_last) view.changes = Changes::yes;
  return view;
}

const View& JobBuilder::over(const View& input) {
  use_.waited_for |= input.tables;
  TermDice draw(dice_, input.columns);
  const Terms identity = input.having(Role::identity);
  const Terms keys = !identity.empty() && dice_.chance(70) ? identity : draw.keys(0, 2);
  Terms order = time_order(input, keys);
  const bool lags = !order.empty() && dice_.chance(25);
  Frame frame{lags || (!order.empty() && dice_.chance(60))};
  if (!frame.counts_rows) order = {input.time()};
  if (lags || dice_.chance(70))
    frame.preceding = lags ? 3 : frame.counts_rows ? dice_.pick({0, 1, 2, 5}) : dice_.pick({1000, 3000, 10'000});

  Terms columns = some_of(without_windows(reordered(input.columns)));
  std::vector<Fold> folds;
  for (std::int64_t count = dice_.between(1, 3); count > 0; --count) {
    Aggregate added = draw.aggregate(frame.counts_rows ? order : Terms{}, true);
    if (lags) {
      const Term value = draw.column(added.domain);
      const std::size_t back = dice_.below(3) + 1;
      const Terms otherwise = added.domain == Domain::integer && dice_.chance(40) ? Terms{constant(-1)} : Terms{};
      added.sql = fill("LAG({}, {}{}) OVER w", {value.sql, std::to_string(back), listed(sql_of(otherwise), ", ")});
      added.value = [value, back, otherwise](const Rows& rows) {
        return rows.size() > back  ? value.value(rows[rows.size() - 1 - back])
               : otherwise.empty() ? Cell()
                                   : otherwise.front().value({});
      };
    }
    columns.push_back({added.sql, added.domain, cell_at(input.columns.size() + folds.size())});
    folds.push_back(added.value);
  }
  std::vector<Order> by;
  for (const Term& key : order) by.push_back({key.value});
  const std::string start = !frame.preceding    ? "UNBOUNDED"
                            : frame.counts_rows ? std::to_string(*frame.preceding)
                                                : seconds(*frame.preceding);
  const std::string extent =
      lags ? "" : fmt::format(" {} BETWEEN {} PRECEDING AND CURRENT ROW", frame.counts_rows ? "ROWS" : "RANGE", start);
  const Sql rest = fill("{} WINDOW w AS ({} ORDER BY {}{})",
                        {input.name, listed(sql_of(keys), "PARTITION BY "), time_order_sql(order, ""), extent});
  View& view = add_view("SELECT {} FROM {}", columns, rest,
                        batch::over(input.rows, formulas_of(keys), by, frame, folds), {&input});
  view.has_identity = input.has_identity;
  return view;
}

}  // namespace weir::batch
