#pragma once

#include <deque>
#include <string>
#include <vector>

#include "io/json/json_change_types.hpp"
#include "io/json/json_parser.hpp"
#include "plan/input_rules.hpp"

namespace weir {

/// Reads lines that are each one of Debezium's change events. A table gets every change, as `RowBatch::changes`.
/// A SQL job's source gets each old row and each new one, with its `RowOp`. Any other source gets the new rows, and
/// any other change is a bad row.
class ChangeParser final : public JsonParser {
 public:
  ChangeParser(const InputPlan& input, const ValueParser& values);

  void whole_row(std::string_view text, std::span<Value> values) override;
  [[nodiscard]] std::string_view spelling(std::string_view text, std::size_t field) override;

  /// The first two database tables that the events last parsed name.
  [[nodiscard]] std::span<const std::string> tables() const noexcept { return tables_; }

 private:
  /// One of the rows that an event comes to.
  struct Change {
    RowChange kind = RowChange::put;
    /// By field.
    std::vector<Value> values;
  };

  [[nodiscard]] Progress parse_lines(std::string_view text, std::size_t stop, BatchFiller& filler) override;
  void begin_event(const Row& row);
  [[nodiscard]] Change& add_change(RowChange kind);

  // Each of these returns false, with `fault_` set, for a bad event.
  [[nodiscard]] bool read_event(const Row& row);
  [[nodiscard]] bool read_old_and_new(const Row& row, std::string_view op);
  /// Adds a change with the fields in these places.
  [[nodiscard]] bool read_image(const Row& row, std::span<const JsonPlace> places, RowOp op);
  [[nodiscard]] bool read_new_row(const Row& row, bool is_update);
  [[nodiscard]] bool read_delete(const Row& row);
  [[nodiscard]] bool read_old_key(const Row& row, Change& change);
  /// Of a delete or truncate.
  [[nodiscard]] bool read_end_time(const Row& row, Change& change);
  [[nodiscard]] bool read_column(const Row& row, JsonPlace place, std::size_t field, Value& value);
  [[nodiscard]] bool read_number(const Row& row, const JsonToken& token, std::size_t field, Value& value);
  [[nodiscard]] bool read_as_written(const Row& row, JsonPlace place, std::size_t field, Value& value);
  [[nodiscard]] bool read_decoded(std::string_view text, std::size_t field, Value& value);
  [[nodiscard]] bool refuse(std::string reason);

  [[nodiscard]] JsonToken token_at(JsonPlace place) const noexcept;
  /// Of a time that Debezium has put on the event.
  [[nodiscard]] std::optional<TimeUnit> stamp_unit(const Row& row, std::size_t field) const;
  /// Whether `read_number` knows more of this field's numbers than the input's keys do.
  [[nodiscard]] bool is_coded_number(const Row& row, const JsonToken& token, std::size_t field) const;

  ChangeSchemas schemas_;
  const std::vector<ColumnSpelling>* column_spellings_ = nullptr;
  /// For the text that a coded value has been turned into.
  ValueParser decoded_;
  std::string last_decoded_;
  std::vector<std::string> tables_;
  std::vector<Change> changes_;
  std::size_t change_count_ = 0;
  /// Why values of the last event became null.
  std::vector<std::string> nulled_;
  /// Text that is not in the lines: the batch's, and behind it that of the last `whole_row`.
  std::deque<Bytes> kept_;
  std::size_t kept_for_batch_ = 0;
};

}  // namespace weir
