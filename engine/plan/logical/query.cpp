#include "plan/logical/query.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace weir {

NodeId Query::leaf(const Leaf& leaf, FieldType type, const Facts& facts) {
  const auto [entry, is_new] = leaf_numbers_.try_emplace({leaf.kind, leaf.owner, leaf.index}, leaves_.size());
  if (is_new) leaves_.push_back(leaf);
  return graph.column(entry->second, type, facts);
}

NodeId Query::bound(std::size_t index) {
  return leaf({Leaf::Kind::bound, 0, index}, plan.bound_type(), {.reads_bounds = true});
}

NodeId Query::arrival(std::size_t stream) {
  return leaf({Leaf::Kind::arrival, stream, 0}, int_type, {.streams = only(stream), .null_with = only(stream)});
}

const InputPlan& Query::input_at(std::size_t position) const {
  const JoinedInput& input = inputs[position];
  return input.is_table ? plan.tables[input.index].input : plan.streams[input.index].input;
}

std::vector<FieldRef> Query::fields_named(std::string_view name) const {
  std::vector<FieldRef> prefixed;
  std::vector<FieldRef> bare;
  for (std::size_t position = 0; position < inputs.size(); ++position) {
    const InputPlan& input = input_at(position);
    const bool has_prefix = name.starts_with(input.name) && name.substr(input.name.size()).starts_with('.');
    for (std::size_t field = 0; field < input.fields.size(); ++field) {
      const std::string& declared = input.fields[field].name;
      if (has_prefix && declared == name.substr(input.name.size() + 1)) prefixed.push_back({position, field});
      if (declared == name) bare.push_back({position, field});
    }
  }
  // A nested field that looks like another input's can still be reached through its own input's name.
  return prefixed.empty() ? bare : prefixed;
}

FieldRef Query::resolve(std::string_view name, std::size_t visible, const Place& place) const {
  std::vector<FieldRef> found = fields_named(name);
  if (!found.empty() && found.front().position >= visible) {
    place.refuse(fmt::format("{} belongs to {}, which is joined later. Put that join first.", in_quotes(name),
                             in_quotes(input_at(found.front().position).name)));
  }
  std::erase_if(found, [&](FieldRef field) { return field.position >= visible; });
  if (found.size() == 1) return found.front();

  std::vector<std::string> names;
  if (!found.empty()) {
    for (const FieldRef field : found) names.push_back(full_name(field));
    place.refuse(fmt::format("{} is ambiguous. Write {}.", in_quotes(name), list_of(names, "or")));
  }
  for (std::size_t position = 0; position < visible; ++position) {
    const std::vector<Field>& fields = input_at(position).fields;
    for (std::size_t field = 0; field < fields.size(); ++field) {
      std::string known = name.find('.') == std::string_view::npos ? fields[field].name : full_name({position, field});
      if (std::ranges::find(names, known) == names.end()) names.push_back(std::move(known));
    }
  }
  if (plan.spec.window && in_lower_case(name).starts_with("window"))
    names.insert(names.end(), {"windowStart", "windowEnd"});
  place.refuse(fmt::format("unknown field {}. {} Fields are declared in `fields`, and text goes in 'single quotes'.",
                           in_quotes(name), suggest(name, names)));
}

std::string Query::full_name(FieldRef field) const {
  const InputPlan& input = input_at(field.position);
  return input.name + "." + input.fields[field.field].name;
}

NodeId Query::value_of(FieldRef field, std::size_t joined) {
  const JoinedInput& input = inputs[field.position];
  const NodeId id = input.is_table ? table_value(field, joined)
                                   : leaf({Leaf::Kind::field, input.index, field.field},
                                          input_at(field.position).fields[field.field].type,
                                          {.streams = only(input.index), .null_with = only(input.index)});
  fields_.try_emplace(id, field);
  return id;
}

const FieldRef* Query::field_of(NodeId id) const {
  const auto found = fields_.find(id);
  return found == fields_.end() ? nullptr : &found->second;
}

NodeId Query::table_value(FieldRef field, std::size_t joined) {
  const JoinedInput& input = inputs[field.position];
  const TableQuery& table = tables[input.index];
  const FieldType type = input_at(field.position).fields[field.field].type;
  NodeId value = leaf({Leaf::Kind::table_field, input.index, field.field}, type, Facts(graph.facts(table.lookup)));
  if (field.position >= joined) return value;

  const auto fallback = table.defaults.find(field.field);
  const bool has_default = input.kind == JoinKind::left && fallback != table.defaults.end();
  if (has_default || (input.kind == JoinKind::left && !table.conditions.empty())) {
    std::vector<NodeId> hit{graph.is_not_null(table.lookup)};
    hit.insert(hit.end(), table.conditions.begin(), table.conditions.end());
    value = graph.choose(*graph.all_of(hit), value, has_default ? fallback->second : graph.null(type));
  }
  // A later right or full join pads the table along with the streams before it, and that is not a miss.
  bool padded_later = false;
  for (std::size_t later = field.position + 1; later < joined; ++later) padded_later |= keeps_right(inputs[later].kind);
  if (padded_later && (has_default || !table.supplier)) {
    value = graph.choose(any_stream_present(field.position), value, graph.null(type));
  }
  return value;
}

NodeId Query::any_stream_present(std::size_t joined) {
  std::optional<NodeId> any;
  for (std::size_t position = 0; position < joined; ++position) {
    if (inputs[position].is_table) continue;
    const std::size_t stream = inputs[position].index;
    const NodeId present = graph.is_not_null(
        leaf({Leaf::Kind::row, stream, 0}, string_type, {.streams = only(stream), .null_with = only(stream)}));
    any = any ? graph.add(Op::either, bool_type, {*any, present}) : present;
  }
  return *any;
}

StreamSet Query::padded(std::size_t joined) const {
  StreamSet set = 0;
  for (std::size_t position = 1; position < joined; ++position) {
    const JoinedInput& input = inputs[position];
    if (input.is_table) continue;
    if (keeps_right(input.kind)) set |= only(input.index) - 1;
    if (keeps_left(input.kind)) set |= only(input.index);
  }
  return set;
}

bool Query::push_ahead(NodeId term, std::size_t joined) {
  // Every result holds exactly one row of a stream that is never padded, so to drop the row is to drop its results.
  // Arithmetic stays behind: it could overflow on a row that joins nothing.
  const Facts& facts = graph.facts(term);
  const std::optional<std::size_t> stream = facts.sole_stream();
  if (!stream || facts.can_overflow || (padded(joined) & facts.streams) != 0) return false;
  streams[*stream].filter.push_back(term);
  return true;
}

void append_key_cells(Graph& graph, NodeId value, bool split, std::vector<NodeId>& cells) {
  if (!split) return cells.push_back(graph.canonical(value));
  cells.push_back(graph.add(Op::whole_part, {Type::decimal}, {value}));
  cells.push_back(graph.add(Op::fraction_part, {Type::decimal}, {value}));
}

}  // namespace weir
