#include "io/json/json_outline.hpp"

#include <simdjson.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "plan/input_rules.hpp"
#include "types/text.hpp"

namespace weir {

namespace dom = simdjson::dom;

class JsonOutlines::Walk {
 public:
  explicit Walk(const InputPlan& input)
      : input_(input), field_count_(input.fields.size()), holds_events_(input.file.format == Format::debezium_json) {
    for (std::size_t field = 0; field < field_count_; ++field) {
      const FieldSource source = source_of(input, field);
      if (source == FieldSource::row) fields_.emplace(input.fields[field].name, field);
      if (source == FieldSource::event && field != input.sql->op_field)
        metadata_.emplace(input.sql->fields[field].member, field);
      longest_path_ = std::max(longest_path_, input.fields[field].name.size() + longest_prefix.size());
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
    places.fields.assign(field_count_, {});
    row_ranks_.assign(field_count_, Rank::none);
    holds_events_ ? map_event(places) : map_row(places);
    return !input_.sql || !input_.sql->needs_all_members || has_all_members(places, fault);
  }

  void set_spellings(std::span<const JsonSpelling> spellings) {
    spellings_.clear();
    for (const JsonSpelling& spelling : spellings) spellings_.emplace(spelling.name, spelling.field);
  }

  void list_members(const std::function<void(std::string_view)>& visit) {
    if (row_) visit_members(*row_, true, [&](std::string_view path, JsonPlace /*place*/) { visit(path); });
  }

  std::optional<std::string_view> unescape(const JsonToken& token) {
    std::string_view text;
    if (parser_.parse(token.begin - 1, token.size + 2, false).get(text) != simdjson::SUCCESS) return std::nullopt;
    return text;
  }

 private:
  /// Of the members that a field could be, the one with the highest rank counts, and of those the last.
  enum class Rank : std::uint8_t { none, envelope, other_spelling, own_name };

  static constexpr std::string_view longest_prefix = "payload.before.";
  /// Names up to this size are always followed, for envelopes and for suggestions.
  static constexpr std::size_t usual_path_bytes = 128;

  static bool has(dom::element object, std::string_view name) { return object[name].error() == simdjson::SUCCESS; }
  static std::optional<dom::element> object_in(dom::element object, std::string_view name) {
    dom::element member;
    return object[name].get(member) == simdjson::SUCCESS && member.is_object() ? std::optional(member) : std::nullopt;
  }

  void offer(std::string_view name, JsonPlace place, Rank rank, std::vector<JsonPlace>& to,
             std::vector<Rank>& ranks) const {
    const auto put = [&](std::size_t field, Rank as) {
      if (as < ranks[field]) return;
      to[field] = place;
      ranks[field] = as;
    };
    if (const auto own = fields_.find(name); own != fields_.end()) return put(own->second, rank);
    const auto other = rank == Rank::own_name ? spellings_.find(name) : spellings_.end();
    if (other != spellings_.end()) put(other->second, Rank::other_spelling);
  }

  bool has_all_members(const JsonPlaces& places, std::string& fault) const {
    for (std::size_t field = 0; field < field_count_; ++field) {
      const SqlField& rule = input_.sql->fields[field];
      const std::string& name = input_.fields[field].name;
      const bool is_in_key = input_.origin == Origin::kafka && !input_.used[field] && !rule.member.empty();
      if (rule.source != FieldSource::row || places.fields[field].kind != JsonPlace::Kind::missing || is_in_key)
        continue;
      if (rule.parent && !places.fields[*rule.parent].is_object) continue;
      fault = name + ": the member is missing, and 'fail-on-missing-field' is set";
      return false;
    }
    return true;
  }

  void map_row(JsonPlaces& places) {
    const bool has_late_members = has(root_, "source") && has(root_, "line") && has(root_, "watermark");
    row_ = has_late_members ? object_in(root_, "row") : std::nullopt;
    places.is_envelope = row_.has_value();
    if (!row_) row_ = root_;
    visit_members(root_, false, [&](std::string_view path, JsonPlace place) {
      offer(path, place, places.is_envelope ? Rank::envelope : Rank::own_name, places.fields, row_ranks_);
      if (!places.is_envelope) return;
      if (path == "epoch_unit") places.epoch_unit = place;
      if (take(path, "row.")) offer(path, place, Rank::own_name, places.fields, row_ranks_);
    });
  }

  void map_event(JsonPlaces& places) {
    places.event = std::make_unique<EventPlaces>();
    EventPlaces& event = *places.event;
    const bool is_wrapped = has(root_, "payload") && !has(root_, "op");
    const dom::element change = is_wrapped ? object_in(root_, "payload").value_or(root_) : root_;
    const std::optional<dom::element> before = object_in(change, "before");
    const std::optional<dom::element> after = object_in(change, "after");
    event.has_before = before.has_value();
    event.has_after = after.has_value();
    row_ = after ? after : before;
    event.before.assign(field_count_, {});
    std::vector<Rank> before_ranks(field_count_, Rank::none);
    visit_members(root_, false, [&](std::string_view path, JsonPlace place) {
      if (is_wrapped && path == "schema") event.schema = place;
      if (is_wrapped && path == "payload") event.payload = place;
      if (is_wrapped && !take(path, "payload.")) return;
      if (place.kind == JsonPlace::Kind::scalar) {
        if (path == "op") event.op = place;
        if (path == "source.connector") event.connector = place;
        if (path == "source.table") event.table = place;
        if (path == "source.ts_ms") event.changed_ms = place;
        if (path == "ts_ms") event.seen_ms = place;
        if (const auto own = metadata_.find(path); own != metadata_.end()) {
          places.fields[own->second] = event.before[own->second] = place;
          row_ranks_[own->second] = Rank::envelope;
        }
      }
      // A SQL table's columns are those of the row alone.
      if (place.kind == JsonPlace::Kind::scalar && !input_.sql) {
        offer(path, place, Rank::envelope, places.fields, row_ranks_);
        offer(path, place, Rank::envelope, event.before, before_ranks);
      }
      if (take(path, "after.")) return offer(path, place, Rank::own_name, places.fields, row_ranks_);
      if (take(path, "before.")) offer(path, place, Rank::own_name, event.before, before_ranks);
    });
    for (std::size_t field = 0; field < field_count_; ++field) {
      event.is_column.push_back(std::max(row_ranks_[field], before_ranks[field]) != Rank::envelope);
    }
  }

  template <typename Visit>
  void visit_members(dom::element object, bool names_items, const Visit& visit) {
    containers_ = 0;
    names_items_ = names_items;
    path_.clear();
    descend(object, true, visit);
  }

  /// No field can name what is inside an array, but its containers count.
  template <typename Visit>
  void descend(dom::element element, bool is_named, const Visit& visit) {
    if (element.is_array()) {
      ++containers_;
      const std::size_t array_size = path_.size();
      path_.append("[].");
      const dom::array items = element.get_array().value_unsafe();
      for (const dom::element item : items) descend(item, is_named && names_items_, visit);
      path_.resize(array_size);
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
    if (!value.is_number()) return {JsonPlace::Kind::container, containers_, value.is_object()};
    return {JsonPlace::Kind::scalar, static_cast<std::uint32_t>(value.get_int64().value_unsafe())};
  }

  const InputPlan& input_;
  std::size_t field_count_;
  bool holds_events_;
  std::unordered_map<std::string_view, std::size_t> fields_;
  /// By their names in a change event.
  std::unordered_map<std::string_view, std::size_t> metadata_;
  std::map<std::string, std::size_t, std::less<>> spellings_;
  std::size_t longest_path_ = usual_path_bytes;
  dom::parser parser_;
  dom::element root_;
  /// The root, or the row inside its envelope.
  std::optional<dom::element> row_;
  std::vector<Rank> row_ranks_;
  bool names_items_ = false;
  std::string numbered_;
  std::string path_;
  std::uint32_t containers_ = 0;
};

JsonOutlines::JsonOutlines(const InputPlan& input) : walk_(std::make_unique<Walk>(input)) {}
JsonOutlines::~JsonOutlines() = default;

bool JsonOutlines::map(std::string_view outline, JsonPlaces& places, std::string& fault) {
  return walk_->map(outline, places, fault);
}

void JsonOutlines::set_spellings(std::span<const JsonSpelling> spellings) { walk_->set_spellings(spellings); }

void JsonOutlines::list_members(const std::function<void(std::string_view)>& visit) { walk_->list_members(visit); }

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
