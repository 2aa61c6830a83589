#include <algorithm>
#include <array>

#include "functions/casts.hpp"
#include "functions/characters.hpp"
#include "functions/letter_case.hpp"
#include "functions/table.hpp"
#include "functions/value_text.hpp"
#include "types/code_point.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

using Letters = std::string_view;

Typed bind_char_length(Site& site) {
  return site.by_row(sql_int, {}, [](const Call&, Letters text) { return count_characters(text); });
}

Typed bind_letter_case(Site& site) {
  return site.by_column(sql_string, {}, [wants_upper = site.name == "upper"](const Call& call) {
    for (const std::size_t row : call.rows) {
      const Text& text = call.arguments[0].texts()[row];
      if (is_short_ascii(text)) {
        call.out.texts()[row] = short_ascii_in_case(text, wants_upper);
        continue;
      }
      std::string& result = new_text(call);
      append_in_case(result, text.view(), wants_upper);
      call.out.texts()[row] = call.texts.copy(result);
    }
  });
}

Typed bind_initcap(Site& site) {
  return site.by_row(sql_string, {}, [](const Call& call, Letters text) {
    std::string& result = new_text(call).append(text);
    bool is_in_word = false;
    for (char& letter : result) {
      if (is_letter(letter)) letter = static_cast<char>(is_in_word ? letter | 0x20 : letter & ~0x20);
      is_in_word = is_letter(letter) || is_digit(letter);
    }
    return call.texts.copy(result);
  });
}

Typed bind_trim(Site& site) {
  site.fill_in(1, site.text(" "));
  return site.by_row(
      sql_string, {},
      [start = site.name != "rtrim", end = site.name != "ltrim"](const Call&, Letters text, Letters unwanted) {
        const auto goes = [&](Letters character) {
          return !character.empty() && find_text(unwanted, character) != Letters::npos;
        };
        while (start && goes(first_characters(text, 1))) take_character(text);
        while (end && goes(last_character(text))) text.remove_suffix(last_character(text).size());
        return text;
      });
}

Typed bind_substring(Site& site) {
  site.fill_in(2, site.word(highest_int));
  return site.by_row(
      sql_string, {}, [](const Call&, Letters text, std::int64_t start, std::int64_t length) -> std::optional<Letters> {
        if (length < 0) return std::nullopt;
        const std::int64_t skipped = start < 0 ? count_characters(text) + start : std::max<std::int64_t>(start - 1, 0);
        return skipped < 0 ? "" : first_characters(after_characters(text, skipped), length);
      });
}

Typed bind_left(Site& site) {
  return site.by_row(sql_string, {},
                     [](const Call&, Letters text, std::int64_t count) { return first_characters(text, count); });
}

Typed bind_right(Site& site) {
  return site.by_row(sql_string, {}, [](const Call&, Letters text, std::int64_t count) {
    return count <= 0 ? "" : after_characters(text, count_characters(text) - count);
  });
}

void append_repeated(const Call& call, std::string& result, Letters text, std::int64_t times) {
  if (text.empty() || times <= 0) return;
  check_text_size(call, result.size() + (Int128{times} * text.size()));
  while (times-- > 0) result += text;
}

Typed bind_pad(Site& site) {
  site.fill_in(2, site.text(" "));
  const auto pad = [is_left = site.name == "lpad"](const Call& call, Letters text, std::int64_t length,
                                                   Letters filling) -> std::optional<Text> {
    if (length < 0 || filling.empty()) return std::nullopt;
    text = first_characters(text, length);
    const std::int64_t missing = length - count_characters(text);
    const std::int64_t each = std::max<std::int64_t>(count_characters(filling), 1);
    std::string& result = new_text(call).append(is_left ? "" : text);
    append_repeated(call, result, filling, missing / each);
    return finished(call, result.append(first_characters(filling, missing % each)).append(is_left ? text : ""));
  };
  return site.by_row(sql_string, may_fail, pad);
}

Typed bind_repeat(Site& site) {
  return site.by_row(sql_string, may_fail, [](const Call& call, Letters text, std::int64_t times) {
    std::string& result = new_text(call);
    append_repeated(call, result, text, times);
    return finished(call, result);
  });
}

