#include "plan/place.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>
#include <weir/error.hpp>

#include "types/text.hpp"

namespace weir {
namespace {

constexpr std::size_t longest_quote = 120;
constexpr std::size_t longest_list = 24;

/// Counts insertions, deletions, changes and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> previous(b.size() + 1);
  std::vector<std::size_t> current(b.size() + 1);
  std::iota(previous.begin(), previous.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    current[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      current[j] = std::min({previous[j] + 1, current[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        current[j] = std::min(current[j], older[j - 2] + 1);
      }
    }
    older.swap(previous);
    previous.swap(current);
  }
  return previous[b.size()];
}

}  // namespace

const std::string* closest(std::string_view word, std::span<const std::string> known) {
  if (word.size() > longest_quote) return nullptr;
  const std::string wanted = in_lower_case(word);
  const std::string* best = nullptr;
  std::size_t best_distance = (word.size() / 3) + 1;
  for (const std::string& candidate : known) {
    if (candidate.size() > 2 * longest_quote) continue;
    const std::size_t distance = edit_distance(wanted, in_lower_case(candidate));
    if (distance < best_distance) {
      best = &candidate;
      best_distance = distance;
    }
  }
  return best;
}

Place Place::at(std::string_view key) const {
  Place part = *this;
  part.key_ += fmt::format("{}{}", key_.empty() ? "" : ".", key);
  part.label_ += fmt::format("{}{}", label_.empty() ? "" : label_.back() == '"' ? ", " : ".", key);
  return part;
}

Place Place::entry(std::size_t index, std::string_view name) const {
  Place part = *this;
  part.key_ += fmt::format(".{}", index);
  if (!name.empty()) part.label_ += " " + in_quotes(name);
  return part;
}

std::string Place::where() const {
  std::string location = spec_->file;
  // A key that was left out is blamed on the nearest part around it.
  for (std::string key = key_; !key.empty();) {
    if (const auto found = spec_->places.find(key); found != spec_->places.end()) {
      location = found->second;
      break;
    }
    const std::size_t dot = key.rfind('.');
    key.resize(dot == std::string::npos ? 0 : dot);
  }
  return location + (location.empty() || label_.empty() ? "" : ": ") + label_;
}

std::string Place::describe(std::string_view message) const {
  const std::string part = where();
  return fmt::format("{}{}{}", part, part.empty() ? "" : ": ", message);
}

void Place::refuse(std::string_view message) const { throw Error(ErrorKind::pipeline, describe(message)); }

std::string in_quotes(std::string_view text) {
  const std::string_view start = start_of_text(text, longest_quote);
  return fmt::format("\"{}{}\"", start, start.size() < text.size() ? "..." : "");
}

std::string list_of(std::span<const std::string> words, std::string_view last_link) {
  std::string list;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i == longest_list) return fmt::format("{} {} {} more", list, last_link, words.size() - i);
    if (i > 0) list += i + 1 == words.size() ? fmt::format(" {} ", last_link) : ", ";
    list += words[i];
  }
  return list;
}

std::string suggest(std::string_view word, std::span<const std::string> known) {
  if (const std::string* best = closest(word, known)) return fmt::format("Did you mean {}?", in_quotes(*best));
  std::vector<std::string> named(known.begin(), known.end());
  std::erase(named, "");
  return named.empty() ? "Remove it." : fmt::format("Use {}.", list_of(named, "or"));
}

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = lower_case(letter);
  return lower;
}

std::string_view without_outer_spaces(std::string_view text) noexcept {
  constexpr std::string_view spaces = " \t\r\n";
  const std::size_t first = text.find_first_not_of(spaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(spaces) - first + 1);
}

}  // namespace weir
