#include "random/scenario.hpp"

#include <algorithm>
#include <array>

namespace weir::reference {
namespace {

using Texts = std::vector<std::string>;

std::string in_quotes(const std::string& text) { return '"' + text + '"'; }

std::string setting(const std::string& key, const std::string& value) { return key + " = " + value + "\n"; }

std::string joined(const Texts& texts, const std::string& between) {
  std::string all;
  for (const std::string& text : texts) all += (&text == texts.data() ? "" : between) + text;
  return all;
}

std::string list(const Texts& texts) { return "[\"" + joined(texts, "\", \"") + "\"]"; }

std::string unit_name(int digits) { return std::array{"s", "ms", "us", "ns"}.at(digits / 3); }

std::string duration(const Scenario& scenario, std::int64_t ticks) {
  return in_quotes(std::to_string(ticks) + unit_name(scenario.resolution));
}

std::string type_name(Domain domain) {
  if (domain.kind == Kind::decimal) return "decimal(" + std::to_string(domain.scale) + ")";
  return std::array{"string", "int", "", "float", "bool", "timestamp"}.at(static_cast<std::size_t>(domain.kind));
}

std::string key_list(const Input& input) {
  Texts names;
  for (const Column column : input.key) names.push_back(column_name(column));
  return list(names);
}

std::string input_text(const Scenario& scenario, const Input& input) {
  Texts fields;
  for (std::size_t i = 0; i < column_count; ++i) fields.push_back(column_name(i) + ":" + type_name(input.domains[i]));
  return setting("name", in_quotes(input.name)) + setting("path", in_quotes(input.name + ".csv")) +
         setting("fields", list(fields)) + (input.timed ? setting("time", in_quotes(column_name(time))) : "") +
         setting("epoch_unit", in_quotes(unit_name(scenario.resolution - (input.coarse ? 3 : 0))));
}

std::string source_text(const Scenario& scenario, const Input& source) {
  std::string text = "\n[[source]]\n" + input_text(scenario, source);
  if (source.lag) text += setting("lag", duration(scenario, *source.lag));
  if (source.key.empty()) return text;
  return text + setting("dedup", "{ key = " + key_list(source) + ", ttl = " + duration(scenario, source.ttl) + " }");
}

std::string table_text(const Scenario& scenario, const Input& table) {
  std::string text = "\n[[table]]\n" + input_text(scenario, table) + setting("key", key_list(table));
  if (!table.defaults) return text;
  Texts defaults;
  for (std::size_t i = 0; i < column_count; ++i) {
    const Datum& value = table.defaults->cells[i];
    if (value.known) defaults.push_back(column_name(i) + " = " + in_quotes(value.print()));
  }
  return text + setting("default", "{ " + joined(defaults, ", ") + " }");
}

std::string join_text(const Scenario& scenario, const Join& join) {
  std::optional<Expression> on = join.condition;
  for (const KeyTerm& term : join.key) {
    std::vector sides{scenario.earlier_side(term), scenario.joined_side(join, term)};
    if (term.joined == key2) std::swap(sides[0], sides[1]);
    const Expression equal = Expression::of("=", sides);
    on = on ? Expression::of("and", {equal, *on}) : equal;
  }
  std::string text = "\n[[join]]\n" + setting("with", in_quotes(scenario.inputs[join.input].name)) +
                     setting("on", in_quotes(on->print())) + setting("kind", in_quotes(join.kind));
  if (!join.within) return text;
  const Texts ends{duration(scenario, join.within->lower), duration(scenario, join.within->upper)};
  return text + setting("within", "[" + joined(ends, ", ") + "]");
}

std::string window_text(const Scenario& scenario, const Windowing& window) {
  const auto extent = [&](std::int64_t size, bool counts) {
    return counts ? std::to_string(size) : duration(scenario, size);
  };
  const std::string length = extent(window.length, window.length_counts);
  const std::string slide = extent(window.slide, window.slide_counts);
  return "\n[window]\n" + setting("length", length) + (slide != length ? setting("slide", slide) : "") +
         (window.closed_right ? setting("closed", in_quotes("right")) : "") +
         (window.offset != 0 ? setting("offset", duration(scenario, window.offset)) : "");
}

std::string time_text(const Scenario& scenario) {
  std::string text = "\n[time]\n" + setting("resolution", in_quotes(unit_name(scenario.resolution)));
  if (scenario.lag != 0) text += setting("lag", duration(scenario, scenario.lag));
  if (scenario.grace) text += setting("grace", duration(scenario, *scenario.grace));
  if (scenario.max_ahead) text += setting("max_ahead", duration(scenario, *scenario.max_ahead));
  return text;
}

std::string output_text(const Output& output, const std::string& name) {
  std::size_t named = 0;
  Texts columns;
  Texts aggregates;
  Texts dedup;
  for (const Expression& column : output.columns) columns.push_back(column.print() + " as c" + std::to_string(named++));
  for (const Aggregate& aggregate : output.aggregates) {
    aggregates.push_back(aggregate.function + "(" + (aggregate.argument ? aggregate.argument->print() : "*") + ")" +
                         (aggregate.filter ? " filter (where " + aggregate.filter->print() + ")" : "") + " as c" +
                         std::to_string(named++));
  }
  for (const Expression& field : output.dedup) dedup.push_back(field.print());

  std::string text = "\n[[output]]\n" + setting("name", in_quotes(name)) + setting("path", in_quotes(name + ".csv"));
  if (!columns.empty()) text += setting(aggregates.empty() ? "select" : "group_by", list(columns));
  if (!aggregates.empty()) text += setting("aggregate", list(aggregates));
  if (!dedup.empty()) text += setting("dedup", list(dedup));
  if (output.where) text += setting("where", in_quotes(output.where->print()));
  if (output.having) text += setting("having", in_quotes(output.having->print()));
  if (output.once) text += setting("emit", in_quotes("once"));
  if (output.distinct) text += setting("distinct", "true");
  if (output.empty_windows) text += setting("empty_windows", "true");
  if (!output.top) return text;
  return text +
         setting("top", "{ n = " + std::to_string(output.top->n) + ", by = \"c" + std::to_string(output.top->column) +
                            "\"" + (output.top->ascending ? ", ascending = true }" : " }"));
}

std::string cell_text(const Input& input, const Row& row, std::size_t column) {
  const Datum& cell = row.cells[column];
  if (column == unused || (column == time && row.damaged)) return "junk";
  if (cell.known && cell.domain.kind == Kind::time && input.coarse) return std::to_string(cell.units / 1000);
  if (cell.text.find_first_of(",\"\n") == std::string::npos) return cell.print();
  std::string escaped;
  for (const char letter : cell.text) escaped.append(letter == '"' ? 2 : 1, letter);
  return in_quotes(escaped);
}

}  // namespace

std::string column_name(std::size_t column) {
  return std::array{"id", "k1", "k2", "n", "d", "f", "s", "b", "u", "unused", "t"}.at(column);
}

bool Scenario::has_within() const {
  return std::ranges::any_of(joins, [](const Join& join) { return join.within.has_value(); });
}

Expression Scenario::field(std::size_t input, std::size_t column) const {
  const std::string prefix = inputs.size() == 1 ? "" : inputs[input].name + ".";
  return Expression::of_field(prefix + column_name(column), inputs[input].domains[column], input, column);
}

Expression Scenario::earlier_side(const KeyTerm& term) const {
  return term.earlier_value.value_or(field(term.input, term.earlier));
}

Expression Scenario::joined_side(const Join& join, const KeyTerm& term) const {
  return term.joined_value.value_or(field(join.input, term.joined));
}

std::string pipeline_text(const Scenario& scenario) {
  std::string text;
  for (std::size_t i = 0; i < scenario.inputs.size(); ++i) {
    text += i < scenario.sources ? source_text(scenario, scenario.inputs[scenario.declared(i)])
                                 : table_text(scenario, scenario.inputs[i]);
  }
  for (const Join& join : scenario.joins) text += join_text(scenario, join);
  if (scenario.window) text += window_text(scenario, *scenario.window);
  text += time_text(scenario);
  for (std::size_t i = 0; i < scenario.outputs.size(); ++i) {
    text += output_text(scenario.outputs[i], "out" + std::to_string(i));
  }
  return text;
}

std::string csv_text(const Input& input) {
  Texts cells(column_count);
  for (std::size_t i = 0; i < column_count; ++i) cells[i] = column_name(i);
  std::string text = joined(cells, ",") + "\n";
  for (const Row& row : input.rows) {
    for (std::size_t i = 0; i < column_count; ++i) cells[i] = cell_text(input, row, i);
    text += joined(cells, ",") + "\n";
  }
  return text;
}

}  // namespace weir::reference
