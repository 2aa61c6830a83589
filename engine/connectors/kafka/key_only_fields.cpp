#include "connectors/kafka/key_only_fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <weir/error.hpp>

#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir::kafka {
namespace {

constexpr std::size_t most_noted_rows = 1000;
/// A longer key is not looked for in its payload.
constexpr std::size_t longest_noted_key = 1024;

/// Whether some JSON has this as the whole of a name or a value.
bool has_word(std::string_view json, std::string_view word) noexcept {
  constexpr std::string_view bounds = "\":,[]} \t\r\n";
  for (std::size_t at = json.find(word, 1); at != std::string_view::npos; at = json.find(word, at + 1)) {
    const std::string_view after = json.substr(at + word.size(), 1);
    if (bounds.find(json[at - 1]) != std::string_view::npos && bounds.find(after) != std::string_view::npos)
      return true;
  }
  return false;
}

}  // namespace

KeyOnlyFields::KeyOnlyFields(const MessageFormat& format, std::string place)
    : format_(format), place_(std::move(place)), key_(format.rows.fields) {
  const InputPlan& rows = format.rows;
  for (std::size_t field = 0; field < rows.fields.size() && format.is_json && !rows.sql; ++field) {
    if (rows.used[field] && std::ranges::count(rows.file.optional, rows.fields[field].name) == 0) {
      unseen_.push_back({field});
    }
  }
}

void KeyOnlyFields::note(const RowBatch& batch, std::size_t row, std::string_view key, std::string_view payload) {
  const auto name_of = [&](const Unseen& unseen) -> const std::string& {
    return format_.rows.fields[unseen.field].name;
  };
  std::erase_if(unseen_, [&](const Unseen& unseen) {
    return !batch.columns[unseen.field][row].is_null() || has_word(payload, last_part(name_of(unseen)));
  });
  const MessageKey::Form form = key_.read(key);
  for (Unseen& unseen : unseen_) {
    if (form == MessageKey::Form::unreadable && !format_.rows_use_keys)
      unseen.spare_key = key.substr(0, longest_noted_key);
    if (form != MessageKey::Form::object || key_.member_for(name_of(unseen)) == nullptr) continue;
    throw Error(ErrorKind::data, fmt::format("{0}: {1} is in a message's key, and not in its payload. Add it to "
                                             "kafka.key_fields, as in key_fields = [{1}].",
                                             place_, quoted_excerpt(name_of(unseen))));
  }
  const bool is_plain = form == MessageKey::Form::text || form == MessageKey::Form::scalar;
  if (is_plain && !format_.rows_use_keys) note_plain_key(key_.text(), payload);
  if (++rows_ == most_noted_rows) conclude();
}

void KeyOnlyFields::note_plain_key(std::string_view key, std::string_view payload) {
  if (key.size() > 2 && key.starts_with('"') && key.ends_with('"')) key = key.substr(1, key.size() - 2);
  // weir's own results have arrays as their keys.
  if (key.size() > longest_noted_key || key.starts_with("[\"") || has_word(payload, key)) return;
  for (Unseen& unseen : unseen_) {
    Value value;
    Int128 wide = 0;
    const FieldType type = format_.rows.fields[unseen.field].type;
    if (unseen.spare_key.empty() && format_.values.parse(key, type, value, {}, &wide) == Flaw::none)
      unseen.spare_key = key;
  }
}

void KeyOnlyFields::conclude() {
  for (const Unseen& unseen : unseen_) {
    if (unseen.spare_key.empty()) continue;
    throw Error(
        ErrorKind::data,
        fmt::format("{0}: no payload so far has {1}, but the messages have keys such as {2}. If that is its "
                    "value, set kafka.key_fields = [{1}]. If it may be absent, set optional = [{1}].",
                    place_, quoted_excerpt(format_.rows.fields[unseen.field].name), quoted_excerpt(unseen.spare_key)));
  }
  if (rows_ >= most_noted_rows) unseen_.clear();
}

}  // namespace weir::kafka
