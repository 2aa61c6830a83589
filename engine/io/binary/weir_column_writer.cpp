#include "io/binary/weir_column_writer.hpp"

#include <optional>

#include "io/binary/weir_packing.hpp"
#include "io/checksum.hpp"
#include "types/text.hpp"

namespace weir::binary {
namespace {

/// The shape of texts like "O10000043" or "151.52": one prefix, then digits, the last `scale` of them behind a point.
struct Numbering {
  std::string_view prefix;
  std::size_t scale = 0;

  explicit Numbering(std::string_view text) noexcept {
    const auto digits_start = [text](std::size_t end) {
      while (end > 0 && is_digit(text[end - 1])) --end;
      return end;
    };
    std::size_t start = digits_start(text.size());
    if (start >= 2 && start < text.size() && text[start - 1] == '.' && is_digit(text[start - 2])) {
      scale = text.size() - start;
      start = digits_start(start - 1);
    }
    prefix = text.substr(0, start);
  }

  [[nodiscard]] std::size_t digits_in(std::string_view text) const noexcept {
    return text.size() - prefix.size() - (scale > 0 ? 1 : 0);
  }

  /// Empty if the text has another shape.
  [[nodiscard]] std::optional<std::int64_t> number_in(std::string_view text) const noexcept {
    if (!text.starts_with(prefix) || text.size() <= prefix.size() + scale + (scale > 0 ? 1 : 0)) return std::nullopt;
    if (digits_in(text) > max_digits) return std::nullopt;
    const std::size_t point = scale > 0 ? text.size() - scale - 1 : text.size();
    std::int64_t number = 0;
    for (std::size_t at = prefix.size(); at < text.size(); ++at) {
      if (at == point ? text[at] != '.' : !is_digit(text[at])) return std::nullopt;
      if (at != point) number = (number * 10) + (text[at] - '0');
    }
    return number;
  }
};

void append_null_bits(Bytes& out, std::span<const Value> values) {
  const std::size_t size = (values.size() + 7) / 8;
  char* bits = out.room(size);
  std::fill_n(bits, size, 0);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].is_null()) bits[i / 8] = static_cast<char>(bits[i / 8] | (1U << (i % 8)));
  }
  out.commit(bits + size);
}

}  // namespace

void ColumnWriter::append(Bytes& out, Type type, std::span<const Value> values) {
  const bool is_text = type == Type::string || type == Type::null;
  numbers_.clear();
  texts_.clear();
  for (const Value& value : values) {
    if (value.is_null()) continue;
    is_text ? texts_.push_back(value.raw_text()) : numbers_.push_back(value.raw_bits());
  }

  const std::size_t size_at = out.size();
  out.append_plain(std::uint32_t{0});
  const std::size_t nulls = values.size() - numbers_.size() - texts_.size();
  out.append_plain(static_cast<std::uint32_t>(nulls));
  if (nulls > 0) append_null_bits(out, values);
  if (is_text) {
    append_strings(out);
  } else if (type == Type::decimal && std::ranges::any_of(values, &Value::is_wide)) {
    append_wide_numbers(out, values);
  } else {
    out.append_plain(Encoding::numbers);
    append_packed(out, numbers_);
  }
  store(out.data() + size_at, static_cast<std::uint32_t>(out.size() - size_at - sizeof(std::uint32_t)));
}

void ColumnWriter::append_wide_numbers(Bytes& out, std::span<const Value> values) {
  out.append_plain(Encoding::wide_numbers);
  for (const unsigned shift : {0U, 64U}) {
    numbers_.clear();
    for (const Value& value : values) {
      if (!value.is_null()) numbers_.push_back(static_cast<std::int64_t>(value.raw_units() >> shift));
    }
    append_packed(out, numbers_);
  }
}

void ColumnWriter::append_strings(Bytes& out) {
  if (!texts_.empty() && (try_numbered(out) || try_dictionary(out))) return;
  out.append_plain(Encoding::text);
  append_texts(out, texts_);
}

bool ColumnWriter::try_numbered(Bytes& out) {
  const Numbering numbering(texts_.front());
  if (numbering.prefix.size() > max_prefix_bytes) return false;
  std::size_t fewest_digits = max_digits;
  std::size_t longest_with_zero = 0;
  numbers_.clear();
  for (const std::string_view text : texts_) {
    const std::optional<std::int64_t> number = numbering.number_in(text);
    if (!number) return false;
    numbers_.push_back(*number);
    const std::size_t digits = numbering.digits_in(text);
    fewest_digits = std::min(fewest_digits, digits);
    if (text[numbering.prefix.size()] == '0') longest_with_zero = std::max(longest_with_zero, digits);
  }
  // A reader pads with zeros up to the fewest digits, and no further.
  if (longest_with_zero > fewest_digits) return false;

  out.append_plain(Encoding::numbered_text);
  for (const std::size_t size : {numbering.scale, fewest_digits, numbering.prefix.size()}) {
    out.append_plain(static_cast<std::uint8_t>(size));
  }
  out.append(numbering.prefix);
  append_packed(out, numbers_);
  return true;
}

bool ColumnWriter::try_dictionary(Bytes& out) {
  slots_.assign(std::bit_ceil(texts_.size() * 2), 0);
  const std::size_t mask = slots_.size() - 1;
  entries_.clear();
  numbers_.clear();
  std::size_t repeated_bytes = 0;
  for (const std::string_view text : texts_) {
    std::size_t slot = checksum(text) & mask;
    while (slots_[slot] != 0 && entries_[slots_[slot] - 1] != text) slot = (slot + 1) & mask;
    if (slots_[slot] == 0) {
      entries_.push_back(text);
      slots_[slot] = static_cast<std::uint32_t>(entries_.size());
    } else {
      repeated_bytes += text.size();
    }
    numbers_.push_back(slots_[slot] - 1);
  }
  const std::size_t index_bytes = 13 + (texts_.size() * std::bit_width(entries_.size() - 1) / 8);
  if (repeated_bytes <= index_bytes) return false;

  out.append_plain(Encoding::dictionary);
  out.append_plain(static_cast<std::uint32_t>(entries_.size()));
  append_texts(out, entries_);
  append_packed(out, numbers_);
  return true;
}

void ColumnWriter::append_texts(Bytes& out, std::span<const std::string_view> texts) {
  sizes_.clear();
  std::size_t total = 0;
  for (const std::string_view text : texts) {
    sizes_.push_back(static_cast<std::int64_t>(text.size()));
    total += text.size();
  }
  append_packed(out, sizes_);
  out.append_plain(static_cast<std::uint32_t>(total));
  for (const std::string_view text : texts) out.append(text);
}

}  // namespace weir::binary
