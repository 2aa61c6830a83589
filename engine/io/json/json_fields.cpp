#include "io/json/json_fields.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <weir/error.hpp>

#include "io/json/json_token.hpp"
#include "io/text/line_stream.hpp"
#include "io/text/lines.hpp"
#include "types/decimal.hpp"
#include "types/limits.hpp"

namespace weir {
namespace {

namespace json = simdjson::ondemand;

/// What one member has held so far.
struct Member {
  std::string name;
  bool has_object = false;
  bool has_bool = false;
  bool has_number = false;
  bool has_text = false;
  std::size_t whole_digits = 0;
  std::size_t least_scale = Value::max_scale;
  std::size_t most_scale = 0;

  void add_number(std::string_view token) {
    token = token.substr(0, token.find_first_of(" \t"));
    if (token.starts_with('-')) token.remove_prefix(1);
    (token.find_first_of("eE") == std::string_view::npos ? has_number : has_text) = true;
    const std::size_t point = std::min(token.find('.'), token.size());
    const std::size_t scale = point == token.size() ? 0 : token.size() - point - 1;
    whole_digits = std::max(whole_digits, point);
    least_scale = std::min(least_scale, scale);
    most_scale = std::max(most_scale, scale);
  }

  [[nodiscard]] bool has_value() const noexcept { return has_bool || has_number || has_text; }

  [[nodiscard]] FieldType type() const noexcept {
    // Prices such as 2 and 2.25 read well with zeros added. Floats with all their digits would not.
    constexpr std::size_t most_padded_scale = 6;
    if (has_text || has_bool == has_number) return {Type::string};
    if (has_bool) return {Type::boolean};
    if (whole_digits + most_scale > Value::max_scale) return {Type::string};
    if (least_scale != most_scale && most_scale > most_padded_scale) return {Type::string};
    return {most_scale == 0 && whole_digits <= word_digits ? Type::integer : Type::decimal,
            static_cast<std::uint8_t>(most_scale)};
  }
};

class MemberSurvey {
 public:
  /// A malformed line is left for the reader to name. `Bytes::padding` bytes follow the line.
  void add_line(std::string_view line) {
    static_assert(Bytes::padding >= simdjson::SIMDJSON_PADDING);
    json::document document;
    json::object object;
    path_.clear();
    if (parser_.iterate(line.data(), line.size(), line.size() + Bytes::padding).get(document) == simdjson::SUCCESS &&
        document.get_object().get(object) == simdjson::SUCCESS) {
      std::ignore = add_object(object, 1);
    }
  }

  [[nodiscard]] const std::vector<Member>& members() const noexcept { return members_; }

 private:
  bool add_object(json::object object, std::size_t depth) {
    const std::size_t prefix_size = path_.size();
    for (auto field : object) {
      std::string_view name;
      json::value value;
      if (field.unescaped_key().get(name) != simdjson::SUCCESS || field.value().get(value) != simdjson::SUCCESS)
        return false;
      path_.resize(prefix_size);
      path_.append(name);
      if (members_.size() > limits::fields || !add_value(value, depth)) return false;
    }
    return true;
  }

  bool add_value(json::value value, std::size_t depth) {
    json::json_type type = json::json_type::null;
    JsonToken token;
    const bool is_non_number = scan_json_non_number(value.raw_json_token().data(), token) != nullptr;
    if (!is_non_number && value.type().get(type) != simdjson::SUCCESS) return false;
    const auto [place, is_new] = places_.try_emplace(path_, members_.size());
    if (is_new) members_.push_back({path_});
    Member& member = members_[place->second];
    member.has_bool |= type == json::json_type::boolean;
    member.has_text |= type == json::json_type::string || type == json::json_type::array;
    if (type == json::json_type::number) member.add_number(value.raw_json_token());
    if (type != json::json_type::object) return true;

    member.has_object = true;
    path_ += '.';
    json::object inner;
    return depth < limits::json_depth && value.get_object().get(inner) == simdjson::SUCCESS &&
           add_object(inner, depth + 1);
  }

  json::parser parser_;
  std::string path_;
  std::vector<Member> members_;
  std::unordered_map<std::string, std::size_t> places_;
};

}  // namespace

std::vector<Field> read_json_fields(InputFile& file, const FileSpec& spec) {
  // A member may first appear on the last line, and must not be dropped.
  LineStream stream(file, spec.encoding, true);
  MemberSurvey survey;
  bool has_content = false;
  while (stream.lines().more_follows) {
    std::ignore = stream.fill(std::size_t{1} << 18U);
    const std::string_view text = stream.lines().text;
    for (std::size_t at = 0; at < text.size(); at = next_line(text, at)) {
      survey.add_line(text.substr(at, find_line_end(text, at) - at));
    }
    has_content = has_content || text.find_first_not_of(" \t\r\n") != std::string_view::npos;
    stream.consume(text.size());
    if (survey.members().size() > limits::fields) {
      throw Error(ErrorKind::data,
                  fmt::format("{}: its rows have more than {} different members. Declare the fields to keep.",
                              file.place(), limits::fields));
    }
  }

  std::vector<Field> fields;
  for (const Member& member : survey.members()) {
    if (member.has_value() || !member.has_object) fields.push_back({member.name, member.type()});
  }
  if (fields.empty() && has_content) {
    throw Error(ErrorKind::data,
                file.place() + ": no row is an object with members. weir reads one on each line, or an array of them.");
  }
  return fields;
}

}  // namespace weir
