#include "connectors/kafka/message_key.hpp"

#include <simdjson.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/framing.hpp"
#include "io/json/json_token.hpp"
#include "plan/place.hpp"
#include "types/bytes.hpp"
#include "types/limits.hpp"
#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir::kafka {
namespace {

namespace json = simdjson::ondemand;

}  // namespace

class MessageKey::Walk {
 public:
  Walk(std::span<const Field> fields, std::vector<Member>& members) : fields_(fields), members_(members) {}

  [[nodiscard]] bool is_scalar(std::string_view text) {
    pad(text);
    JsonToken token;
    return scan_json_scalar(padded_.data(), token) == padded_.data() + text.size();
  }

  /// Lists the members of an object, or of the one in Kafka Connect's envelope. Sets `scalar` instead if that holds
  /// none. False if the text is malformed.
  [[nodiscard]] bool read_object(std::string_view text, std::string_view& scalar) {
    static_assert(Bytes::padding >= simdjson::SIMDJSON_PADDING);
    pad(text);
    json::document document;
    json::object object;
    if (parser_.iterate(padded_.data(), text.size(), text.size() + Bytes::padding).get(document) != simdjson::SUCCESS ||
        document.get_object().get(object) != simdjson::SUCCESS || !add_members(object, "", 1)) {
      return false;
    }
    const auto is_in = [](std::string_view part) {
      return [part](const Member& member) { return member.name.substr(0, member.name.find('.')) == part; };
    };
    const auto in_schema = std::ranges::count_if(members_, is_in("schema"));
    const auto in_payload = std::ranges::count_if(members_, is_in("payload"));
    if (in_schema == 0 || in_payload == 0 || in_schema + in_payload < std::ssize(members_)) return true;

    const Member payload = *std::ranges::find_if(members_, is_in("payload"));
    members_.clear();
    if (payload.name == "payload") scalar = payload.scalar;
    document.rewind();
    return !scalar.empty() ||
           (document["payload"].get_object().get(object) == simdjson::SUCCESS && add_members(object, "", 1));
  }

 private:
  void pad(std::string_view text) {
    padded_.clear();
    padded_.append(text);
    padded_.append("\n");
  }

  bool add_members(json::object object, const std::string& prefix, std::size_t depth) {
    for (auto member : object) {
      std::string_view name;
      json::value value;
      json::json_type type{};
      if (member.unescaped_key().get(name) != simdjson::SUCCESS || member.value().get(value) != simdjson::SUCCESS ||
          value.type().get(type) != simdjson::SUCCESS) {
        return false;
      }
      std::string path = prefix + std::string(name);
      if (type == json::json_type::object && depth < limits::json_depth && leads_to_field(path)) {
        json::object inner;
        if (value.get_object().get(inner) != simdjson::SUCCESS || !add_members(inner, path + '.', depth + 1)) {
          return false;
        }
      } else {
        const bool is_container = type == json::json_type::object || type == json::json_type::array;
        members_.push_back({std::move(path), is_container ? "" : without_outer_spaces(value.raw_json_token())});
      }
    }
    return true;
  }

  [[nodiscard]] bool leads_to_field(std::string_view path) const noexcept {
    return std::ranges::any_of(fields_, [&](const Field& field) {
      std::string_view name = field.name;
      return take(name, path) && name.starts_with('.');
    });
  }

  std::span<const Field> fields_;
  std::vector<Member>& members_;
  json::parser parser_;
  Bytes padded_;
};

MessageKey::MessageKey(std::span<const Field> fields) { walk_ = std::make_unique<Walk>(fields, members_); }
MessageKey::~MessageKey() = default;

MessageKey::Form MessageKey::unreadable(std::string_view reason) noexcept {
  text_ = reason;
  return Form::unreadable;
}

MessageKey::Form MessageKey::read(std::string_view key) {
  members_.clear();
  if (key.empty()) return Form::none;
  if (key.size() > limits::row_bytes) return unreadable("the message's key is longer than a row may be");
  const bool is_framed = take_frame(key);
  text_ = without_outer_spaces(key);
  const bool is_object = text_.starts_with('{') && text_.ends_with('}') && text_.find(':') != std::string_view::npos;
  if (is_framed && !is_object && !walk_->is_scalar(text_)) {
    return unreadable("the message's key is Avro or Protobuf, behind a schema's id: write the keys as JSON or text");
  }
  if (is_binary(key) || !is_utf8(key)) return unreadable("the message's key is binary: write the keys as JSON or text");
  if (text_.starts_with("Struct{") && text_.ends_with('}')) {
    return unreadable("the message's key is a Struct of Kafka Connect's, as text: set key.converter to JsonConverter");
  }
  if (is_object) {
    const std::string_view object = std::exchange(text_, {});
    if (!walk_->read_object(object, text_)) return unreadable("the message's key is malformed JSON");
    if (text_.empty()) return Form::object;
  } else if (!is_framed && !(text_.starts_with('"') && walk_->is_scalar(text_))) {
    text_ = key;
    return Form::text;
  }
  return text_ == "null" ? Form::none : Form::scalar;
}

const MessageKey::Member* MessageKey::member_for(std::string_view field) const noexcept {
  auto found = std::ranges::find(members_, field, &Member::name);
  if (found == members_.end()) found = std::ranges::find(members_, last_part(field), &Member::name);
  if (found == members_.end()) {
    found = std::ranges::find_if(
        members_, [&](const Member& member) { return equal_in_any_case(member.name, last_part(field)); });
  }
  return found == members_.end() ? nullptr : &*found;
}

}  // namespace weir::kafka
