#include "connectors/mysql/bindings.hpp"

#include <charconv>

#include "types/numbers.hpp"

namespace weir {
namespace {

/// Enough for any number or time, and most strings.
constexpr std::size_t first_cell_bytes = 512;

/// The double with the float's shortest digits: 0.1, and not 0.10000000149011612.
double as_spelled(float number) noexcept {
  std::array<char, max_scalar_chars> digits{};
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
  double wide = number;
  std::from_chars(digits.data(), end, wide);
  return wide;
}

}  // namespace

BoundParameters::BoundParameters(std::span<const Value> values, SqlConnection::Strings strings)
    : binds_(values.size()), scalars_(values.size()) {
  for (std::size_t index = 0; index < values.size(); ++index) {
    const Value& value = values[index];
    MYSQL_BIND& bind = binds_[index];
    char* scalar = scalars_[index].bytes.data();
    bind.buffer = scalar;
    if (value.is_null()) {
      bind.buffer_type = MYSQL_TYPE_NULL;
    } else if (value.type() == Type::string) {
      bind.buffer_type = strings == SqlConnection::Strings::bytes ? MYSQL_TYPE_LONG_BLOB : MYSQL_TYPE_STRING;
      bind.buffer_length = value.raw_text().size();
      if (bind.buffer_length > 0) bind.buffer = const_cast<char*>(value.raw_text().data());
    } else if (value.type() == Type::decimal) {
      bind.buffer_type = value.scale() > mysql_decimal_places ? MYSQL_TYPE_STRING : MYSQL_TYPE_NEWDECIMAL;
      bind.buffer_length = write_scalar(scalar, value) - scalar;
    } else {
      bind.buffer_type = value.type() == Type::floating ? MYSQL_TYPE_DOUBLE : MYSQL_TYPE_LONGLONG;
      store(scalar, value.raw_bits());
    }
  }
}

BoundRow::BoundRow(MYSQL_STMT* statement)
    : statement_(statement),
      columns_(mysql_stmt_field_count(statement)),
      binds_(columns_.size()),
      cells_(columns_.size()) {
  const MYSQL_FIELD* fields = mariadb_stmt_fetch_fields(statement);
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    columns_[index].type = fields[index].type;
    columns_[index].text.resize(first_cell_bytes);
  }
}

bool BoundRow::bind() {
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    Column& column = columns_[index];
    MYSQL_BIND& bind = binds_[index];
    // The library's text of a double need not read back the same, and that of a float has only six digits.
    const bool is_double = column.type == MYSQL_TYPE_DOUBLE || column.type == MYSQL_TYPE_FLOAT;
    bind.buffer_type = is_double ? MYSQL_TYPE_DOUBLE : MYSQL_TYPE_STRING;
    bind.buffer = is_double ? static_cast<void*>(&column.number) : column.text.data();
    bind.buffer_length = is_double ? sizeof column.number : column.text.size();
    bind.length = &column.size;
    bind.is_null = &column.is_null;
  }
  return mysql_stmt_bind_result(statement_, binds_.data()) == 0;
}

bool BoundRow::fetch_long_cells() {
  for (unsigned index = 0; index < columns_.size(); ++index) {
    Column& column = columns_[index];
    if (column.is_null != 0 || column.size <= column.text.size()) continue;
    column.text.resize(column.size);
    binds_[index].buffer = column.text.data();
    binds_[index].buffer_length = column.text.size();
    if (mysql_stmt_fetch_column(statement_, &binds_[index], index, 0) != 0) return false;
  }
  return bind();
}

std::span<const StoredCell> BoundRow::cells() {
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    Column& column = columns_[index];
    char* text = column.text.data();
    const char* end = text + column.size;
    if (column.is_null != 0) {
      cells_[index] = {};
      continue;
    }
    if (column.type == MYSQL_TYPE_DOUBLE) end = write_scalar(text, column.number);
    if (column.type == MYSQL_TYPE_FLOAT) end = write_scalar(text, as_spelled(static_cast<float>(column.number)));
    if (column.type == MYSQL_TYPE_BIT) {
      std::uint64_t bits = 0;
      for (const char byte : std::string_view(text, end)) bits = (bits << 8U) | static_cast<unsigned char>(byte);
      end = std::to_chars(text, text + column.text.size(), bits).ptr;
    }
    cells_[index] = {std::string_view(text, end), IS_NUM(column.type), column.type == MYSQL_TYPE_TIMESTAMP};
  }
  return cells_;
}

}  // namespace weir
