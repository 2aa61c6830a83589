#include "io/json/json_change_types.hpp"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <unordered_map>

#include "plan/place.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

using SpellingKind = ColumnSpelling::Kind;

constexpr std::array<std::pair<std::string_view, ColumnSpelling>, 15> connect_types = {{
    {"org.apache.kafka.connect.data.Decimal", {SpellingKind::decimal}},
    {"io.debezium.data.VariableScaleDecimal", {SpellingKind::variable_decimal}},
    {"org.apache.kafka.connect.data.Date", {SpellingKind::days}},
    {"io.debezium.time.Date", {SpellingKind::days}},
    {"io.debezium.time.IsoDate", {SpellingKind::iso_date}},
    {"org.apache.kafka.connect.data.Timestamp", {SpellingKind::local_time, 3}},
    {"io.debezium.time.Timestamp", {SpellingKind::local_time, 3}},
    {"io.debezium.time.MicroTimestamp", {SpellingKind::local_time, 6}},
    {"io.debezium.time.NanoTimestamp", {SpellingKind::local_time, 9}},
    {"org.apache.kafka.connect.data.Time", {SpellingKind::no_instant}},
    {"io.debezium.time.Time", {SpellingKind::no_instant}},
    {"io.debezium.time.MicroTime", {SpellingKind::no_instant}},
    {"io.debezium.time.NanoTime", {SpellingKind::no_instant}},
    {"io.debezium.time.MicroDuration", {SpellingKind::no_instant}},
    {"io.debezium.time.Year", {SpellingKind::no_instant}},
}};

std::string_view text_or_nothing(simdjson::simdjson_result<simdjson::dom::element> member) {
  std::string_view text;
  return member.get(text) == simdjson::SUCCESS ? text : std::string_view();
}

std::vector<simdjson::dom::element> fields_of_struct(simdjson::dom::element schema) {
  std::vector<simdjson::dom::element> fields;
  simdjson::dom::array listed;
  if (schema["fields"].get(listed) != simdjson::SUCCESS) return fields;
  for (const simdjson::dom::element field : listed) fields.push_back(field);
  return fields;
}

ColumnSpelling spelling_of_column(simdjson::dom::element column) {
  const std::string_view name = text_or_nothing(column["name"]);
  const auto* const known = std::ranges::find_if(connect_types, [&](const auto& type) { return type.first == name; });
  if (known == connect_types.end()) return {SpellingKind::plain};
  ColumnSpelling spelling = known->second;
  if (spelling.kind != SpellingKind::decimal) return spelling;
  const std::string_view scale = text_or_nothing(column["parameters"]["scale"]);
  const bool has_scale = std::from_chars(scale.data(), scale.data() + scale.size(), spelling.scale).ec == std::errc();
  return has_scale ? spelling : ColumnSpelling();
}

}  // namespace

struct ChangeSchemas::Parser : simdjson::dom::parser {};

ChangeSchemas::ChangeSchemas(const InputPlan& input)
    : input_(input), parser_(std::make_unique<Parser>()), spellings_(input.fields.size()) {}
ChangeSchemas::~ChangeSchemas() = default;

const std::vector<ColumnSpelling>& ChangeSchemas::spellings(std::string_view schema) {
  if (schema == schema_) return spellings_;
  schema_ = schema;
  spellings_.assign(input_.fields.size(), {});
  simdjson::dom::element root;
  if (schema.empty() || parser_->parse(schema_).get(root) != simdjson::SUCCESS) return spellings_;

  std::unordered_map<std::string, ColumnSpelling> columns;
  std::unordered_map<std::string, ColumnSpelling> in_any_case;
  for (const simdjson::dom::element part : fields_of_struct(root)) {
    const std::string_view image = text_or_nothing(part["field"]);
    if (image != "before" && image != "after") continue;
    for (const simdjson::dom::element column : fields_of_struct(part)) {
      const std::string name(text_or_nothing(column["field"]));
      const ColumnSpelling spelling = spelling_of_column(column);
      columns[name] = in_any_case[in_lower_case(name)] = columns[std::string(image) + '.' + name] = spelling;
    }
  }
  for (std::size_t field = 0; field < spellings_.size(); ++field) {
    const std::string& name = input_.fields[field].name;
    const auto own = columns.find(name);
    spellings_[field] = own != columns.end() ? own->second : in_any_case[in_lower_case(name)];
  }
  return spellings_;
}

std::optional<std::string> ChangeSchemas::variable_decimal_text(std::string_view object) {
  simdjson::dom::element root;
  std::int64_t scale = 0;
  if (parser_->parse(object.data(), object.size()).get(root) != simdjson::SUCCESS) return std::nullopt;
  if (root["scale"].get(scale) != simdjson::SUCCESS) return std::nullopt;
  return base64_decimal_text(text_or_nothing(root["value"]), scale);
}

std::optional<std::string> base64_decimal_text(std::string_view base64, std::int64_t scale) {
  // PostgreSQL's widest declared NUMERIC has a thousand digits.
  constexpr std::int64_t most_digits = 1000;
  constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (base64.empty() || base64.size() % 4 != 0 || std::ssize(base64) > most_digits) return std::nullopt;
  if (scale > most_digits || scale < -most_digits) return std::nullopt;
  for (int padding = 0; padding < 2 && base64.ends_with('='); ++padding) base64.remove_suffix(1);
  if (base64.find_first_not_of(letters) != std::string_view::npos) return std::nullopt;

  // The digits are kept lowest first. A negative number's bits are inverted, which gives its size less one.
  const bool is_negative = letters.find(base64.front()) >= 32;
  std::string digits;
  const auto shift_in = [&](unsigned factor, unsigned carry) {
    for (char& digit : digits) {
      carry += static_cast<unsigned>(digit - '0') * factor;
      digit = static_cast<char>('0' + (carry % 10));
      carry /= 10;
    }
    for (; carry > 0; carry /= 10) digits.push_back(static_cast<char>('0' + (carry % 10)));
  };
  for (std::size_t at = 0; at < base64.size(); ++at) {
    const auto bits = static_cast<unsigned>(letters.find(base64[at])) ^ (is_negative ? 63U : 0U);
    const auto spare = static_cast<unsigned>(at + 1 == base64.size() ? base64.size() * 6 % 8 : 0);
    shift_in(64U >> spare, bits >> spare);
  }
  if (is_negative) shift_in(1, 1);

  const auto places = static_cast<std::size_t>(std::max<std::int64_t>(scale, 0));
  if (scale < 0 && !digits.empty()) digits.insert(0, static_cast<std::size_t>(-scale), '0');
  digits.resize(std::max(digits.size(), places + 1), '0');
  if (places > 0) digits.insert(places, 1, '.');
  if (is_negative) digits.push_back('-');
  return std::string(digits.rbegin(), digits.rend());
}

}  // namespace weir