Typed bind_replace(Site& site) {
  return site.by_row(sql_string, may_fail, [](const Call& call, Letters text, Letters part, Letters other) {
    std::string& result = new_text(call);
    for (std::size_t at = 0; (at = find_text(text, part)) != Letters::npos;) {
      check_text_size(call, result.append(text.substr(0, at)).append(other).size());
      if (text.empty()) break;
      text.remove_prefix(at + part.size());
      // An empty part stands before each character, and at the end.
      if (part.empty()) result += take_character(text);
    }
    return finished(call, result.append(text));
  });
}

Typed bind_reverse(Site& site) {
  return site.by_row(sql_string, {}, [](const Call& call, Letters text) {
    std::string& result = new_text(call);
    for (; !text.empty(); text.remove_suffix(last_character(text).size())) result += last_character(text);
    return call.texts.copy(result);
  });
}

/// The byte at which the part stands for the nth time, or npos. They may overlap.
std::size_t nth_place(Letters text, Letters part, std::size_t from, std::int64_t nth) {
  std::size_t at = find_text(text, part, from);
  while (--nth > 0 && at != Letters::npos) at = find_text(text, part, at + 1);
  return at;
}

std::int64_t position_of(const Call& call, Letters text, Letters part, std::int64_t start, std::int64_t nth) {
  if (start == 0 || nth <= 0) return 0;
  if (part.empty()) return 1;
  std::size_t at = 0;
  if (start > 0) {
    at = nth_place(text, part, first_characters(text, start - 1).size(), nth);
  } else {
    text = first_characters(text, count_characters(text) + start + 1);
    const Letters both = new_text(call).append(text.rbegin(), text.rend()).append(part.rbegin(), part.rend());
    at = nth_place(both.substr(0, text.size()), both.substr(text.size()), 0, nth);
    if (at != Letters::npos) at = text.size() - at - part.size();
  }
  return at == Letters::npos ? 0 : count_characters(text.substr(0, at)) + 1;
}

Typed bind_position(Site& site) {
  site.fill_in(2, site.word(1));
  return site.by_row(sql_int, {}, [](const Call& call, Letters part, Letters text, std::int64_t start) {
    return position_of(call, text, part, std::max<std::int64_t>(start, 1), 1);
  });
}

Typed bind_instr(Site& site) {
  site.fill_in(2, site.word(1));
  site.fill_in(3, site.word(1));
  return site.by_row(sql_int, {},
                     [](const Call& call, Letters text, Letters part, std::int64_t start, std::int64_t nth) {
                       return position_of(call, text, part, start, nth);
                     });
}

Typed bind_overlay(Site& site) {
  site.fill_in(3, bind_scalar(site.step("char_length", {site[1]})));
  return site.by_row(
      sql_string, may_fail, [](const Call& call, Letters text, Letters part, std::int64_t start, std::int64_t length) {
        if (start <= 0 || start > count_characters(text)) return Text::of(text);
        const Letters rest = length > 0 ? after_characters(after_characters(text, start - 1), length) : "";
        return finished(call, new_text(call).append(first_characters(text, start - 1)).append(part).append(rest));
      });
}

Typed bind_concat(Site& site) {
  return site.by_column(sql_string, may_fail, [](const Call& call) {
    for (const std::size_t row : call.rows) {
      std::size_t size = 0;
      for (const Column& part : call.arguments) size += part.texts()[row].view().size();
      check_text_size(call, size);
      char* end = call.texts.room(size);
      for (const Column& part : call.arguments) end = std::ranges::copy(part.texts()[row].view(), end).out;
      call.out.texts()[row] = call.texts.keep(end);
    }
  });
}

Typed bind_concat_ws(Site& site) {
  return site.by_column(sql_string, {.identity = {}, .takes_nulls = true, .can_fail = true}, [](const Call& call) {
    for (const std::size_t row : call.rows) {
      std::string& result = new_text(call);
      Letters between;
      for (const Column& part : call.arguments.subspan(1)) {
        if (part.is_null(row) || call.arguments[0].is_null(row)) continue;
        check_text_size(call, result.append(between).append(part.texts()[row].view()).size());
        between = call.arguments[0].texts()[row].view();
      }
      set_value(call.out, row, call.arguments[0].is_null(row) ? std::nullopt : std::optional(call.texts.copy(result)));
    }
  });
}

