#include <fmt/core.h>

#include <algorithm>

#include "plan/logical/binder.hpp"
#include "plan/logical/steps.hpp"
#include "types/parse.hpp"

namespace weir {
namespace {

class TableJoin {
 public:
  TableJoin(Query& query, std::size_t position, const Place& place)
      : query_(query),
        graph_(query.graph),
        position_(position),
        index_(query.inputs[position].index),
        spec_(query.plan.spec.tables[index_]),
        plan_(query.plan.tables[index_]),
        table_(query.tables[index_]),
        place_(place),
        binder_(query, {position, position + 1, "A table is joined to rows, not to windows."}, place) {}

  void bind(const Syntax& on) {
    std::vector<const Syntax*> terms = terms_of(on);
    for (const std::size_t field : plan_.key_fields) {
      take_key_term(field, terms);
      refuse_key_in_time_format(field);
    }
    place_lookup();
    for (const Syntax* term : terms) table_.conditions.push_back(binder_.condition(*term));
    bind_defaults();
    if (query_.inputs[position_].kind == JoinKind::left) return;
    require(graph_.is_not_null(table_.lookup));
    for (const NodeId term : table_.conditions) require(term);
  }

 private:
  [[nodiscard]] std::optional<std::size_t> own_field(const Syntax& syntax) const {
    if (syntax.kind != Syntax::Kind::name) return std::nullopt;
    const FieldRef field = query_.resolve(syntax.value, position_ + 1, place_);
    return field.position == position_ ? std::optional(field.field) : std::nullopt;
  }

  [[nodiscard]] bool reads_table(const Syntax& syntax) const {
    return own_field(syntax) ||
           std::ranges::any_of(syntax.arguments, [&](const Syntax& part) { return reads_table(part); });
  }

  /// Moves the term that gives this key field its value into the probe.
  void take_key_term(std::size_t field, std::vector<const Syntax*>& terms) {
    for (const Syntax* term : terms) {
      if (!term->is_operation("=")) continue;
      for (std::size_t side = 0; side < 2; ++side) {
        if (own_field(term->arguments[side]) != field || reads_table(term->arguments[1 - side])) continue;
        const FieldType own = plan_.input.fields[field].type;
        const NodeId value = binder_.value(term->arguments[1 - side], own, term->written);
        const FieldType other = graph_.type(value);
        check_key_types(*term, side == 0 ? own : other, side == 0 ? other : own, place_);
        table_.splits_key.push_back(own.scale != other.scale);
        append_key_cells(graph_, value, table_.splits_key.back(), table_.probe);
        std::erase(terms, term);
        return;
      }
    }
    place_.refuse(
        fmt::format("a table is found by its whole key, and nothing here gives {0} its value. "
                    "Add a term {0} = ..., outside any `or`, or change the table's `key`.",
                    query_.full_name({position_, field})));
  }

  /// Looks the key up as its row arrives, unless it takes a joined row to know it.
  void place_lookup() {
    Facts key;
    for (const NodeId cell : table_.probe) {
      const Facts& facts = graph_.facts(cell);
      key.streams |= facts.streams;
      key.null_with |= facts.null_with;
      key.needs_joined_row |= facts.needs_joined_row;
    }
    if (key.streams == 0) key.streams = only(0);
    const bool outlives_padding = (query_.padded(position_) & key.streams & ~key.null_with) != 0;
    table_.supplier = outlives_padding ? std::nullopt : key.sole_stream();
    if (table_.supplier) {
      key.null_with = key.streams;
    } else {
      key.needs_joined_row = true;
      refuse_if_changing();
    }
    if (plan_.input.time_field) table_.probe.push_back(supplier_time());
    table_.lookup = query_.leaf({Leaf::Kind::lookup, index_, 0}, string_type, key);
  }

  void refuse_if_changing() const {
    const auto refuse = [this](std::string_view kind, std::string_view way_out) {
      place_.refuse(
          fmt::format("a {} table is looked up as a row arrives, so its key must come from one stream, and be null "
                      "where that stream is padded. Join it before the other streams, or {}.",
                      kind, way_out));
    };
    if (!spec_.time.empty()) refuse("timed", "remove its `time`");
    if (spec_.lookup) refuse("lookup", "read it from a file");
    if (spec_.file.follow) refuse("followed", "remove `follow`");
    const bool may_go_on = spec_.kafka ? !spec_.kafka->until_end : spec_.file.path.empty() || spec_.file.path == "-";
    if (spec_.live.value_or(may_go_on)) refuse("live", "set live = false");
  }

  /// Every key would miss.
  void refuse_key_in_time_format(std::size_t field) const {
    const bool names_hash = spec_.lookup && !spec_.lookup->key.empty();
    if (!names_hash || spec_.file.time_format.empty() || plan_.input.fields[field].type.type != Type::timestamp) return;
    place_.refuse(
        fmt::format("a hash's name holds {} as an epoch number, not in `time_format`. Declare it, and the "
                    "field that it is joined to, as a string.",
                    query_.full_name({position_, field})));
  }

  NodeId supplier_time() {
    std::size_t position = 0;
    while (query_.inputs[position].is_table || query_.inputs[position].index != table_.supplier) ++position;
    return query_.value_of({position, *query_.input_at(position).time_field}, position_);
  }

  void bind_defaults() {
    const Place defaults = Place(query_.plan.spec).at("table").entry(index_, spec_.name).at("default");
    for (const auto& [name, text] : spec_.defaults) {
      const Place place = defaults.at(name);
      const std::size_t field = declared_field(plan_.input, name, place);
      const FieldType type = plan_.input.fields[field].type;
      Int128 units = 0;
      const std::optional<Value> value = parse_value(text, type, &units);
      if (!value) {
        place.refuse(fmt::format("{} is not of type {}. Write it as in a CSV cell.", in_quotes(text), to_string(type)));
      }
      if (!value->is_null()) table_.defaults[field] = graph_.constant(*value);
    }
    if (!spec_.defaults.empty() && query_.inputs[position_].kind == JoinKind::inner) {
      query_.plan.notes.push_back(
          defaults.describe("an inner join drops its misses. Set kind = \"left\" to fill them."));
    }
  }

  /// Drops the rows so far for which the term is not true.
  void require(NodeId term) {
    std::size_t position = position_;
    while (query_.inputs[position].is_table) --position;
    const std::size_t stream = query_.inputs[position].index;
    if (stream == 0) {
      query_.streams[0].filter.push_back(term);
    } else if (!query_.push_ahead(term, position_)) {
      query_.streams[stream].after.push_back(term);
    }
  }

  Query& query_;
  Graph& graph_;
  std::size_t position_;
  std::size_t index_;
  const TableSpec& spec_;
  const TablePlan& plan_;
  TableQuery& table_;
  const Place& place_;
  Binder binder_;
};

}  // namespace

void bind_table_join(Query& query, std::size_t position, const Syntax& on, const Place& place) {
  TableJoin(query, position, place).bind(on);
}

}  // namespace weir
