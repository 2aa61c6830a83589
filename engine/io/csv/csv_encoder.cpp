#include "io/csv/csv_encoder.hpp"

#include <algorithm>
#include <array>

namespace weir {
namespace {

[[gnu::noinline]] char* write_quoted(char* to, std::string_view text, bool adds_apostrophe = false) noexcept {
  *to++ = '"';
  if (adds_apostrophe) *to++ = '\'';
  for (const char letter : text) {
    *to++ = letter;
    if (letter == '"') *to++ = '"';
  }
  return store(to, '"');
}

[[gnu::always_inline]] inline char* write_text(char* to, const Text& text, char separator) noexcept {
  char* const end = try_copy(to, text, [separator](Unsigned16 letters) {
    return (letters < ' ') | (letters == '"') | (letters == static_cast<unsigned char>(separator));
  });
  // Readers drop the spaces around a bare cell.
  if (end == nullptr || *to == ' ' || end[-1] == ' ') [[unlikely]]
    return write_quoted(to, text.view());
  return end;
}

bool is_negative_number(std::string_view text) noexcept {
  if (!text.starts_with('-')) return false;
  // With the marks of any country, and perhaps an exponent.
  const std::size_t digits_end = std::min(text.find_first_not_of("0123456789.,", 1), text.size());
  if (text.substr(0, digits_end).find_first_of("0123456789") == std::string_view::npos) return false;
  std::string_view exponent = text.substr(digits_end);
  if (exponent.empty()) return true;
  if (exponent.front() != 'e' && exponent.front() != 'E') return false;
  exponent.remove_prefix(exponent.find_first_of("+-") == 1 ? 2 : 1);
  return !exponent.empty() && exponent.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Text that begins with an apostrophe gets one too, so that to take the first one off always gives the text back.
bool needs_apostrophe(std::string_view text) noexcept {
  // The last four are the full-width forms, which East Asian editions take for the first four.
  constexpr std::array<std::string_view, 8> signs{"=", "+", "-", "@", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
  if (text.empty() || is_negative_number(text)) return false;
  if (text.front() == '\'' || static_cast<unsigned char>(text.front()) < ' ') return true;
  // An import may drop the blanks in front.
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return std::ranges::any_of(signs, [text](std::string_view sign) { return text.starts_with(sign); });
}

/// For the header, a lone column and a spreadsheet, where a reader that looks for the separator must not find another.
[[gnu::noinline]] char* write_guarded_text(char* to, std::string_view text, CsvUse use) noexcept {
  if (use == CsvUse::spreadsheet && needs_apostrophe(text)) return write_quoted(to, text, true);
  const bool misleads = text.find_first_of(";|") != std::string_view::npos || text.starts_with("\xEF\xBB\xBF");
  return misleads ? write_quoted(to, text) : write_text(to, Text::of(text), ',');
}

struct CsvCells {
  char separator;
  bool iso_times;
  CsvUse use;
  bool is_guarded;
  bool quotes_null;

  [[gnu::always_inline]] char* write(char* to, const Text& text) const noexcept {
    if (text.is_null()) return write(to, Value());
    return is_guarded ? write_guarded_text(to, text.view(), use) : write_text(to, text, separator);
  }
  [[gnu::always_inline]] char* write(char* to, const Value& value) const noexcept {
    if (value.is_null()) return quotes_null ? write_quoted(to, "") : to;
    return iso_times && value.type() == Type::timestamp ? write_iso_time(to, value.as_timestamp())
                                                        : write_scalar(to, value);
  }
};

}  // namespace

CsvEncoder::CsvEncoder(std::span<const Field> fields, char separator, bool iso_times, CsvUse use)
    : fields_(fields), separator_(separator), iso_times_(iso_times), use_(use) {
  for (std::size_t column = 0; column < fields.size(); ++column) lines_.add_column({&separator, column > 0 ? 1U : 0U});
}

std::string CsvEncoder::header() const {
  Bytes line;
  for (const Field& field : fields_) {
    char* to = write_guarded_text(line.room((2 * field.name.size()) + 4), field.name, use_);
    line.commit(store(to, &field == &fields_.back() ? '\n' : separator_));
  }
  return std::string(line.view());
}

void CsvEncoder::encode(Columns columns, RowNumbers rows, Bytes& out) const {
  const bool is_guarded = columns.size() == 1 || use_ == CsvUse::spreadsheet;
  // A blank line is a row only in a file of one string column, where `""` is the empty string.
  const bool quotes_null = columns.size() == 1 && (use_ == CsvUse::messages || fields_[0].type.type != Type::string);
  lines_.write(columns, rows, CsvCells{separator_, iso_times_, use_, is_guarded, quotes_null}, out);
}

}  // namespace weir
