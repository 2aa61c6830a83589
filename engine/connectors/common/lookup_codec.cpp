#include "connectors/common/lookup_codec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <weir/error.hpp>
#include <weir/pipeline.hpp>

#include "plan/url.hpp"
#include "types/epoch_doubt.hpp"
#include "types/limits.hpp"
#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

std::vector<std::size_t> stored_field_numbers(const TablePlan& table) {
  std::vector<std::size_t> numbers = table.key_fields;
  for (std::size_t field = 0; field < table.input.fields.size(); ++field) {
    if (table.input.used[field] && std::ranges::count(table.key_fields, field) == 0) numbers.push_back(field);
  }
  return numbers;
}

}  // namespace

std::vector<Field> stored_fields(const TablePlan& table) {
  std::vector<Field> fields;
  for (const std::size_t field : stored_field_numbers(table)) fields.push_back(table.input.fields[field]);
  return fields;
}

std::string key_text(const Value& part, const FileSpec& file) {
  if (part.type() != Type::timestamp || !file.epoch_unit) return part.to_string();
  std::int64_t units = part.raw_bits();
  int scale = part.scale() - static_cast<int>(*file.epoch_unit);
  if (scale < 0) return fmt::format("{}", Int128{units} * powers_of_ten[-scale]);
  for (; scale > 0 && units % 10 == 0; --scale) units /= 10;
  return Value(Decimal{units, scale}).to_string();
}

std::string lookup_place(const Plan& plan, std::size_t table) {
  const TableSpec& spec = plan.spec.tables[table];
  return fmt::format("table \"{}\" ({})", spec.name, Url::parse(spec.lookup->url).shown());
}

LookupCodec::LookupCodec(const Plan& plan, std::size_t table)
    : plan_(plan),
      table_(plan.tables[table]),
      place_(lookup_place(plan, table)),
      stored_(stored_field_numbers(table_)),
      text_parser_(table_.input.file),
      number_parser_(text_parser_.for_literals()),
      instant_parser_(ValueParser().for_literals()),
      evaluator_({plan.nodes, no_tables_}),
      values_(table_.input.fields.size()),
      wides_(values_.size()),
      is_unit_checked_(values_.size()),
      frame_(table_.input.fields, 1) {
  // A key that does not read would be passed over as a miss.
  for (const std::size_t field : table_.key_fields) is_unit_checked_[field] = true;
}

void LookupCodec::unpack_key(std::string_view key, std::vector<Value>& values, std::forward_list<Int128>& wides) const {
  const std::size_t size_before = values.size();
  const char* cell = key.data();
  auto node = table_.key.begin();
  const auto next_cell = [&] {
    ++node;
    return std::exchange(cell, skip_cell(cell));
  };
  for (const std::size_t field : table_.key_fields) {
    const FieldType type = table_.input.fields[field].type;
    if (plan_.nodes[*node].op != Op::whole_part) {
      values.push_back(read_cell(next_cell(), type));
      if (values.back().is_wide() && type.type != Type::decimal) return values.resize(size_before);
      continue;
    }
    const auto next_part = [&] { return read_cell(next_cell(), {Type::decimal}).raw_units(); };
    const std::optional<Int128> units = SplitNumber{next_part(), next_part()}.units_as(type);
    if (!units) return values.resize(size_before);
    values.push_back(exact_value(type, fits_64_bits(*units) ? *units : wides.emplace_front(*units)));
  }
}

std::string_view LookupCodec::set_key(std::span<const Value> key) {
  // The last row's text has gone with its reply.
  std::ranges::fill(values_, Value());
  for (std::size_t part = 0; part < key.size(); ++part) values_[stored_[part]] = key[part];
  return pack(table_.key, key_);
}

std::optional<std::string_view> LookupCodec::read_key(std::span<const StoredCell> cells) {
  std::ranges::fill(values_, Value());
  for (std::size_t part = 0; part < table_.key_fields.size(); ++part) {
    if (!read(stored_[part], cells[part]) || values_[stored_[part]].is_null()) return std::nullopt;
  }
  return pack(table_.key, key_);
}

std::optional<std::string_view> LookupCodec::read_row(std::span<const StoredCell> cells) {
  std::size_t size_bytes = 0;
  for (std::size_t cell = table_.key_fields.size(); cell < stored_.size(); ++cell) {
    size_bytes += cells[cell].text.value_or("").size();
    if (size_bytes > limits::row_bytes) {
      flaw_ = fmt::format("{}: the row is past the limit of {}", table_.input.fields[stored_[cell]].name,
                          format_size(limits::row_bytes));
      return std::nullopt;
    }
    if (!read(stored_[cell], cells[cell])) return std::nullopt;
  }
  return pack(table_.cells, row_);
}

bool LookupCodec::read(std::size_t field, const StoredCell& cell) {
  const auto& [name, type] = table_.input.fields[field];
  values_[field] = Value();
  if (!cell.text) return true;
  const bool is_string = type.type == Type::string;
  const std::string_view text = is_string ? *cell.text : trimmed(*cell.text);
  if ((text.empty() && !is_string) || text_parser_.spells_null(text)) return true;

  const ValueParser& parser = cell.is_instant ? instant_parser_ : cell.is_number ? number_parser_ : text_parser_;
  const Flaw flaw = parser.parse(text, type, values_[field], table_.input.own_unit(field), &wides_[field]);
  if (flaw == Flaw::none) return type.type != Type::timestamp || has_sure_unit(field, text);
  flaw_ =
      fmt::format("{}: {}", name,
                  flaw == Flaw::not_utf8 ? quoted_excerpt(text) + " is not UTF-8" : parser.explain(flaw, text, type));
  return false;
}

bool LookupCodec::has_sure_unit(std::size_t field, std::string_view text) {
  const InputPlan& input = table_.input;
  if (is_unit_checked_[field] || input.own_unit(field)) return true;
  const std::string doubt = epoch_doubt(input.file, input.fields[field], values_[field].raw_bits(), text);
  if (!doubt.empty()) flaw_ = input.fields[field].name + ": " + doubt;
  is_unit_checked_[field] = doubt.empty();
  return doubt.empty();
}

std::string_view LookupCodec::pack(std::span<const NodeId> nodes, Bytes& to) {
  for (std::size_t field = 0; field < values_.size(); ++field) frame_[field].set(0, values_[field]);
  evaluator_.begin(frame_.view(), 1);
  to.clear();
  for (const NodeId node : nodes) append_cell(to, evaluator_.evaluate(node)[0]);
  return to.view();
}

void LookupCodec::refuse_row() const {
  std::string key;
  for (const std::size_t field : table_.key_fields) {
    key += fmt::format("{}{} = {}", key.empty() ? "" : ", ", table_.input.fields[field].name,
                       quoted_excerpt(key_text(values_[field], table_.input.file)));
  }
  throw Error(ErrorKind::data, fmt::format("{}: the row of {}: {}. Fix it in the store, or change the table's fields.",
                                           place_, key, flaw_));
}

}  // namespace weir
