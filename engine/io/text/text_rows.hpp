#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <vector>

#include "types/bytes.hpp"
#include "types/digits.hpp"
#include "types/format.hpp"
#include "types/lanes.hpp"
#include "vector/column.hpp"

namespace weir {

/// Lays rows out as lines of text. It writes a column at a time, each line in a room of its own, and then closes the
/// gaps. So each column has a loop for its type, in which no cell waits for the size of the one before.
class TextRows {
 public:
  /// No byte of a string takes more than `growth` bytes. `line_end` has one or two.
  TextRows(std::size_t growth, std::string_view line_end) noexcept : growth_(growth), line_end_(line_end) {}

  /// With what stands before each of its cells.
  void add_column(std::string_view lead) {
    leads_.emplace_back().append(lead);
    line_bytes_ += lead.size() + std::max(max_scalar_chars, growth_ * (sizeof(Text) + 1));
  }

  /// `spelling` has `write(to, Text)` for strings, and `write(to, Value)` for all that is not plain digits. It says
  /// whether times are, in `iso_times`.
  template <typename Spelling>
  void write(Columns columns, RowNumbers rows, const Spelling spelling, Bytes& out) const {
    for (std::size_t first = 0; first < rows.size(); first += lines_at_once) {
      const RowNumbers some = rows.subspan(first, std::min(lines_at_once, rows.size() - first));
      Places begins;
      make_room(columns, some, out, begins);
      Places ends;
      std::copy_n(begins.begin(), some.size(), ends.begin());
      for (std::size_t i = 0; i < columns.size(); ++i) write_column(columns[i], leads_[i].view(), some, spelling, ends);
      close_gaps(begins, ends, some.size(), out);
    }
  }

 private:
  static constexpr std::size_t lines_at_once = 64;
  using Places = std::array<char*, lines_at_once>;

  template <typename Spelling>
  static void write_column(const Column column, std::string_view lead, RowNumbers rows, const Spelling spelling,
                           Places& ends) {
    const auto write_each = [&](auto write_cell) {
      const auto short_lead = load<Bytes16>(lead.data());
      for (char** end = ends.data(); const std::size_t row : rows) {
        char* const to = *end;
        store(to, short_lead);
        if (lead.size() > sizeof short_lead) [[unlikely]]
          std::memcpy(to, lead.data(), lead.size());
        *end++ = write_cell(to + lead.size(), row);
      }
    };
    const auto write_digits_with = [&](auto scale) {
      write_each([&](char* to, std::size_t row) {
        return column.is_null(row) ? spelling.write(to, Value()) : write_decimal(to, column.words()[row], scale);
      });
    };
    const Type type = column.type.type;
    if (type == Type::string) {
      write_each([&](char* to, std::size_t row) { return spelling.write(to, column.texts()[row]); });
    } else if (type == Type::integer || (type == Type::timestamp && !spelling.iso_times)) {
      write_digits_with(std::integral_constant<unsigned, 0>());
    } else if (type == Type::decimal && column.wides == nullptr) {
      write_digits_with(column.type.scale);
    } else {
      write_each([&](char* to, std::size_t row) { return spelling.write(to, column[row]); });
    }
  }

  void make_room(Columns columns, RowNumbers rows, Bytes& out, Places& begins) const;
  void close_gaps(const Places& begins, const Places& ends, std::size_t lines, Bytes& out) const noexcept;

  std::size_t growth_;
  std::string_view line_end_;
  std::vector<Bytes> leads_;
  /// The most that a line takes, but for long strings, and a gap.
  std::size_t line_bytes_ = Bytes::padding + 2;
};

/// Copies a string as it is, unless it is empty or has a byte that `is_special` finds in a vector. Then returns null.
/// Control characters have to be special.
template <typename IsSpecial>
[[nodiscard, gnu::always_inline]] inline char* try_copy(char* to, const Text& text, IsSpecial is_special) noexcept {
  if (const std::size_t size = text.size_byte(); size - 1 < Text::longest_inline) {
    const auto cell = std::bit_cast<Unsigned16>(text);
    const Unsigned16 letters =
        __builtin_shufflevector(cell, Unsigned16{}, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16);
    store(to, letters);
    return first_true(is_special(letters)) == size ? to + size : nullptr;
  }
  const std::string_view all = text.view();
  if (all.empty()) return nullptr;
  for (std::size_t next = 0; next < all.size(); next += sizeof(Unsigned16)) {
    const std::size_t at = std::min(next, all.size() - sizeof(Unsigned16));
    const auto letters = load<Unsigned16>(all.data() + at);
    if (first_true(is_special(letters)) < sizeof letters) return nullptr;
    store(to + at, letters);
  }
  return to + all.size();
}

}  // namespace weir
