#include "planned.hpp"

#include <fmt/core.h>

#include <array>
#include <weir/pipeline.hpp>

#include "support/scratch.hpp"

namespace weir::test {
namespace {

constexpr std::string_view source_text = R"toml([[source]]
name = "{0}"
path = "{0}.csv"
fields = ["k:string", "j:string", "x:int", "d:decimal(2)", "f:float", "ok:bool", "at:timestamp"]
time = "at"
)toml";

constexpr std::string_view table_text = R"toml([[table]]
name = "{0}"
path = "{0}.csv"
fields = ["k:string", "{0}v:string", "{0}n:int", "since:timestamp"]
key = ["k"]
)toml";

/// Names the columns of one frame.
struct Printer {
  const Plan& plan;
  std::vector<std::string> columns;

  [[nodiscard]] std::string constant(const Node& node) const {
    if (node.is_null) return "null";
    if (node.type.type == Type::string) return "'" + node.text + "'";
    return Value::from_bits(node.type, node.bits).to_string() + (node.type.type == Type::floating ? "f" : "");
  }

  [[nodiscard]] std::string cell(const Node& node) const {
    const Node& row = plan.nodes[node.arguments[0]];
    if (row.op == Op::column) return columns[row.index] + "." + plan.streams[row.index].cell_names.at(node.index);
    const Node& lookup = row.op == Op::lookup ? row : plan.nodes[stream_of(row).cells.at(row.index)];
    return text(node.arguments[0]) + "." + plan.tables[lookup.index].cell_names.at(node.index);
  }

  [[nodiscard]] const StreamPlan& stream_of(const Node& cell) const {
    return plan.streams[plan.nodes[cell.arguments[0]].index];
  }

  [[nodiscard]] std::string text(std::optional<NodeId> id) const {
    constexpr std::array names{"",           "",        "",      "",         "add",     "subtract",  "multiply",
                               "divide",     "convert", "whole", "fraction", "equal",   "not_equal", "less",
                               "less_equal", "and",     "or",    "not",      "is_null", "coalesce",  "choose"};
    if (!id) return "";
    const Node& node = plan.nodes[*id];
    if (node.op == Op::constant) return constant(node);
    if (node.op == Op::column)
      return node.index < columns.size() ? columns[node.index] : fmt::format("#{}", node.index);
    if (node.op == Op::cell) return cell(node);
    std::string call =
        node.op == Op::lookup ? plan.tables[node.index].input.name : names.at(static_cast<std::size_t>(node.op));
    for (std::size_t i = 0; i < node.arguments.size(); ++i) call += (i == 0 ? "(" : ", ") + text(node.arguments[i]);
    return call + ")";
  }
};

}  // namespace

std::string pipeline_text(std::string_view inputs) {
  std::string text;
  for (const char name : inputs) {
    text += name < 't' ? fmt::format(source_text, name) : fmt::format(table_text, name);
    if (name != 'a') text += fmt::format("[[join]]\nwith = \"{0}\"\non = \"a.k = {0}.k\"\n", name);
  }
  return text + "[window]\nlength = \"10s\"\n[[output]]\nname = \"out\"\nselect = [\"a.k\"]\n";
}

PipelineSpec spec_of(std::string_view inputs, const Settings& settings) {
  const Scratch scratch;
  return load_spec(scratch.write("p.toml", pipeline_text(inputs)), settings);
}

Plan planned(std::string_view inputs, const Settings& settings) { return make_plan(spec_of(inputs, settings)); }

std::string in_input(const Plan& plan, std::size_t stream, std::optional<NodeId> id) {
  Printer printer{plan, {}};
  for (const Field& field : plan.streams[stream].input.fields) printer.columns.push_back(field.name);
  return printer.text(id);
}

std::string in_joined(const Plan& plan, std::optional<NodeId> id) {
  Printer printer{plan, {}};
  for (const StreamPlan& stream : plan.streams) printer.columns.push_back(stream.input.name);
  printer.columns.insert(printer.columns.end(), {"windowStart", "windowEnd"});
  return printer.text(id);
}

std::string in_group(const Plan& plan, std::optional<NodeId> id) { return Printer{plan, {}}.text(id); }

}  // namespace weir::test
