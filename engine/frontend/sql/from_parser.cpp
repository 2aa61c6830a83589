#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "frontend/sql/query_parser.hpp"

namespace weir {
namespace {

/// In order. Only an OFFSET may be left out.
std::vector<std::string> window_parameters(std::string_view function) {
  if (function == "tumble") return {"DATA", "TIMECOL", "SIZE", "OFFSET"};
  if (function == "hop") return {"DATA", "TIMECOL", "SLIDE", "SIZE", "OFFSET"};
  if (function == "cumulate") return {"DATA", "TIMECOL", "STEP", "SIZE", "OFFSET"};
  if (function == "session") return {"DATA", "TIMECOL", "GAP"};
  return {};
}

std::string window_example(const std::string& function) {
  std::string example = fmt::format("Write {}(TABLE t, DESCRIPTOR(time_column)", as_keyword(function));
  for (const std::string& parameter : window_parameters(function)) {
    if (parameter != "DATA" && parameter != "TIMECOL" && parameter != "OFFSET")
      example += ", " + in_lower_case(parameter);
  }
  return example + "), with each length as an INTERVAL.";
}

}  // namespace

void QueryParser::joined_tables(FromSyntax& left) {
  const std::size_t start = position();
  table(left);
  while (true) {
    FromSyntax join{.kind = FromSyntax::Kind::join};
    bool needs_condition = false;
    if (!join_words(join, needs_condition)) return;
    count_join();
    join.inputs.resize(2);
    std::swap(join.inputs.front(), left);
    table(join.inputs.back());
    if (needs_condition) {
      if (take("using")) {
        join.using_columns = column_names();
      } else {
        if (!take("on")) refuse_token("the join's ON or USING");
        join.on = expression();
      }
    }
    join.written = written_since(start);
    left = std::move(join);
  }
}

bool QueryParser::join_words(FromSyntax& join, bool& needs_condition) {
  if (take(",")) return true;
  if (is_one_of(peek(), {"cross", "outer"}) && peek(1).is("apply")) {
    refuse_feature(peek().written, "APPLY", "Join a table or a subquery with ON.");
  }
  if (take("cross")) {
    expect("join");
    return true;
  }
  join.is_natural = take("natural");
  if (sees({"left", "right", "full"})) {
    const Token& side = advance();
    join.join = side.is("left") ? JoinKind::left : side.is("right") ? JoinKind::right : JoinKind::full;
    if (is_one_of(peek(), {"semi", "anti"})) {
      refuse_feature(peek().written, as_keyword(peek().value) + " JOIN", "Write WHERE [NOT] EXISTS (SELECT ...).");
    }
    take("outer");
  } else if (!take("inner") && !join.is_natural && !sees({"join"})) {
    return false;
  }
  expect("join");
  needs_condition = !join.is_natural;
  return true;
}

void QueryParser::table(FromSyntax& result) {
  const std::size_t start = position();
  table_primary(result);
  const auto hint_and_time = [&] {
    for (Option& option : hints()) {
      if (result.kind != FromSyntax::Kind::table) {
        refuse(option.key.written, "OPTIONS belong to a table. Move the hint behind the table's name.");
      }
      result.options.push_back(std::move(option));
    }
    if (result.as_of || !take("for")) return;
    for (const std::string_view word : {"system_time", "as", "of"}) expect(word);
    result.as_of = expression(Level::sum);
  };
  hint_and_time();
  if (Name name = alias(); !name.text.empty()) {
    if (result.kind == FromSyntax::Kind::join) {
      refuse(name.written, "a join in brackets cannot have a name. Write (SELECT ... FROM ...) round it.");
    }
    result.alias = std::move(name);
    if (peek().is("(") && peek(1).is_name() && is_one_of(peek(2), {",", ")"})) result.column_aliases = column_names();
    hint_and_time();
  }
  const Token& next = peek();
  if (next.is("match_recognize")) {
    refuse_feature(next.written, "MATCH_RECOGNIZE", "Use LAG and OVER for rows in a row, or an interval join.");
  }
  if (next.is("tablesample"))
    refuse_feature(next.written, "TABLESAMPLE", "Filter the rows, as in WHERE MOD(id, 10) = 0.");
  if (is_one_of(next, {"pivot", "unpivot"})) {
    refuse_feature(next.written, as_keyword(next.value), "Use aggregates with FILTER, or UNION ALL.");
  }
  result.written = written_since(start);
}

void QueryParser::table_primary(FromSyntax& result) {
  const Token& first = peek();
  if (first.is("lateral")) {
    refuse_feature(first.written, "LATERAL", "Join a subquery with ON, or a table with FOR SYSTEM_TIME AS OF.");
  }
  if (first.is("unnest") && peek(1).is("(")) {
    refuse_feature(first.written, "UNNEST",
                   "Take each part with SPLIT_INDEX or JSON_VALUE, with UNION ALL between them.");
  }
  if (opens_query(0)) {
    result.kind = FromSyntax::Kind::query;
    result.query = bracketed_query();
  } else if (take("(")) {
    enter_level();
    joined_tables(result);
    --levels_;
    expect(")");
  } else if (take_phrase({"table", "("})) {
    window_function(result);
    expect(")");
  } else if (first.is("values") && peek(1).is("(")) {
    refuse(first.written, "VALUES needs brackets here. Write FROM (VALUES (1, 'a'), (2, 'b')) AS t (id, name).");
  } else if (first.is_name() && peek(1).is("(")) {
    window_function(result);
  } else {
    result.name = table_name();
  }
}

void QueryParser::window_function(FromSyntax& result) {
  result.kind = FromSyntax::Kind::window;
  result.name = identifier("TUMBLE, HOP, CUMULATE or SESSION");
  const std::string& function = result.name.text = in_lower_case(result.name.text);
  const std::vector<std::string> parameters = window_parameters(function);
  if (parameters.empty()) {
    const std::vector<std::string> known{"TUMBLE", "HOP", "CUMULATE", "SESSION"};
    refuse_feature(result.name.written, "table function " + in_quotes(result.name.written), suggest(function, known));
  }
  std::vector<bool> is_given(parameters.size());
  std::vector<Syntax> lengths(parameters.size());
  std::size_t index = 0;
  expect("(");
  do {
    const std::string_view written = peek().written;
    if (peek(1).is("=>")) {
      const std::string name = as_keyword(take_name("a parameter's name"));
      index = std::ranges::find(parameters, name) - parameters.begin();
      if (index == parameters.size()) {
        refuse(written, fmt::format("{} has no parameter {}. {}", as_keyword(function), in_quotes(name),
                                    suggest(name, parameters)));
      }
      advance();
    }
    if (index == parameters.size() || is_given[index]) {
      refuse(written, "this argument is one too many. " + window_example(function));
    }
    is_given[index] = true;
    if (index == 0) {
      window_input(result);
    } else if (index == 1) {
      expect("descriptor");
      expect("(");
      result.time_column = identifier("the time column");
      expect(")");
    } else {
      lengths[index] = expression();
    }
    ++index;
  } while (take(","));
  expect(")");
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!is_given[i] && parameters[i] != "OFFSET") {
      refuse(result.name.written,
             fmt::format("{} lacks its {}. {}", as_keyword(function), parameters[i], window_example(function)));
    }
    if (is_given[i] && i >= 2) result.arguments.push_back(std::move(lengths[i]));
  }
}

void QueryParser::window_input(FromSyntax& window) {
  take("table");
  const std::size_t start = position();
  FromSyntax& input = window.inputs.emplace_back();
  if (sees({"("})) {
    input.kind = FromSyntax::Kind::query;
    input.query = bracketed_query();
  } else {
    input.name = table_name();
    input.options = hints();
  }
  input.written = written_since(start);
  if (!sees({"partition"})) return;
  if (window.name.text != "session")
    refuse(peek().written, "only SESSION takes PARTITION BY. Put the keys in GROUP BY.");
  advance();
  expect("by");
  if (take("(")) {
    window.partition_by = expressions();
    return expect(")");
  }
  do {
    window.partition_by.push_back(expression());
  } while (!peek(1).is("descriptor") && !peek(2).is("=>") && take(","));
}

}  // namespace weir
