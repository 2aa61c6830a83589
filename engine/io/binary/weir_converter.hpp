#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>
#include <weir/spec.hpp>

#include "io/text/quick_reader.hpp"
#include "types/bytes.hpp"
#include "types/parse.hpp"

namespace weir::binary {

/// By row: the reason for the first value that does not fit its declared type.
using Misfits = std::map<std::size_t, std::string>;

/// Gives stored values their declared type. The result is what the value's text would give in a CSV file, except
/// that a timestamp keeps its instant. Any thread may use it.
class Converter {
 public:
  Converter(ValueParser for_texts, ValueParser for_numbers)
      : text_parser_(std::move(for_texts)), number_parser_(std::move(for_numbers)) {}

  /// Whether values must go through `convert` even if all are valid.
  [[nodiscard]] bool changes(FieldType stored, FieldType declared) const noexcept;
  /// `declared`, if text of plain digits reads as just those digits. Otherwise the null type. `unit` is the field's
  /// own.
  [[nodiscard]] FieldType wish(FieldType declared, std::optional<TimeUnit> unit) const noexcept;

  /// For texts that are declared as another type.
  [[nodiscard]] QuickReader quick_reader(FieldType declared, std::optional<TimeUnit> unit) const {
    return {text_parser_, declared, unit, vector_cells()};
  }

  /// In place. New text is kept in `text`. A misfit becomes a string, and is listed.
  void convert(std::span<Value> values, const Field& declared, std::optional<TimeUnit> unit, Bytes& text,
               Misfits& misfits) const;

 private:
  ValueParser text_parser_;
  /// A stored number has no marks or formats to settle.
  ValueParser number_parser_;
};

}  // namespace weir::binary
