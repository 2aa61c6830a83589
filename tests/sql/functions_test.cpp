#include <fmt/core.h>

#include <array>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>
#include <weir/error.hpp>

#include "expr/evaluator.hpp"
#include "frontend/sql/statements.hpp"
#include "functions/table.hpp"
#include "support/catch.hpp"
#include "support/says.hpp"

// Each line of an answers file has an expression over the columns of columns.tsv, its type and its text. For a mistake
// it has REFUSED or FAILS, and some words of the message.

namespace weir::functions_test {
namespace {

using Line = std::array<std::string, 3>;

std::string content_of(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  return content.str();
}

std::vector<Line> lines_of(const std::string& name) {
  std::vector<Line> lines;
  std::istringstream content(content_of("tests/sql/functions/" + name));
  for (std::string text; std::getline(content, text);) {
    if (text.empty() || text.starts_with('#')) continue;
    std::istringstream cells(text);
    for (std::string& cell : lines.emplace_back()) std::getline(cells, cell, '\t');
  }
  REQUIRE(!lines.empty());
  return lines;
}

/// Computes expressions over a row of nulls and two rows of the columns' values.
class Bench {
 public:
  Bench(Dialect dialect, TimeUnit resolution)
      : rules_{dialect, resolution, dialect == Dialect::flink ? "Europe/Berlin" : "", {}} {
    ExpressionBinder binder(constants_, {Dialect::flink, resolution, {}, {}});
    for (const auto& [name, type, literal] : lines_of("columns.tsv")) {
      if (name == "ts6" && resolution == TimeUnit::ms) continue;
      const Typed value = bind(binder, fmt::format("CAST({} AS {})", literal, type), {});
      columns_[name] = {columns_.size(), value};
      frame_.add(constants_.type(value.node), 3);
    }
    for (const auto& [name, column] : columns_) {
      frame_[column.first].fill(3, constants_[column.second.node].value());
      frame_[column.first].set_null(0);
    }
  }

  /// With `folds`, each column is a constant.
  Line answer(const std::string& expression, bool folds = false) {
    Graph graph;
    ExpressionBinder binder(graph, rules_);
    const auto resolve = [&](const Syntax& syntax) -> std::optional<Typed> {
      const auto found = columns_.find(syntax.value);
      if (syntax.kind != Syntax::Kind::name || found == columns_.end()) return std::nullopt;
      const auto& [index, value] = found->second;
      const FieldType type = constants_.type(value.node);
      return Typed{folds ? graph.add(constants_[value.node]) : graph.column(index, type),
                   rules_.dialect == Dialect::flink ? value.type : sql_type(type)};
    };
    try {
      const Typed result = bind(binder, expression, resolve);
      const std::string type =
          result.type.kind == SqlKind::string ? "STRING" : Site{binder, {}, {}}.spelled(result.type);
      const NodeId text = binder.cast(result, sql_string, expression).node;
      return {expression, type, text_of(std::move(graph).take_nodes(), text)};
    } catch (const Error& error) {
      return {expression, error.kind() == ErrorKind::pipeline ? "REFUSED" : "FAILS", error.what()};
    }
  }

 private:
  static Typed bind(ExpressionBinder& binder, const std::string& expression,
                    const ExpressionBinder::Resolver& resolver) {
    if (binder.rules().dialect == Dialect::pipeline)
      return binder.bind(parse_expression(expression, Place(PipelineSpec())), resolver);
    const std::string job = "SELECT " + expression;
    const std::vector<Statement> statements = parse_job({"job.sql", job});
    return binder.bind(std::get<InsertSyntax>(statements.front()).query.select.columns.front().expression, resolver);
  }

  std::string text_of(const std::vector<Node>& nodes, NodeId id) {
    const Tables tables;
    Evaluator evaluator({nodes, tables});
    std::array<std::string, 2> texts;
    for (const std::size_t row : {1, 2}) {
      evaluator.begin(frame_.view(), row + 1);
      const Value value = evaluator.evaluate(id)[row];
      texts[row - 1] = value.is_null() ? "NULL" : "'" + value.to_string() + "'";
    }
    for (std::size_t at = 0; (at = texts[0].find('\n')) != std::string::npos;) {
      for (std::string& text : texts) text.replace(at, 1, "␤");
    }
    return texts[0] == texts[1] ? texts[0] : texts[0] + " and then " + texts[1];
  }

  ExpressionBinder::Rules rules_;
  Graph constants_;
  std::map<std::string, std::pair<std::size_t, Typed>> columns_;
  ColumnSet frame_;
};

void check_answer(const Line& found, const Line& wanted) {
  const bool is_mistake = wanted[1] == "REFUSED" || wanted[1] == "FAILS";
  if (found[1] == wanted[1] && (is_mistake ? found[2].find(wanted[2]) != std::string::npos : found[2] == wanted[2]))
    return;
  FAIL_CHECK(fmt::format("{} gives {} {}, not {} {}", wanted[0], found[1], found[2], wanted[1], wanted[2]));
}

std::string joined(std::size_t count, const std::string& form, std::string_view between) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) text.append(i == 0 ? "" : between).append(fmt::format(fmt::runtime(form), i));
  return text;
}

}  // namespace