Typed bind_split_index(Site& site) {
  if (site[1].type.is_integer()) site.arguments[1] = bind_scalar(site.step("chr", {site[1]}));
  site.arguments[1] = cast_value(site, site[1], sql_string);
  return site.by_row(
      sql_string, {}, [](const Call&, Letters text, Letters mark, std::int64_t index) -> std::optional<Letters> {
        if (index < 0 || text.empty()) return std::nullopt;
        while (true) {
          const std::size_t at = mark.empty() ? text.find_first_of(" \t\n\v\f\r") : find_text(text, mark);
          if (index-- == 0) return text.substr(0, at);
          if (at == Letters::npos) return std::nullopt;
          text.remove_prefix(at + std::max<std::size_t>(mark.size(), 1));
        }
      });
}

Typed bind_ascii(Site& site) {
  return site.by_row(sql_int, {}, [](const Call&, Letters text) {
    const int byte = text.empty() ? 0 : static_cast<unsigned char>(text.front());
    return byte < 128 ? byte : byte - 256;
  });
}

Typed bind_chr(Site& site) {
  return site.by_row(sql_string, {}, [](const Call&, std::int64_t number) {
    const auto code = static_cast<std::uint8_t>(number);
    const std::array bytes{static_cast<char>(code < 128 ? code : 0xC0 | (code >> 6U)),
                           static_cast<char>(0x80 | (code & 63U))};
    return Text::of({bytes.data(), number < 0 ? 0U : code < 128 ? 1U : 2U});
  });
}

Typed bind_affix(Site& site) {
  return site.by_row(sql_boolean, {}, [is_start = site.name == "startswith"](const Call&, Letters text, Letters part) {
    return is_start ? text.starts_with(part) : text.ends_with(part);
  });
}

Typed bind_translate(Site& site) {
  for (const std::size_t i : {1, 2}) site.arguments[i] = bind_scalar(site.step("coalesce", {site[i], site.text("")}));
  return site.by_row(sql_string, {}, [](const Call& call, Letters text, Letters from, Letters to) {
    std::string& result = new_text(call);
    while (!text.empty()) {
      const Letters character = take_character(text);
      const std::size_t at = find_text(from, character);
      result += at == Letters::npos ? character
                                    : first_characters(after_characters(to, count_characters(from.substr(0, at))), 1);
    }
    return call.texts.copy(result);
  });
}

Typed bind_elt(Site& site) {
  return site.by_column(sql_string, sees_nulls, [](const Call& call) {
    for (const std::size_t row : call.rows) {
      const std::int64_t index = call.arguments[0].words()[row];
      index > 0 && index < std::ssize(call.arguments) ? call.out.copy(row, call.arguments[index], row)
                                                      : call.out.set_null(row);
    }
  });
}

Typed bind_count_char(Site& site) {
  const Typed count = site.by_row(sql_bigint, {}, [](const Call&, Letters text, Letters characters) {
    const Letters wanted = first_characters(characters, 1);
    std::uint32_t found = 0;
    if (wanted.size() == 1) {
      for (const char byte : text) found += byte == wanted.front() ? 1 : 0;
    } else {
      while (!text.empty()) found += take_character(text) == wanted ? 1 : 0;
    }
    return found;
  });
  return bind_scalar(site.step("coalesce", {count, site.word(0, sql_bigint)}));
}

Typed bind_text_test(Site& site) {
  site.arguments[0] = cast_value(site, site[0], sql_string);
  const auto test = [wants_number = site.name == "is_decimal",
                     holds = site.name == "is_alpha" ? is_any_letter : is_any_digit](const Call&, Letters text) {
    if (wants_number) return read_java_float(text, false).has_value();
    Letters rest = text;
    while (!rest.empty() && holds(first_code_point(rest).value)) take_character(rest);
    return rest.empty() && !text.empty();
  };
  return bind_scalar(site.step("is_true", {site.by_row(sql_boolean, {}, test)}));
}

}  // namespace

