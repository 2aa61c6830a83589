#include "sql/random_job.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "sql/random_builder.hpp"

namespace weir::batch {
namespace {

struct TableColumn {
  const char* name;
  const char* type;
  Domain domain;
};
constexpr std::array<TableColumn, 6> table_columns{{{"k", "BIGINT", Domain::integer},
                                                    {"s", "STRING", Domain::text},
                                                    {"x", "INT", Domain::integer},
                                                    {"d", "DECIMAL(10, 2)", Domain::money},
                                                    {"id", "BIGINT", Domain::integer},
                                                    {"ts", "TIMESTAMP(3)", Domain::time}}};
constexpr std::size_t id_column = 4;
constexpr std::size_t time_column = 5;

struct TableShape {
  std::size_t index = 0;
  std::int64_t lag = 0;
  bool is_feed = false;
  bool has_unique_times = false;
  Times times{};
};

/// A row of a file has only `after`.
struct Event {
  Row before;
  Row after;
};

/// Times lie on and beside the bounds of windows, and one key may be hot.
std::vector<Event> draw_events(const Recipe& recipe, TableShape shape) {
  Dice dice((recipe.seed * 8) + shape.index);
  const std::size_t count = dice.chance(2) ? 0 : recipe.most_rows - dice.below((recipe.most_rows / 2) + 1);
  const std::size_t hot = dice.pick({0, 0, 40, 90});
  const std::size_t nulls = dice.pick({0, 8, 8, 30});
  const std::size_t keys = dice.pick({3, 6, 15});
  const auto or_null = [&](Cell cell) { return dice.chance(nulls) ? Cell() : cell; };
  const auto draw = [&](std::int64_t id, std::int64_t time) {
    return Row{or_null(static_cast<std::int64_t>(dice.chance(hot) ? 1 : dice.below(keys))),
               or_null(std::string(
                   dice.pick({"a", "a", "b", "c", "é", "longer_than_a_cell_holds", "longer_than_a_cell_holds_too"}))),
               or_null(dice.between(-5, 20)),
               or_null(dice.between(-4, 12) * 125),
               id,
               time};
  };
  std::vector<Event> events;
  Rows live;
  std::set<std::int64_t> times;
  std::int64_t now = shape.times.start;
  for (std::size_t i = 0; i < count; ++i) {
    now += dice.chance(4) ? 9000 : dice.pick({0, 500, 500, 1000, 1000, 2000});
    std::int64_t time = now - (dice.chance(35) ? 500 * dice.between(0, (shape.lag / 500) + 3) : 0);
    time += dice.pick({0, 0, 0, 0, -1, 1});
    while (shape.has_unique_times && !times.insert(time).second) ++time;
    Event event{{}, draw(static_cast<std::int64_t>((shape.index * 10'000) + i), shape.is_feed ? now : time)};
    // Only a row that would still be on time is changed.
    std::erase_if(live, [&](const Row& row) { return number(row[time_column]) < now - shape.lag; });
    if (shape.is_feed && !live.empty() && dice.chance(50)) {
      const auto old = live.begin() + static_cast<std::ptrdiff_t>(dice.below(live.size()));
      event.before = *old;
      live.erase(old);
      event.after[id_column] = event.before[id_column];
      for (std::size_t column = 0; column < table_columns.size(); ++column) {
        if (dice.chance(50)) event.after[column] = event.before[column];
      }
      if (dice.chance(35)) event.after.clear();
    }
    if (!event.after.empty()) live.push_back(event.after);
    if (!recipe.left_out.contains(number((event.after.empty() ? event.before : event.after)[id_column])))
      events.push_back(event);
  }
  return events;
}

std::string line_of(const Row& row, const Terms& columns) {
  std::string line;
  for (std::size_t i = 0; i < row.size(); ++i) line += (i == 0 ? "" : ",") + cell_text(row[i], columns[i].domain);
  return line;
}

enum class Form : std::uint8_t { csv, json, values };

/// The cells of a table's row, with commas between them.
std::string written(const Row& row, Form form, const Times& times) {
  std::string text;
  for (std::size_t i = 0; i < row.size(); ++i) {
    const TableColumn& column = table_columns.at(i);
    const bool is_instant = i == time_column && times.zone_offset && form != Form::values;
    std::string cell =
        is_instant ? std::to_string(number(row[i]) - *times.zone_offset) : cell_text(row[i], column.domain);
    if (form != Form::csv && !is_instant && (column.domain == Domain::text || column.domain == Domain::time))
      cell = fmt::format("{0}{1}{0}", form == Form::json ? '"' : '\'', cell);
    if (form != Form::csv && is_null(row[i])) cell = "null";
    text += i == 0 ? "" : ",";
    text += form == Form::json ? fmt::format("\"{}\":{}", is_instant ? "ms" : column.name, cell) : cell;
  }
  return text;
}

std::string change_event(const Event& event, const Times& times, const std::string& filler) {
  const auto object = [&](const Row& row) {
    return row.empty() ? "null" : "{" + written(row, Form::json, times) + "}";
  };
  return fmt::format(R"({{"before":{},"after":{},"op":"{}","filler":"{}"}})", object(event.before), object(event.after),
                     event.before.empty()  ? "c"
                     : event.after.empty() ? "d"
                                           : "u",
                     filler);
}

Sql table_definition(const std::string& name, TableShape shape, const Rows& rows, bool drops_late_rows) {
  std::string columns;
  for (const TableColumn& column : table_columns)
    columns += fmt::format("{}{} {}", columns.empty() ? "" : ", ", column.name, column.type);
  std::string duckdb = fmt::format("CREATE TABLE {}_read ({});\n", name, columns);
  std::vector<Sql> values;
  for (const Row& row : rows) values.emplace_back("(" + written(row, Form::values, shape.times) + ")");
  if (!rows.empty()) duckdb += fmt::format("INSERT INTO {}_read VALUES {};\n", name, listed(values).duckdb);
  duckdb += fmt::format("CREATE TABLE {0} AS FROM {0}_read{1};\n", name,
                        drops_late_rows ? " QUALIFY ts >= MAX(ts) OVER (ORDER BY id) - " + seconds(shape.lag) : "");
  if (shape.times.zone_offset)
    columns.replace(columns.find("ts "), std::string::npos, "ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3)");
  columns += fmt::format(", never TIMESTAMP({})", shape.times.digits);
  return {fmt::format(
              "CREATE TABLE {0} ({1}, filler STRING, WATERMARK FOR ts AS ts - {2})\n"
              "  WITH ('connector' = 'filesystem', 'path' = '{0}.{3});\n",
              name, columns, seconds(shape.lag),
              shape.is_feed ? "json', 'format' = 'debezium-json'" : "csv', 'format' = 'csv', 'csv.null-literal' = ''"),
          duckdb};
}

bool can_take(Stage stage, const View& input) {
  if (stage >= Stage::projection) return true;
  if (input.grid && (stage == Stage::window_top || stage == Stage::window_join)) return true;
  if (!input.has_time()) return false;
  return input.changes == Changes::no || stage == Stage::window_aggregate;
}

}  // namespace

Terms View::seen_as(const std::string& alias, std::size_t first) const {
  Terms seen = columns;
  for (Term& column : seen) {
    column.sql = alias + "." + column.sql.flink;
    column.value = cell_at(first++);
  }
  return seen;
}

void JobBuilder::settings() {
  // Either 1970 or the March of a leap year begins soon after.
  times_ = {dice_.chance(12) ? -15'000 : 1'709'251'185'000, std::nullopt, dice_.pick({3, 3, 3, 3, 6, 9})};
  if (dice_.chance(25)) {
    const auto [zone, minutes] =
        dice_.pick({std::pair("UTC", 0), std::pair("Asia/Kolkata", 330), std::pair("America/Phoenix", -420)});
    times_.zone_offset = std::int64_t{60'000} * minutes;
    script_.flink += fmt::format("SET 'table.local-time-zone' = '{}';\n", zone);
  }
  // Longer than the rows last, so it changes no answer.
  if (dice_.chance(20)) script_.flink += "SET 'table.exec.state.ttl' = '1 h';\n";
}

const View& JobBuilder::table(bool must_grow) {
  TableShape shape{tables_.size(), dice_.pick({0, 1000, 3000, 3000, 10'000}), !must_grow && dice_.chance(20),
                   dice_.chance(40), times_};
  if (shape.is_feed) shape.lag += 8000;
  View& view = tables_.emplace_back(View{fmt::format("t{}", shape.index)});
  for (const TableColumn& column : table_columns)
    view.columns.push_back({column.name, column.domain, cell_at(view.columns.size())});
  view.columns[time_column].role = Role::event_time;
  if (!shape.is_feed) view.columns[id_column].role = Role::arrival;
  view.has_identity = shape.has_unique_times && !shape.is_feed;
  view.changes = shape.is_feed ? Changes::yes : Changes::no;
  view.tables.set(shape.index);

  const bool drops_late_rows = known_use_.waited_for[shape.index] && !shape.is_feed;
  const std::string filler(recipe_.filler_bytes, '.');
  std::string& file = job_.files[view.name + (shape.is_feed ? ".json" : ".csv")];
  std::uint64_t& late_rows = job_.late_rows[view.name];
  Rows read;
  std::int64_t watermark = std::numeric_limits<std::int64_t>::min();
  for (const Event& event : draw_events(recipe_, shape)) {
    if (event.before.empty()) job_.row_numbers.push_back(number(event.after[id_column]));
    if (shape.is_feed) {
      file += change_event(event, times_, filler) + "\n";
      std::erase(view.rows, event.before);
      if (!event.after.empty()) view.rows.push_back(event.after);
      continue;
    }
    const std::int64_t time = number(event.after[time_column]);
    const bool is_late = time < watermark;
    watermark = std::max(watermark, time - shape.lag);
    if (is_late && !drops_late_rows && known_use_.ordered[shape.index]) continue;
    file += written(event.after, Form::csv, times_) + ",," + filler + "\n";
    read.push_back(event.after);
    if (is_late && drops_late_rows) {
      ++late_rows;
    } else {
      view.rows.push_back(event.after);
    }
  }
  script_ =
      fill("{}{}", {script_, table_definition(view.name, shape, shape.is_feed ? view.rows : read, drops_late_rows)});
  return view;
}

// A new table, or something that the job has already.
const View& JobBuilder::other_input(bool needs_time) {
  std::vector<const View*> known;
  for (const std::deque<View>* all : {&tables_, &views_}) {
    for (const View& view : *all) {
      if (!needs_time || (view.has_time() && view.changes == Changes::no)) known.push_back(&view);
    }
  }
  // The last table is kept for a stage that has no other choice.
  const bool may_add = tables_.size() + 1 < TableSet().size();
  if (!known.empty() && (!may_add || dice_.chance(35))) return *dice_.pick(known);
  const View& fresh = table(needs_time);
  return dice_.chance(20) ? projection(fresh) : fresh;
}

Terms JobBuilder::some_of(const Terms& columns) {
  Terms kept;
  for (const Term& column : columns) {
    if (column.role != Role::value || dice_.chance(columns.size() > 8 ? 45 : 80)) kept.push_back(column);
  }
  const auto is_int = [](const Term& term) { return term.domain == Domain::integer && term.role == Role::value; };
  if (std::ranges::none_of(kept, is_int)) kept.push_back(TermDice(dice_, columns).column(Domain::integer));
  return kept;
}

View& JobBuilder::add_view(const std::string& pattern, const Terms& columns, const Sql& rest, const Rows& rows,
                           std::initializer_list<const View*> inputs) {
  View& view = views_.emplace_back(View{fmt::format("v{}", views_.size())});
  std::vector<Sql> named;
  for (const Term& column : columns) {
    const std::string name = fmt::format("c{}", ++column_count_);
    named.push_back(fill("{} AS {}", {column.sql, name}));
    view.columns.push_back({name, column.domain, cell_at(view.columns.size()), column.role});
  }
  const Formulas formulas = formulas_of(columns);
  for (const Row& row : rows) view.rows.push_back(cells_of(row, formulas));
  for (const View* input : inputs) {
    view.tables |= input->tables;
    view.changes = std::max(view.changes, input->changes);
  }
  script_ =
      fill("{}CREATE {} {} AS {};\n", {script_, {"VIEW", "TABLE"}, view.name, fill(pattern, {listed(named), rest})});
  return view;
}

const View& JobBuilder::add_stage(Stage stage, const View& input) {
  job_.stages.push_back(stage);
  switch (stage) {
    case Stage::window_aggregate: return window_aggregate(input, any_grid());
    case Stage::session: return session(input);
    case Stage::window_top: return window_top(input);
    case Stage::window_join: return window_join(input);
    case Stage::interval_join: return interval_join(input);
    case Stage::temporal_join: return temporal_join(input);
    case Stage::keep_one: return keep_one(input);
    case Stage::over: return over(input);
    case Stage::projection: return projection(input);
    case Stage::union_all: return union_all(input);
    case Stage::set_operation: return set_operation(input);
    case Stage::subquery: return subquery(input);
    case Stage::join: return join(input);
    case Stage::group_by: return group_by(input);
    case Stage::top: break;
  }
  return top(input);
}

void JobBuilder::add_output(const View& view, const std::string& name) {
  // Leaving columns out lets the planner prune.
  const Terms columns = dice_.chance(30)     ? some_of(as_values(view.columns))
                        : times_.zone_offset ? as_values(view.columns)
                                             : view.columns;
  std::vector<Sql> declared;
  std::vector<Sql> selected;
  for (const Term& column : columns) {
    constexpr std::array types{"BIGINT", "STRING", "DECIMAL(38, 2)", "TIMESTAMP(3)"};
    declared.emplace_back(fmt::format("o{} {}", declared.size(), types.at(static_cast<std::size_t>(column.domain))));
    selected.push_back(column.sql);
    if (column.domain == Domain::time)
      selected.back().duckdb = "strftime(" + column.sql.duckdb + ", '%Y-%m-%d %H:%M:%S.%g')";
  }
  const Sql query = fill("SELECT {} FROM {}", {listed(selected), view.name});
  if (name != "select") {
    script_.flink += fmt::format(
        "CREATE TABLE {0} ({1})\n  WITH ('connector' = 'filesystem', 'path' = '{0}.csv', 'format' = 'csv');\nINSERT "
        "INTO {0} ",
        name, listed(declared).flink);
  }
  script_.flink += query.flink + ";\n";
  script_.duckdb += fmt::format("COPY ({}) TO '{}.csv' (HEADER false);\n", query.duckdb, name);

  RandomJob::Output& output = job_.outputs.emplace_back(RandomJob::Output{name, view.changes, {}});
  for (const Row& row : view.rows) output.rows.push_back(line_of(cells_of(row, formulas_of(columns)), columns));
  std::ranges::sort(output.rows);
}

RandomJob JobBuilder::build() {
  settings();
  const std::size_t stages = std::min<std::size_t>(dice_.pick({1, 2, 2, 2, 3, 3, 4, 4}), recipe_.most_stages);
  std::vector<const View*> results{&table(recipe_.first_stage.has_value())};
  while (results.size() <= stages) {
    // Few results keep their event time, so those that do mostly use it.
    auto stage =
        static_cast<Stage>(dice_.below(dice_.chance(40) ? static_cast<std::size_t>(Stage::projection) : stage_kinds));
    if (results.size() == 1) stage = recipe_.first_stage.value_or(stage);
    if (can_take(stage, *results.back())) results.push_back(&add_stage(stage, *results.back()));
  }
  const bool inserts = recipe_.first_stage || dice_.chance(35);
  add_output(*results.back(), inserts ? "last" : "select");
  if (inserts) add_output(*results[dice_.below(results.size())], "earlier");
  job_.files["job.sql"] = script_.flink;
  job_.duckdb = script_.duckdb;
  return job_;
}

RandomJob random_job(Recipe& recipe) {
  Recipe without_rows = recipe;
  without_rows.most_rows = 0;
  JobBuilder trial(without_rows, {});
  trial.build();
  while (true) {
    try {
      return JobBuilder(recipe, trial.time_use()).build();
    } catch (const TooLarge&) {
      recipe.most_rows = recipe.most_rows * 2 / 3;
    }
  }
}

}  // namespace weir::batch
