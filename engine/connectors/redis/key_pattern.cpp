#include "connectors/redis/key_pattern.hpp"

#include "connectors/common/lookup_backend.hpp"
#include "types/text.hpp"

namespace weir::redis {

std::string escaped(std::string_view text, std::string_view marks) {
  std::string result;
  for (const char letter : text) {
    if (letter == '\\' || marks.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

KeyPattern::KeyPattern(std::string_view pattern, const TablePlan& table)
    : file_(table.input.file), parser_(FileSpec{.epoch_unit = file_.epoch_unit}) {
  const auto take_slot = [&] {
    for (std::size_t part = 0; part < table.key_fields.size(); ++part) {
      const Field& field = table.input.fields[table.key_fields[part]];
      if (!take(pattern, "{" + field.name + "}")) continue;
      slots_.push_back({part, field.type, ""});
      return true;
    }
    return false;
  };
  while (!pattern.empty()) {
    if (pattern.front() == '{' && take_slot()) continue;
    (slots_.empty() ? text_before_ : slots_.back().text_after) += pattern.front();
    pattern.remove_prefix(1);
  }
}

std::string KeyPattern::name_of(std::span<const Value> key) const {
  std::string name = text_before_;
  for (const Slot& slot : slots_) name.append(key_text(key[slot.part], file_)).append(slot.text_after);
  return name;
}

bool KeyPattern::key_of(std::string_view name, std::span<Value> key, std::forward_list<Int128>& wides) const {
  std::string_view rest = name;
  if (!take(rest, text_before_)) return false;
  for (const Slot& slot : slots_) {
    const std::size_t end = &slot == &slots_.back() ? rest.rfind(slot.text_after) : rest.find(slot.text_after);
    if (end == std::string_view::npos) return false;
    Int128* const wide = slot.type.type == Type::decimal ? &wides.emplace_front() : nullptr;
    if (parser_.parse(rest.substr(0, end), slot.type, key[slot.part], {}, wide) != Flaw::none) return false;
    rest.remove_prefix(end + slot.text_after.size());
  }
  // A lookup of 7 would not find "user:007", so prewarming must not either.
  return name_of(key) == name;
}

std::string KeyPattern::glob() const {
  constexpr std::string_view wildcards = "*?[]";
  std::string glob = escaped(text_before_, wildcards);
  for (const Slot& slot : slots_) glob.append("*").append(escaped(slot.text_after, wildcards));
  return glob;
}

}  // namespace weir::redis