ScalarFunctions text_functions() {
  static constexpr auto table = std::to_array<ScalarFunction>({
      {"concat", "CONCAT(a, b, …)", "`a || b`: the texts one after the other. Null if any is.", "s+", bind_concat},
      {"concat_ws", "CONCAT_WS(separator, a, b, …)", "Those that are not null, with the separator between them.", "ss+",
       bind_concat_ws},
      {"char_length character_length length", "CHAR_LENGTH(text)",
       "The number of characters. Also `CHARACTER_LENGTH` and `LENGTH`.", "s", bind_char_length},
      {"upper", "UPPER(text)", "It in upper case.", "s", bind_letter_case},
      {"lower", "LOWER(text)", "It in lower case.", "s", bind_letter_case},
      {"initcap", "INITCAP(text)", "Each run of ASCII letters and digits with only its first in upper case.", "s",
       bind_initcap},
      {"trim btrim", "TRIM([[BOTH|LEADING|TRAILING] characters FROM ]text)",
       "It without these characters, or spaces, at its ends. Also `BTRIM(text[, characters])`.", "s|s", bind_trim},
      {"ltrim", "LTRIM(text[, characters])", "The same at its start.", "s|s", bind_trim},
      {"rtrim", "RTRIM(text[, characters])", "The same at its end.", "s|s", bind_trim},
      {"substring substr", "SUBSTRING(text, start[, length])",
       "A part of it. The first character is 1, and the last -1. Also `SUBSTR` and `SUBSTRING(text FROM start FOR "
       "length)`.",
       "si|i", bind_substring},
      {"left", "LEFT(text, n)", "Its first `n` characters.", "si", bind_left},
      {"right", "RIGHT(text, n)", "Its last `n` characters.", "si", bind_right},
      {"lpad", "LPAD(text, length, filling)", "It filled up on the left to this length, or cut to it.", "si|s",
       bind_pad},
      {"rpad", "RPAD(text, length, filling)", "The same, filled up on the right.", "si|s", bind_pad},
      {"repeat", "REPEAT(text, n)", "It `n` times.", "si", bind_repeat},
      {"replace", "REPLACE(text, part, other)", "It with `other` in place of each `part`.", "sss", bind_replace},
      {"translate", "TRANSLATE(text, from, to)",
       "It with each character of `from` changed to the one at that place in `to`, or removed if there is none.", "sss",
       bind_translate},
      {"overlay", "OVERLAY(text PLACING part FROM start[ FOR length])",
       "It with `part` in place of `length` characters, or of as many as `part` has. With a length of 0 it ends behind "
       "`part`.",
       "ssi|i", bind_overlay},
      {"reverse", "REVERSE(text)", "Its characters backwards.", "s", bind_reverse},
      {"position locate", "POSITION(part IN text[ FROM start])",
       "Where `part` first stands, from 1, or 0. Also `LOCATE(part, text[, start])`.", "ss|i", bind_position},
      {"instr", "INSTR(text, part[, start[, n]])",
       "Where it stands for the `n`th time. A negative `start` searches backwards.", "ss|ii", bind_instr},
      {"startswith", "STARTSWITH(text, part)", "Whether it begins with `part`.", "ss", bind_affix},
      {"endswith", "ENDSWITH(text, part)", "Whether it ends with `part`.", "ss", bind_affix},
      {"split_index", "SPLIT_INDEX(text, separator, index)",
       "That piece of it, counted from 0. Null if there is none, or the text is empty.", "sai", bind_split_index},
      {"elt", "ELT(n, a, b, …)", "The `n`th of the texts, or null.", "is+", bind_elt},
      {"count_char", "COUNT_CHAR(text, character)", "How often it has the character. 0 for null.", "ss",
       bind_count_char},
      {"ascii", "ASCII(text)", "Its first byte as a number, which is negative outside ASCII.", "s", bind_ascii},
      {"chr", "CHR(n)", "The character with the code `n % 256`.", "i", bind_chr},
      {"is_digit", "IS_DIGIT(text)", "Whether it has digits and nothing else. Never null.", "a", bind_text_test},
      {"is_alpha", "IS_ALPHA(text)", "The same for letters.", "s", bind_text_test},
      {"is_decimal", "IS_DECIMAL(text)", "Whether it reads as a number. Never null.", "a", bind_text_test},
  });
  return table;
}

}  // namespace weir
