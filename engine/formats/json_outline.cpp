#include "formats/json_outline.hpp"

#include <simdjson.h>

#include <algorithm>
#include <unordered_map>

namespace weir {

namespace dom = simdjson::dom;

class JsonOutlines::Walk {
 public:
  explicit Walk(const InputPlan& input) : field_count_(input.fields.size()) {
    for (std::size_t field = 0; field < field_count_; ++field) {
      fields_.emplace(input.fields[field].name, field);
      longest_path_ = std::max(longest_path_, input.fields[field].name.size() + row_prefix.size());
    }
  }

  bool map(std::string_view outline, JsonPlaces& places, std::string& fault) {
    // Each scalar becomes its own index, so the document says where the line's values are.
    numbered_.clear();
    std::size_t scalars = 0;
    for (const char c : outline) {
      if (c == scalar_mark) {
        numbered_.append(std::to_string(scalars++)).push_back(' ');
      } else {
        numbered_.push_back(c);
      }
    }
    numbered_.reserve(numbered_.size() + simdjson::SIMDJSON_PADDING);
    if (const simdjson::error_code error = parser_.parse(numbered_).get(root_); error != simdjson::SUCCESS) {
      fault = error == simdjson::UTF8_ERROR
                  ? "a member's name is not UTF-8: name the file's encoding, such as encoding = \"windows-1252\""
                  : "malformed JSON: a bracket, comma, colon or name is missing or out of place";
      return false;
    }
    const auto has = [&](const char* name) { return root_[name].error() == simdjson::SUCCESS; };
    places.is_envelope = has("source") && has("line") && has("watermark") && root_["row"].is_object();
    places.fields.assign(field_count_, {});
    std::vector<std::pair<std::size_t, JsonPlace>> in_row;
    visit_members([&](std::string_view path, JsonPlace place) {
      if (const auto field = fields_.find(path); field != fields_.end()) places.fields[field->second] = place;
      if (!places.is_envelope) return;
      if (path == "epoch_unit") places.epoch_unit = place;
      const auto field = path.starts_with(row_prefix) ? fields_.find(path.substr(row_prefix.size())) : fields_.end();
      if (field != fields_.end()) in_row.emplace_back(field->second, place);
    });
    // A late row's own `source` or `line` wins over its envelope's.
    for (const auto& [field, place] : in_row) places.fields[field] = place;
    return true;
  }

  std::vector<std::string> member_names() {
    std::vector<std::string> names;
    visit_members([&](std::string_view path, JsonPlace /*place*/) { names.emplace_back(path); });
    return names;
  }

  std::optional<std::string_view> unescape(const JsonToken& token) {
    std::string_view text;
    if (parser_.parse(token.begin - 1, token.size + 2, false).get(text) != simdjson::SUCCESS) return std::nullopt;
    return text;
  }

 private:
  static constexpr std::string_view row_prefix = "row.";
  /// Names up to this size are always followed, for the envelope and for suggestions.
  static constexpr std::size_t usual_path_bytes = 128;

  template <typename Visit>
  void visit_members(const Visit& visit) {
    containers_ = 0;
    path_.clear();
    descend(root_, true, visit);
  }

  /// What is inside an array has no name, but its containers count.
  template <typename Visit>
  void descend(dom::element element, bool is_named, const Visit& visit) {
    if (element.is_array()) {
      ++containers_;
      const dom::array items = element.get_array().value_unsafe();
      for (const dom::element item : items) descend(item, false, visit);
    }
    if (!element.is_object()) return;
    ++containers_;
    const std::size_t prefix_size = path_.size();
    const dom::object members = element.get_object().value_unsafe();
    for (const auto [name, value] : members) {
      const bool has_name = is_named && prefix_size + name.size() <= longest_path_;
      if (has_name) {
        visit(path_.append(name), place_of(value));
        path_.push_back('.');
      }
      descend(value, has_name, visit);
      path_.resize(prefix_size);
    }
  }

  [[nodiscard]] JsonPlace place_of(dom::element value) const noexcept {
    if (!value.is_number()) return {JsonPlace::Kind::container, containers_};
    return {JsonPlace::Kind::scalar, static_cast<std::uint32_t>(value.get_int64().value_unsafe())};
  }

  std::size_t field_count_;
  std::unordered_map<std::string_view, std::size_t> fields_;
  std::size_t longest_path_ = usual_path_bytes;
  dom::parser parser_;
  dom::element root_;
  std::string numbered_;
  std::string path_;
  std::uint32_t containers_ = 0;
};

JsonOutlines::JsonOutlines(const InputPlan& input) : walk_(std::make_unique<Walk>(input)) {}
JsonOutlines::~JsonOutlines() = default;

bool JsonOutlines::map(std::string_view outline, JsonPlaces& places, std::string& fault) {
  return walk_->map(outline, places, fault);
}

std::vector<std::string> JsonOutlines::member_names() const { return walk_->member_names(); }

std::optional<std::string_view> JsonOutlines::unescape(const JsonToken& token) { return walk_->unescape(token); }

std::string_view container_text(std::string_view line, std::uint32_t index) noexcept {
  std::size_t begin = 0;
  std::size_t opened = 0;
  std::size_t depth = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '"') {
      JsonToken token;
      at = scan_json_scalar(line.data() + at, token) - line.data() - 1;
    } else if (line[at] == '{' || line[at] == '[') {
      if (opened == index) begin = at;
      if (opened++ >= index) ++depth;
    } else if ((line[at] == '}' || line[at] == ']') && depth > 0 && --depth == 0) {
      return line.substr(begin, at + 1 - begin);
    }
  }
  return {};
}

}  // namespace weir
