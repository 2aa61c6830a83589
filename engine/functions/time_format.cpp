#include "functions/time_format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "functions/value_text.hpp"
#include "types/digits.hpp"
#include "types/format.hpp"
#include "types/text.hpp"
#include "types/time_names.hpp"

namespace weir {
namespace {

constexpr std::array<std::string_view, 7> english_days{"Sunday",   "Monday", "Tuesday", "Wednesday",
                                                       "Thursday", "Friday", "Saturday"};
constexpr std::string_view offset_letters = "ZXx";

bool has_letter(std::string_view letters, char letter) { return letters.find(letter) != std::string_view::npos; }

/// The words that a run of this letter stands for. None for a number.
std::span<const std::string_view> words_for(char letter, std::size_t count) {
  if (letter == 'a') return half_day_names;
  if (letter == 'E' || (letter == 'e' && count > 2)) return english_days;
  if (letter == 'M' && count > 2) return month_names;
  return {};
}

void append_number(std::string& result, std::int64_t number, std::size_t least) {
  std::array<char, max_scalar_chars> digits{};
  if (number < 0) result += '-';
  result.append(digits.data(), write_digits(digits.data(), std::abs(number), static_cast<unsigned>(least)));
}

void append_offset(std::string& result, char letter, std::size_t count, std::int64_t seconds) {
  if (letter == 'X' && seconds == 0) return result.push_back('Z');
  const std::int64_t minutes = std::abs(seconds) / 60;
  append_number(result += seconds < 0 ? '-' : '+', minutes / 60, 2);
  if (letter != 'Z' && count == 1 && minutes % 60 == 0) return;
  append_number(result += letter != 'Z' && count > 2 ? ":" : "", minutes % 60, 2);
}

std::optional<std::int64_t> take_offset(std::string_view& text) {
  for (const std::size_t size : {9, 6, 5, 3, 1}) {
    if (const std::optional<std::int64_t> seconds =
            size <= text.size() ? parse_utc_offset(text.substr(0, size)) : std::nullopt) {
      text.remove_prefix(size);
      return seconds;
    }
  }
  return std::nullopt;
}

/// Counts from 1.
std::optional<std::int64_t> take_word(std::string_view& text, std::span<const std::string_view> words, bool is_full,
                                      bool is_lenient) {
  for (const bool tries_full : {true, false}) {
    for (std::size_t i = 0; i < words.size() && (is_lenient || tries_full == is_full); ++i) {
      const std::string_view word = tries_full ? words[i] : words[i].substr(0, 3);
      if (is_lenient ? !equal_in_any_case(text.substr(0, word.size()), word) : !text.starts_with(word)) continue;
      text.remove_prefix(word.size());
      return i + 1;
    }
  }
  return std::nullopt;
}

}  // namespace

struct TimeFormat::Parts {
  CivilDate date;
  std::int64_t day_of_year = 0;
  std::int64_t hour = 0;
  /// What the afternoon adds to an hour of a twelve-hour clock.
  std::int64_t half = 0;
  bool is_of_half = false;
  std::int64_t minute = 0;
  std::int64_t second = 0;
  std::int64_t nanos = 0;
  std::optional<std::int64_t> offset_seconds;
};

TimeFormat::TimeFormat(std::string_view pattern, Rules rules, bool is_for_reading)
    : is_lenient_(rules == Rules::lenient) {
  const std::string_view known = is_for_reading ? "yuMdDEaHhkKmsSZXx" : "yuYMdDEeQwaHhkKmsSZXx";
  for (bool is_quoted = false; !pattern.empty();) {
    const char letter = pattern.front();
    const bool is_run = !is_quoted && is_letter(letter);
    const std::size_t count = is_run ? std::min(pattern.find_first_not_of(letter), pattern.size())
                              : pattern.starts_with("\'\'") ? 2
                                                            : 1;
    if (is_run && (!has_letter(known, letter) || count > (letter == 'S' ? 9 : 4))) {
      fault_ = fmt::format(
          "the pattern has {}, which weir does not {}. Write it like yyyy-MM-dd HH:mm:ss.SSS Z, with "
          "other letters in single quotes.",
          pattern.substr(0, std::min<std::size_t>(count, 20)), is_for_reading ? "read" : "write");
      return;
    }
    if (is_run || (!is_quoted && !is_lenient_ && (letter == '[' || letter == ']'))) {
      pieces_.push_back({letter, count});
    } else if (letter == '\'' && count == 1) {
      is_quoted = !is_quoted;
    } else {
      if (pieces_.empty() || pieces_.back().letter != 0) pieces_.emplace_back();
      pieces_.back().text += letter;
    }
    pattern.remove_prefix(count);
  }
  if (is_for_reading && !is_lenient_ && has_any("hK") && !has_any("a")) {
    fault_ = "the pattern has an hour of a twelve-hour clock, but no AM or PM. Write HH, or add a.";
  }
}

bool TimeFormat::has_any(std::string_view letters) const noexcept {
  return std::ranges::any_of(pieces_, [&](const Piece& piece) { return has_letter(letters, piece.letter); });
}

bool TimeFormat::has_offset() const noexcept { return has_any(offset_letters); }

std::int64_t TimeFormat::finest_seconds() const noexcept {
  return has_any("S") || has_offset() ? 0
         : has_any("s")               ? 1
         : has_any("m")               ? 60
         : has_any("aHhkK")           ? 3600
                                      : seconds_a_day;
}

std::int64_t TimeFormat::number_for(const Piece& piece, Moment local, const CivilDate& date) const noexcept {
  const std::int64_t hour = local.second_of_day() / 3600;
  const std::int64_t weekday = weekday_of(local.days());
  const auto year = [&](std::int64_t whole) { return piece.count == 2 ? std::abs(whole) % 100 : whole; };
  // Here a week begins on Sunday, and belongs to the year of its Saturday.
  const std::int64_t saturday = local.days() + 6 - weekday;
  switch (piece.letter) {
    case 'u': return is_lenient_ ? ((weekday + 6) % 7) + 1 : year(date.year);
    case 'y': return year(date.year);
    case 'Y': return year(date_of(saturday).year);
    case 'w': return ((saturday - days_of({date_of(saturday).year})) / 7) + 1;
    case 'Q': return (date.month + 2) / 3;
    case 'M': return date.month;
    case 'd': return date.day;
    case 'D': return local.days() - days_of({date.year}) + 1;
    case 'E':
    case 'e': return weekday + 1;
    case 'a': return (hour / 12) + 1;
    case 'H': return hour;
    case 'h': return ((hour + 11) % 12) + 1;
    case 'k': return ((hour + 23) % 24) + 1;
    case 'K': return hour % 12;
    case 'm': return local.second_of_day() / 60 % 60;
    case 's': return local.second_of_day() % 60;
    default: return local.nanos / powers_of_ten[is_lenient_ ? 6 : 9 - piece.count];
  }
}

void TimeFormat::write(std::string& result, Moment local, std::int64_t offset_seconds) const {
  const CivilDate date = date_of(local.days());
  for (const Piece& piece : pieces_) {
    if (!is_letter(piece.letter)) {
      result += piece.text;
    } else if (has_letter(offset_letters, piece.letter)) {
      append_offset(result, piece.letter, piece.count, offset_seconds);
    } else if (const auto words = words_for(piece.letter, piece.count); !words.empty()) {
      result += words[number_for(piece, local, date) - 1].substr(0, piece.count < 4 ? 3 : std::string_view::npos);
    } else {
      append_number(result, number_for(piece, local, date), piece.count);
    }
  }
}

bool TimeFormat::read_piece(std::size_t index, std::string_view& text, Parts& parts) const {
  const auto& [letter, count, plain] = pieces_[index];
  if (!is_letter(letter)) return take(text, plain);
  if (has_letter(offset_letters, letter)) return (parts.offset_seconds = take_offset(text)).has_value();
  while (is_lenient_ && (take(text, ' ') || take(text, '\t'))) {
  }
  const auto is_number = [&](std::size_t at) {
    return at < pieces_.size() && has_letter("yuMdDHhkKmsS", pieces_[at].letter) &&
           words_for(pieces_[at].letter, pieces_[at].count).empty();
  };
  const bool is_open = is_lenient_ ? !is_number(index + 1) : count == 1;
  const std::size_t before = text.size();
  const std::optional<std::int64_t> number =
      !is_number(index)               ? take_word(text, words_for(letter, count), count == 4, is_lenient_)
      : letter == 'S' && !is_lenient_ ? take_nanos(text, count, count)
                                      : take_number(text, is_lenient_ ? 1 : count, is_open ? 9 : count);
  if (!number) return false;
  const bool is_short_year = count == 2 && before - text.size() == 2;
  switch (is_lenient_ && letter == 'u' ? 'E' : letter) {
    case 'u':
    case 'y': parts.date.year = *number + (!is_short_year ? 0 : is_lenient_ && *number >= 50 ? 1900 : 2000); break;
    case 'M': parts.date.month = *number; break;
    case 'd': parts.date.day = *number; break;
    case 'D': parts.day_of_year = *number; break;
    case 'a': parts.half = 12 * (*number - 1); break;
    case 'H': parts.hour = *number; break;
    case 'k': parts.hour = *number == 24 ? 0 : *number; break;
    case 'h':
    case 'K':
      parts.hour = *number == 12 ? 0 : *number;
      parts.is_of_half = true;
      return is_lenient_ || *number <= 12;
    case 'm': parts.minute = *number; break;
    case 's': parts.second = *number; break;
    case 'S': parts.nanos = *number * (is_lenient_ ? 1'000'000 : 1); break;
    default: break;
  }
  return true;
}

std::optional<TimeFormat::Reading> TimeFormat::read(std::string_view text) const {
  Parts parts;
  // How it was before each open bracket.
  std::vector<std::pair<std::string_view, Parts>> earlier;
  for (std::size_t index = 0; index < pieces_.size(); ++index) {
    if (pieces_[index].letter == '[') earlier.emplace_back(text, parts);
    if (!read_piece(index, text, parts)) {
      if (earlier.empty()) return std::nullopt;
      std::tie(text, parts) = earlier.back();
      for (int depth = 1; depth > 0 && index + 1 < pieces_.size();) {
        const char letter = pieces_[++index].letter;
        depth += letter == '[' ? 1 : letter == ']' ? -1 : 0;
      }
    }
    if (pieces_[index].letter == ']' && !earlier.empty()) earlier.pop_back();
  }
  if (parts.day_of_year != 0) parts.date = date_of(days_of({parts.date.year, 1, parts.day_of_year}));
  const std::int64_t hour = parts.hour + (parts.is_of_half ? parts.half : 0);
  std::optional<Moment> local;
  if (is_lenient_) {
    const std::int64_t clock = (hour * 3600) + (parts.minute * 60) + parts.second + (parts.nanos / nanos_a_second);
    local = Moment{(days_of(parts.date) * seconds_a_day) + clock, parts.nanos % nanos_a_second};
  } else if (text.empty()) {
    local = checked_moment(parts.date, hour, parts.minute, parts.second, parts.nanos);
  }
  if (!local || !local->is_in_calendar()) return std::nullopt;
  return Reading{*local, parts.offset_seconds};
}

}  // namespace weir
