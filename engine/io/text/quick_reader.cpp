#include "io/text/quick_reader.hpp"

#include <algorithm>
#include <bit>
#include <string>

#include "types/parse_quickly.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

/// Floats are read as decimals with so many places. Below 2^53 units, one division then rounds as the full parser does.
constexpr unsigned float_places = 7;
constexpr std::int64_t exact_in_float = std::int64_t{1} << 53U;

void mark_empty_cells(const CellSpans cells, std::uint8_t* nulls) noexcept {
  for (std::size_t row = 0; row < cells.rows; ++row) nulls[row] = cells[row].empty() ? 1 : 0;
}

/// Returns whether a cell was empty.
template <typename TryWord>
bool read_each(const CellSpans cells, std::int64_t* words, std::vector<std::uint32_t>& declined, TryWord try_word) {
  bool has_empty = false;
  for (std::uint32_t row = 0; row < cells.rows; ++row) {
    const std::string_view cell = cells[row];
    std::int64_t word = 0;
    if (cell.empty()) {
      has_empty = true;
    } else if (!try_word(cell, word)) [[unlikely]] {
      declined.push_back(std::uint32_t{row});
    }
    words[row] = word;
  }
  return has_empty;
}

}  // namespace

QuickReader::QuickReader(const ValueParser& parser, FieldType type, std::optional<TimeUnit> unit,
                         const VectorCells* vectors)
    : parser_(&parser), type_(type), style_(parser.likely_style()), unit_(unit), vectors_(vectors) {
  if (type.type == Type::integer) places_ = 0;
  if (type.type == Type::timestamp) places_ = parser.epoch_places(type, unit);
  if (type.type == Type::decimal || type.type == Type::floating) {
    const unsigned places = type.type == Type::decimal ? type.scale : float_places;
    // Three digits after a comma may be ambiguous, which only the full parser knows.
    if (places < powers_of_ten.size() && !(style_.doubts_comma && places >= 3)) places_ = places;
    form_.decimal_mark = style_.decimal_mark;
  }
  form_.places = places_.value_or(0);
  if (type.type != Type::string && !(places_ && *places_ <= VectorCells::most_places)) vectors_ = nullptr;
  for (const std::string& spelling : parser.null_spellings()) {
    if (!spelling.empty()) null_sizes_ |= std::uint64_t{1} << (spelling.size() % 64);
  }
}

std::span<const std::uint32_t> QuickReader::read(const CellSpans& cells, ColumnBuffer& out, std::size_t first) {
  declined_.clear();
  const bool is_text = type_.type == Type::string;
  if (is_text ? read_texts(cells, out.texts() + first) : read_words(cells, out.words() + first)) {
    mark_empty_cells(cells, out.nulls(first + cells.rows) + first);
  }
  if (null_sizes_ != 0) read_spelled_nulls(cells, out, first);
  return declined_;
}

void QuickReader::read_spelled_nulls(const CellSpans& cells, ColumnBuffer& out, std::size_t first) {
  const auto spells_null = [&](std::uint32_t row) {
    return ((null_sizes_ >> (cells[row].size() % 64)) & 1U) != 0 && parser_->spells_null(cells[row]);
  };
  std::erase_if(declined_, spells_null);
  for (std::uint32_t row = 0; row < cells.rows; ++row) {
    if (!spells_null(row)) continue;
    // With blanks, quotes or escapes in it, a cell may not say what it spells.
    const bool is_plain = std::ranges::none_of(cells[row], [](char c) { return is_blank(c) || c == '"' || c == '\\'; });
    is_plain ? out.set_null(first + row) : declined_.push_back(row);
  }
}

bool QuickReader::read_texts(const CellSpans& cells, Text* texts) {
  if (vectors_ != nullptr && cells.rows >= VectorCells::at_once) return vectors_->read_texts(cells, texts);
  bool has_empty = false;
  for (std::size_t row = 0; row < cells.rows; ++row) {
    has_empty |= cells[row].empty();
    texts[row] = cells[row].empty() ? Text::null() : Text::of_padded(cells[row]);
  }
  return has_empty;
}

bool QuickReader::read_words(const CellSpans& cells, std::int64_t* words) {
  std::string_view sample;
  for (std::size_t row = 0; row < cells.rows && sample.empty(); ++row) sample = cells[row];
  const auto try_any = [this](std::string_view cell, std::int64_t& word) { return try_word(cell, word); };
  bool has_empty = false;
  if (type_.type == Type::timestamp && day_.learn(sample, *parser_, static_cast<TimeUnit>(type_.scale), unit_)) {
    has_empty = read_each(cells, words, declined_,
                          [day = day_](std::string_view cell, std::int64_t& word) { return day.try_read(cell, word); });
  } else if (vectors_ != nullptr && cells.rows >= VectorCells::at_once && sample.size() <= VectorCells::most_digits) {
    has_empty = read_numbers(cells, words);
  } else {
    return read_each(cells, words, declined_, try_any);
  }
  std::erase_if(declined_, [&](std::uint32_t row) { return try_word(cells[row], words[row]); });
  return has_empty;
}

bool QuickReader::read_numbers(const CellSpans& cells, std::int64_t* words) {
  if (odd_numbers_.size() < cells.rows) odd_numbers_.resize(2 * cells.rows);
  std::uint32_t* odd_end = odd_numbers_.data();
  const bool has_empty = vectors_->read_numbers(cells, form_, words, odd_end);
  declined_.assign(odd_numbers_.data(), odd_end);
  // Signs cost a little, so they are looked for only once the column has shown one.
  for (const std::uint32_t row : declined_) form_.may_be_negative |= cells[row].starts_with('-');
  if (type_.type != Type::floating) return has_empty;
  for (std::uint32_t row = 0; row < cells.rows; ++row) {
    const bool is_exact = std::abs(words[row]) < exact_in_float && (words[row] != 0 || !cells[row].starts_with('-'));
    if (!is_exact) [[unlikely]]
      declined_.push_back(std::uint32_t{row});
    words[row] =
        std::bit_cast<std::int64_t>(static_cast<double>(words[row]) / static_cast<double>(powers_of_ten[float_places]));
  }
  return has_empty;
}

bool QuickReader::try_read(std::string_view text, Value& value) const {
  std::int64_t word = 0;
  if (!try_word(text, word)) return false;
  value = Value::from_bits(type_, word);
  return true;
}

bool QuickReader::try_word(std::string_view text, std::int64_t& word) const {
  Parsed parsed = Flaw::malformed;
  switch (type_.type) {
    case Type::integer: return try_int(text.data(), text.size(), word);
    case Type::decimal: return places_ && try_decimal(text.data(), text.size(), *places_, style_.decimal_mark, word);
    case Type::timestamp:
      if (places_ && try_digits(text.data(), text.size(), word))
        return !__builtin_mul_overflow(word, powers_of_ten[*places_], &word);
      parsed = parser_->parse_time(text, static_cast<TimeUnit>(type_.scale), unit_);
      break;
    case Type::floating: parsed = parse_float(text, style_); break;
    case Type::boolean: parsed = parser_->parse_flag(text); break;
    default: break;
  }
  word = parsed.bits;
  return parsed.ok();
}

}  // namespace weir
