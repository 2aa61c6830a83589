#include "functions/json_tree.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <map>

#include "functions/value_text.hpp"
#include "plan/place.hpp"
#include "types/code_point.hpp"
#include "types/limits.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

std::optional<JsonPath::Step> take_bracket_step(std::string_view& text) {
  using enum JsonPath::Step::Kind;
  const std::size_t quote_end = text.starts_with('\'') || text.starts_with('"') ? text.find(text.front(), 1) : 0;
  std::optional<JsonPath::Step> step;
  if (quote_end != 0 && quote_end != std::string_view::npos) {
    step = {member, std::string(text.substr(1, quote_end - 1))};
    text.remove_prefix(quote_end + 1);
  } else if (take(text, '*')) {
    step = {all};
  } else {
    const bool is_from_end = take(text, '-');
    if (const std::optional<std::int64_t> index = take_number(text, 1, 9))
      step = {item, {}, is_from_end ? -*index : *index};
  }
  return take(text, ']') ? step : std::nullopt;
}

/// As Java's `BigDecimal` writes it: `1.5e3` is `1.5E+3`.
void append_json_number(std::string& result, std::string_view text) {
  if (text.find_first_of("eE") == std::string_view::npos && text.find("0.000000") > 1) {
    result += text;
    return;
  }
  if (take(text, '-')) result += '-';
  std::string digits(take_digits(text));
  const std::string_view fraction = take(text, '.') ? take_digits(text) : "";
  digits += fraction;
  digits.erase(0, std::min(digits.find_first_not_of('0'), digits.size() - 1));
  const std::int64_t scale =
      std::ssize(fraction) - (text.empty() ? 0
                                           : std::clamp<std::int64_t>(read_whole_number(text.substr(1)).value_or(0),
                                                                      -999'999'999, 999'999'999));
  const std::int64_t exponent = std::ssize(digits) - 1 - scale;
  const bool is_plain = scale >= 0 && exponent >= -6;
  if (is_plain && exponent < 0) digits.insert(0, -exponent, '0');
  const std::size_t whole = is_plain ? digits.size() - scale : 1;
  if (whole < digits.size()) digits.insert(whole, ".");
  result += is_plain ? digits : fmt::format("{}E{:+}", digits, exponent);
}

}  // namespace

std::optional<JsonPath> JsonPath::parse(std::string_view text) {
  JsonPath path;
  text = trimmed(text);
  path.is_lax = equal_in_any_case(text.substr(0, 4), "lax ");
  if (path.is_lax || equal_in_any_case(text.substr(0, 7), "strict ")) text = trimmed(text.substr(text.find(' ')));
  for (bool lacks_dot = !take(text, '$'); !text.empty() || lacks_dot; lacks_dot = false) {
    const bool has_dot = lacks_dot || take(text, '.');
    const std::string_view name = text.substr(0, text.find_first_of(".[ ("));
    std::optional<Step> step;
    if (take(text, '[')) {
      step = take_bracket_step(text);
    } else if (has_dot && !name.empty()) {
      step = {name == "*" ? Step::Kind::all : Step::Kind::member, std::string(name)};
      text.remove_prefix(name.size());
    }
    if (!step) return std::nullopt;
    path.steps.push_back(*step);
  }
  return path;
}

bool JsonPath::has_wildcard() const noexcept { return std::ranges::count(steps, Step::Kind::all, &Step::kind) != 0; }

struct JsonTree::Parser {
  simdjson::ondemand::parser parser;
  std::string padded;

  /// simdjson checks only what is visited, so this visits all.
  static bool add(std::vector<Item>& items, simdjson::simdjson_result<simdjson::ondemand::value> given,
                  std::string_view name, std::size_t depth) {
    using Json = simdjson::ondemand::json_type;
    simdjson::ondemand::value value;
    Json type{};
    if (depth > limits::json_depth || std::move(given).get(value) != simdjson::SUCCESS ||
        value.type().get(type) != simdjson::SUCCESS)
      return false;
    const std::size_t own = items.size();
    items.push_back({type == Json::object   ? Kind::object
                     : type == Json::array  ? Kind::array
                     : type == Json::string ? Kind::string
                     : type == Json::null   ? Kind::null
                                            : Kind::other_scalar,
                     name});
    if (type == Json::object) {
      simdjson::ondemand::object members;
      if (value.get_object().get(members) != simdjson::SUCCESS) return false;
      for (auto member : members) {
        std::string_view key;
        if (member.unescaped_key().get(key) != simdjson::SUCCESS || !add(items, member.value(), key, depth + 1))
          return false;
      }
    } else if (type == Json::array) {
      simdjson::ondemand::array values;
      if (value.get_array().get(values) != simdjson::SUCCESS) return false;
      for (auto each : values) {
        if (!add(items, each, {}, depth + 1)) return false;
      }
    } else if (type == Json::string) {
      if (value.get_string().get(items[own].text) != simdjson::SUCCESS) return false;
    } else {
      const std::string_view token = items[own].text = without_outer_spaces(value.raw_json_token());
      if (token != "null" && token != "true" && token != "false" && value.get_double().error() != simdjson::SUCCESS)
        return false;
    }
    items[own].end = items.size();
    return true;
  }
};

