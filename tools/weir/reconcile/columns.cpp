#include "reconcile/columns.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace weir::reconcile {

Columns::Columns(const Pipeline& pipeline, std::size_t output, bool is_keyed)
    : layout(pipeline.output(pipeline.spec().outputs[output].name)), has_one_row_a_key(is_keyed) {
  const PipelineSpec& spec = pipeline.spec();
  const OutputSpec& own = spec.outputs[output];
  const std::span<const Field> all = pipeline.columns(own.name).subspan(layout.has_changes ? 1 : 0);
  std::vector<std::size_t> origins = layout.in_rows;
  origins.insert(origins.end(), layout.partitions.begin(), layout.partitions.end());
  partitions = layout.partitions.size();
  for (const std::size_t origin : origins) {
    const bool is_partition = fields.size() >= layout.in_rows.size();
    const bool is_marked = spec.sql.empty() ? origin + own.aggregate.size() >= all.size()
                                            : std::ranges::binary_search(layout.aggregates, origin);
    if (is_marked && !is_partition) aggregates.push_back(fields.size());
    fields.push_back({all[origin].name, is_partition ? FieldType{Type::string} : all[origin].type});
  }
  keeps_latest = is_keyed && (own.database->latest || !spec.sql.empty());

  const auto identifies = [&](std::size_t column) {
    return is_keyed ? std::ranges::count(own.database->key, fields[column].name) > 0 : !is_aggregate(column);
  };
  const auto is_bound = [&](std::size_t column) {
    const bool has_bounds = spec.window && spec.sql.empty() && own.emit != Emit::once;
    return has_bounds && (fields[column].name == "windowStart" || fields[column].name == "windowEnd");
  };
  const auto append = [&](auto is_wanted) {
    for (std::size_t column = 0; column < fields.size(); ++column) {
      if (is_wanted(column)) order.push_back(column);
    }
    return order.size();
  };
  window_size = append([&](std::size_t column) { return identifies(column) && is_bound(column); });
  identity_size = append([&](std::size_t column) { return identifies(column) && !is_bound(column); });
  append([&](std::size_t column) { return !identifies(column); });
}

void Columns::pick(std::span<const Value> row, std::vector<Value>& picked, std::vector<std::string>& texts) const {
  picked.clear();
  for (const std::size_t origin : layout.in_rows) {
    // Text that is spelled like null is read back as null, even in quotes.
    const bool reads_as_null = layout.lines && row[origin].type() == Type::string &&
                               std::ranges::count(layout.lines->null, row[origin].raw_text()) > 0;
    picked.push_back(reads_as_null ? Value() : row[origin]);
  }
  texts.resize(partitions);
  for (std::size_t part = 0; part < partitions; ++part) {
    const Value& value = row[layout.partitions[part]];
    texts[part] = value.is_null() ? "" : value.to_string();
    picked.emplace_back(std::string_view(texts[part].empty() ? layout.default_partition : texts[part]));
  }
}

bool Columns::is_aggregate(std::size_t column) const noexcept { return std::ranges::binary_search(aggregates, column); }

bool Columns::is_measured(std::size_t column) const noexcept {
  const Type type = fields[column].type.type;
  return is_aggregate(column) && (type == Type::integer || type == Type::decimal || type == Type::floating);
}

long double number_of(const Value& value) {
  if (value.type() == Type::floating) return value.as_float();
  return static_cast<long double>(value.raw_units()) / std::pow(10.0L, value.scale());
}

long double distance(const Value& left, const Value& right) {
  if (left.type() == Type::floating || right.type() == Type::floating)
    return std::abs(number_of(left) - number_of(right));
  // With unlike signs the difference may not fit, and no digits cancel.
  if ((left.raw_units() < 0) != (right.raw_units() < 0)) return std::abs(number_of(left) - number_of(right));
  return std::abs(static_cast<long double>(left.raw_units() - right.raw_units())) /
         std::pow(10.0L, std::max(left.scale(), right.scale()));
}

bool are_equal(const Value& left, const Value& right) noexcept {
  if (left.type() != right.type()) return false;
  return left.type() == Type::string ? left.raw_text() == right.raw_text() : left.raw_units() == right.raw_units();
}

}  // namespace weir::reconcile
