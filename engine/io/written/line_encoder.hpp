#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/csv/csv_encoder.hpp"
#include "operators/row_encoder.hpp"
#include "plan/plan.hpp"
#include "plan/written_table.hpp"

namespace weir {

/// The format of a SQL output's rows, with that of the spec in its place where the two differ. It is never `plain`.
[[nodiscard]] LineFormat row_format_of(const OutputSpec& spec, const WrittenTable& table);

/// Takes all columns of a SQL job's output, and writes those of one format as a line for each row.
class LineEncoder final : public RowEncoder {
 public:
  struct Use {
    /// If the output has changes, CSV and JSON begin with `op`.
    bool shows_op = true;
    bool iso_times = false;
    CsvUse csv = CsvUse::file;
  };

  /// `output` outlives it.
  LineEncoder(const OutputPlan& output, LineFormat format, Use use);

  [[nodiscard]] const LineFormat& format() const noexcept { return format_; }
  /// Empty unless the format has one.
  [[nodiscard]] std::string header() const;
  /// Throws `Error` for text that CSV without quotes cannot hold.
  void encode(Columns columns, RowNumbers rows, Bytes& out) const override;

 private:
  struct Row {
    Columns columns;
    std::size_t number;
  };

  /// Whether some row needs another spelling than `quick_` would give it.
  [[nodiscard]] bool has_odd_rows(Columns columns, RowNumbers rows) const noexcept;
  void write_line(Row row, bool is_taken_back, Bytes& out) const;
  void write_cell(std::string_view text, Bytes& out) const;
  void write_object(Row row, std::size_t first, std::size_t end, Bytes& out) const;
  void write_printed(Row row, std::size_t first, std::size_t end, Bytes& out) const;

  const OutputPlan& output_;
  LineFormat format_;
  Use use_;
  // By column that is written.
  std::vector<std::size_t> picks_;
  std::vector<Field> fields_;
  std::vector<std::size_t> inner_columns_;
  /// Writes a column at a time. Null for nested rows and unusual options.
  std::unique_ptr<RowEncoder> quick_;
};

}  // namespace weir