JsonTree::JsonTree() : parser_(std::make_unique<Parser>()) {}
JsonTree::~JsonTree() = default;

bool JsonTree::parse(std::string_view text) {
  // In an array, a scalar is read like any other value.
  std::string& padded = parser_->padded.assign("[").append(text).append("]").append(simdjson::SIMDJSON_PADDING, ' ');
  simdjson::ondemand::document document;
  simdjson::ondemand::array values;
  if (parser_->parser.iterate(padded.data(), text.size() + 2, padded.size()).get(document) != simdjson::SUCCESS ||
      document.get_array().get(values) != simdjson::SUCCESS) {
    return false;
  }
  items_.clear();
  for (auto value : values) {
    if (!items_.empty() || !Parser::add(items_, value, {}, 0)) return false;
  }
  return !items_.empty() && document.current_location().error() == simdjson::OUT_OF_BOUNDS;
}

const std::vector<std::size_t>& JsonTree::find(const JsonPath& path) {
  using enum JsonPath::Step::Kind;
  found_.assign(1, 0);
  for (const JsonPath::Step& step : path.steps) {
    next_found_.clear();
    for (const std::size_t outer : found_) {
      if (step.kind != all && items_[outer].kind != (step.kind == member ? Kind::object : Kind::array)) continue;
      const std::size_t first = next_found_.size();
      for (std::size_t inner = outer + 1; inner < items_[outer].end; inner = items_[inner].end) {
        if (step.kind != member || items_[inner].name == step.name) next_found_.push_back(inner);
      }
      if (step.kind == all) continue;
      // Of members with one name, the last counts.
      const auto count = static_cast<std::int64_t>(next_found_.size() - first);
      const std::int64_t index = step.kind == member ? count - 1 : step.index < 0 ? count + step.index : step.index;
      const bool is_there = index >= 0 && index < count;
      if (is_there) next_found_[first] = next_found_[first + index];
      next_found_.resize(first + (is_there ? 1 : 0));
    }
    found_.swap(next_found_);
  }
  return found_;
}

void JsonTree::write(std::string& result, std::size_t item) const {
  const Item& own = items_[item];
  if (own.kind == Kind::string) return append_json_quoted(result, own.text);
  if (own.kind < Kind::array)
    return is_digit(own.text.back()) ? append_json_number(result, own.text) : void(result += own.text);
  result += own.kind == Kind::array ? '[' : '{';
  std::map<std::string_view, std::size_t> members;
  for (std::size_t inner = item + 1; inner < own.end; inner = items_[inner].end) {
    own.kind == Kind::array ? write(result += inner == item + 1 ? "" : ",", inner)
                            : void(members[items_[inner].name] = inner);
  }
  for (const auto& [name, inner] : members) {
    append_json_quoted(result += inner == members.begin()->second ? "" : ",", name);
    write(result += ':', inner);
  }
  result += own.kind == Kind::array ? ']' : '}';
}

void append_json_quoted(std::string& result, std::string_view text, bool is_ascii) {
  const std::string_view special = is_ascii ? "\"\\\b\f\n\r\t/" : "\"\\\b\f\n\r\t";
  result += '"';
  for (CodePoint point; !text.empty(); text.remove_prefix(point.size)) {
    point = first_code_point(text);
    const auto code = static_cast<std::uint32_t>(point.value);
    if (const std::size_t at = special.find(text.front()); at != std::string_view::npos) {
      result.append({'\\', "\"\\bfnrt/"[at]});
    } else if (code < ' ') {
      result += fmt::format("\\u{:04X}", code);
    } else if (code < 128 || !is_ascii) {
      result += text.substr(0, point.size);
    } else {
      result += code > 0xFFFF ? fmt::format("\\u{:x}\\u{:x}", 0xD7C0 + (code >> 10U), 0xDC00 + (code & 0x3FFU))
                              : fmt::format("\\u{:04x}", code);
    }
  }
  result += '"';
}

}  // namespace weir
