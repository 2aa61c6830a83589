#include "formats/csv_encoder.hpp"

#include "formats/text_cells.hpp"

namespace weir {
namespace {

[[gnu::noinline]] char* write_quoted(char* to, std::string_view text) noexcept {
  *to++ = '"';
  for (const char letter : text) {
    *to++ = letter;
    if (letter == '"') *to++ = '"';
  }
  return store(to, '"');
}

[[gnu::always_inline]] inline char* write_text(char* to, std::string_view text, char separator) noexcept {
  const auto special = [separator](std::uint64_t word) {
    return bytes_below(word, ' ') | bytes_equal(word, '"') | bytes_equal(word, separator);
  };
  // Readers drop the spaces around a bare cell.
  if (text.empty() || text.front() == ' ' || text.back() == ' ' || has_byte(text, special)) [[unlikely]] {
    return write_quoted(to, text);
  }
  return copy_bytes(to, text.data(), text.size());
}

/// For the header and for a lone column, where a reader that looks for the separator must not find another.
[[gnu::noinline]] char* write_guarded_text(char* to, std::string_view text) noexcept {
  const bool misleads = text.find_first_of(";|") != std::string_view::npos || text.starts_with("\xEF\xBB\xBF");
  return misleads ? write_quoted(to, text) : write_text(to, text, ',');
}

}  // namespace

std::string CsvEncoder::header() const {
  Bytes line;
  for (const Field& field : fields_) {
    char* to = write_guarded_text(line.room((2 * field.name.size()) + 3), field.name);
    line.commit(store(to, &field == &fields_.back() ? '\n' : separator_));
  }
  return std::string(line.view());
}

void CsvEncoder::encode(std::span<const Value* const> columns, std::size_t rows, Bytes& out) const {
  // Copies, because a store through `char*` could otherwise change the members for all that the compiler knows.
  const char separator = separator_;
  const bool iso_times = iso_times_;
  const bool is_lone = columns.size() == 1;
  char* to = out.room((2 * text_bytes(fields_, columns, rows)) + (rows * columns.size() * max_scalar_chars));
  for (std::size_t row = 0; row < rows; ++row) {
    for (const Value* column : columns) {
      const Value value = column[row];
      if (value.type() == Type::string) {
        to = is_lone ? write_guarded_text(to, value.raw_text()) : write_text(to, value.raw_text(), separator);
      } else if (value.is_null()) {
        // A blank line would be no row at all.
        if (is_lone) to = write_quoted(to, "");
      } else if (iso_times && value.type() == Type::timestamp) {
        to = write_iso_time(to, value.as_timestamp());
      } else {
        to = write_number(to, value);
      }
      *to++ = separator;
    }
    to[-1] = '\n';
  }
  out.commit(to);
}

}  // namespace weir
