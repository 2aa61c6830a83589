#include "plan/input_rules.hpp"

#include <weir/error.hpp>

namespace weir {

void use_computed_inputs(InputPlan& input) {
  if (!input.computed) return;
  const auto& [nodes, values] = *input.computed;
  std::vector<bool> is_needed(nodes.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (input.used[input.given_fields() + i]) is_needed[values[i]] = true;
  }
  for (std::size_t id = nodes.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    if (nodes[id].op == Op::column) input.used[nodes[id].index] = true;
    for (const NodeId argument : nodes[id].arguments) is_needed[argument] = true;
  }
}

ValueParser value_parser_of(const InputPlan& input, const FileSpec& keys) try {
  if (!input.sql) return ValueParser(keys);
  std::vector<SqlSpelling> columns;
  for (const SqlField& field : input.sql->fields) {
    columns.push_back({.type_name = to_string(field.type),
                       .is_date = field.type.kind == SqlType::Kind::date,
                       .is_instant = field.type.kind == SqlType::Kind::timestamp_ltz,
                       .is_strict = input.sql->ignores_errors && field.source == FieldSource::row,
                       .has_iso_times = input.sql->has_iso_times,
                       .is_csv = input.file.format == Format::csv});
  }
  return {keys, columns};
} catch (const Error& error) {
  throw Error(error.kind(), input.name + ": " + error.what());
}

}  // namespace weir
