#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>
#include <weir/value.hpp>

#include "vector/selection.hpp"
#include "vector/text.hpp"

namespace weir {

/// A view of values of one type. Strings are `Text`s. All others are words: an int, a decimal's units, a timestamp's
/// ticks, a float's bits, or 0 or 1. A null is marked in `nulls`, and is also `Text::null()` or the word 0.
struct Column {
  FieldType type;
  const void* data = nullptr;
  /// A byte for each row, 1 for null. A column that is known to have none has no mask.
  const std::uint8_t* nulls = nullptr;

  [[nodiscard]] bool is_text() const noexcept { return type.type == Type::string; }
  [[nodiscard]] const std::int64_t* words() const noexcept { return static_cast<const std::int64_t*>(data); }
  [[nodiscard]] const Text* texts() const noexcept { return static_cast<const Text*>(data); }
  [[nodiscard]] bool is_null(std::size_t row) const noexcept { return nulls != nullptr && nulls[row] != 0; }

  /// For callbacks, messages and other rare uses. A string's value points into the column.
  [[nodiscard]] Value operator[](std::size_t row) const noexcept {
    if (is_null(row)) return {};
    return is_text() ? Value(texts()[row].view()) : Value::from_bits(type, words()[row]);
  }
};

using Columns = std::span<const Column>;

/// Owns the values of a column. It only ever grows.
class ColumnBuffer {
 public:
  ColumnBuffer() = default;
  explicit ColumnBuffer(FieldType type, std::size_t rows = batch_rows) : type_(type) { reserve(rows); }

  [[nodiscard]] FieldType type() const noexcept { return type_; }
  [[nodiscard]] std::size_t capacity() const noexcept { return nulls_.size(); }
  /// Keeps the values.
  void reserve(std::size_t rows) {
    if (rows <= capacity()) return;
    is_text() ? texts_.resize(rows) : words_.resize(rows);
    nulls_.resize(rows);
  }

  /// Call it before the rows are written anew.
  void clear() noexcept {
    std::fill_n(nulls_.begin(), marked_, 0);
    marked_ = 0;
  }
  /// For loops that write rows that are not null, and have not been since `clear`.
  [[nodiscard]] std::int64_t* words() noexcept { return words_.data(); }
  [[nodiscard]] Text* texts() noexcept { return texts_.data(); }
  /// For loops that mark nulls themselves, among the first `rows` rows.
  [[nodiscard]] std::uint8_t* nulls(std::size_t rows) noexcept {
    marked_ = std::max(marked_, rows);
    return nulls_.data();
  }

  void set_null(std::size_t row) noexcept {
    is_text() ? static_cast<void>(texts_[row] = Text::null()) : static_cast<void>(words_[row] = 0);
    nulls(row + 1)[row] = 1;
  }
  /// The value is null or of the column's type. Long text is not copied.
  [[gnu::always_inline]] void set(std::size_t row, const Value& value) noexcept {
    if (value.is_null()) return set_null(row);
    is_text() ? static_cast<void>(texts_[row] = Text::of(value.raw_text()))
              : static_cast<void>(words_[row] = value.raw_bits());
    nulls_[row] = 0;
  }
  /// `from` is of the same type, and may be this column.
  void copy(std::size_t row, const Column& from, std::size_t from_row) noexcept {
    if (from.is_null(from_row)) return set_null(row);
    is_text() ? static_cast<void>(texts_[row] = from.texts()[from_row])
              : static_cast<void>(words_[row] = from.words()[from_row]);
    nulls_[row] = 0;
  }
  void fill(std::size_t rows, const Value& value) noexcept {
    for (std::size_t row = 0; row < rows; ++row) set(row, value);
  }

  /// The rows from `first` on. Take it after they have been written.
  [[nodiscard]] Column view(std::size_t first = 0) const noexcept {
    const void* data = is_text() ? static_cast<const void*>(texts_.data() + first) : words_.data() + first;
    return {type_, data, first < marked_ ? nulls_.data() + first : nullptr};
  }
  [[nodiscard]] Value operator[](std::size_t row) const noexcept { return view()[row]; }

 private:
  [[nodiscard]] bool is_text() const noexcept { return type_.type == Type::string; }

  FieldType type_;
  std::vector<std::int64_t> words_;
  std::vector<Text> texts_;
  std::vector<std::uint8_t> nulls_;
  /// No row from here on is marked as null.
  std::size_t marked_ = 0;
};

/// The columns of some fields, to be filled with values or with packed rows.
class ColumnSet {
 public:
  ColumnSet() = default;
  explicit ColumnSet(std::span<const FieldType> types, std::size_t rows = batch_rows) {
    for (const FieldType type : types) add(type, rows);
  }
  explicit ColumnSet(std::span<const Field> fields, std::size_t rows = batch_rows) {
    for (const Field& field : fields) add(field.type, rows);
  }

  void add(FieldType type, std::size_t rows = batch_rows) {
    buffers_.emplace_back(type, rows);
    views_.emplace_back();
  }
  [[nodiscard]] std::size_t size() const noexcept { return buffers_.size(); }
  [[nodiscard]] ColumnBuffer& operator[](std::size_t column) noexcept { return buffers_[column]; }
  void clear() noexcept {
    for (ColumnBuffer& buffer : buffers_) buffer.clear();
  }
  /// Reads a cell into each of `count` columns from `first` on, and returns the end of the cells.
  const char* unpack(std::size_t row, const char* cells, std::size_t first, std::size_t count) noexcept {
    for (ColumnBuffer& buffer : std::span(buffers_).subspan(first, count)) {
      buffer.set(row, read_cell(cells, buffer.type()));
      cells = skip_cell(cells);
    }
    return cells;
  }
  /// Take it after the rows have been written.
  [[nodiscard]] Columns view() noexcept {
    for (std::size_t column = 0; column < size(); ++column) views_[column] = buffers_[column].view();
    return views_;
  }

 private:
  std::vector<ColumnBuffer> buffers_;
  std::vector<Column> views_;
};

}  // namespace weir