TEST_CASE("expressions give Flink's types and values") {
  Bench fine(Dialect::flink, TimeUnit::us);
  Bench coarse(Dialect::flink, TimeUnit::ms);
  for (const Line& line : lines_of("flink.tsv")) {
    check_answer(fine.answer(line[0]), line);
    if (line[0].find("ts6") != std::string::npos) continue;
    check_answer(coarse.answer(line[0]), line);
    // More is known of constants, and so more is allowed, or refused early.
    if (line[1] != "REFUSED" && !line[0].starts_with("REGEXP(")) check_answer(coarse.answer(line[0], true), line);
  }
}

TEST_CASE("expressions beyond Flink, and mistakes") {
  Bench bench(Dialect::flink, TimeUnit::us);
  for (const Line& line : lines_of("weir.tsv")) check_answer(bench.answer(line[0]), line);
}

TEST_CASE("functions keep to a pipeline's types") {
  Bench bench(Dialect::pipeline, TimeUnit::ms);
  for (const Line& line : lines_of("pipeline.tsv")) check_answer(bench.answer(line[0]), line);
}

TEST_CASE("a time is never cut to the job's resolution unseen") {
  Bench coarse(Dialect::flink, TimeUnit::ms);
  CHECK_SAYS(coarse.answer("CAST(e || '2024-03-01 06:00:00.000001' AS TIMESTAMP(6))")[2],
             "'weir.time.resolution' = 'us'");
  CHECK_SAYS(coarse.answer("ts + INTERVAL '0.0001' SECOND")[2], "finer");
  Bench finest(Dialect::flink, TimeUnit::ns);
  CHECK_SAYS(finest.answer("ts + INTERVAL '300' YEAR")[2], "overflow");
  CHECK(finest.answer("ts + INTERVAL '0.000000001' SECOND > ts")[2] == "'TRUE'");
}

TEST_CASE("long and deep expressions take linear time") {
  Bench bench(Dialect::flink, TimeUnit::ms);
  CHECK(bench.answer("si - 28001 IN (" + joined(2000, "{}", ",") + ")")[2] == "'TRUE'");
  CHECK(bench.answer("si - 28000 IN (" + joined(2000, "{}", ",") + ")")[2] == "'FALSE'");
  // Each level reads the one below it twice, and in a branch.
  const std::string nested = joined(100, "NULLIF(", "") + "i" + joined(100, ", {} + 100)", "");
  CHECK(bench.answer("CASE WHEN b THEN " + nested + " END")[2] == "'7'");
  CHECK(bench.answer("REGEXP(REPEAT(e || 'a', 5000), '(a+)+b|(a*)*c')")[2] == "'FALSE'");
  CHECK(bench.answer("REPEAT(e || 'a', 5000) LIKE '" + joined(50, "%a_", "") + "b'")[2] == "'FALSE'");
}

TEST_CASE("the clock is read for the row, not for the plan") {
  Graph graph;
  ExpressionBinder binder(graph, {});
  for (const char* name : {"now", "proctime", "localtimestamp", "current_date", "unix_timestamp"}) {
    CHECK(graph.facts(binder.call(name, {}, name).node).reads_clock);
  }
  CHECK(Bench(Dialect::flink, TimeUnit::us).answer("YEAR(NOW()) BETWEEN 2024 AND 2200")[2] == "'TRUE'");
}

TEST_CASE("a zone's clocks, around the hours that they skip and repeat") {
  const TimeZone zone("Europe/Berlin");
  // The changes of 2024, and of a year past those that the zone's file lists.
  for (const auto& [spring, autumn] :
       {std::pair<std::int64_t, std::int64_t>{1'711'846'800, 1'729'990'800}, {2'531'955'600, 2'550'704'400}}) {
    CHECK(zone.to_local(spring - 1) == spring + 3599);
    CHECK(zone.to_local(spring * 1000, TimeUnit::ms) == (spring + 7200) * 1000);
    CHECK(zone.last_instant_before(spring + 5400) == spring - 1);
    CHECK(zone.last_instant_before(autumn + 5400) == autumn + 1799);
    CHECK(zone.to_instant(autumn + 5400) == autumn - 1800);
    CHECK(zone.lowest_local_from(autumn - 600) == autumn + 3600);
    CHECK(zone.lowest_local_from(autumn - 7200) == autumn);
  }
}

TEST_CASE("docs/functions.md lists the table of functions") {
  const std::string page = content_of("docs/functions.md");
  const std::string tables = function_tables();
  INFO("The page should end with this:\n" << tables);
  const bool is_current = page.ends_with(tables);
  CHECK(is_current);
}

}  // namespace weir::functions_test
