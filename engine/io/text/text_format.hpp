#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <weir/value.hpp>

#include "io/text/batch_filler.hpp"
#include "types/parse_number.hpp"

// What CSV and JSON Lines each supply to the code that cuts text into chunks.

namespace weir {

/// UTF-8 lines, each with its line end, with `Bytes::padding` readable bytes behind them. The first starts a row.
/// A line above `limits::row_bytes` may have been cut, but is still above it.
struct Lines {
  std::string_view text;
  /// The text is not all that a row could reach, so an open quote may yet close.
  bool more_follows = false;
};

struct Progress {
  std::size_t bytes = 0;
  std::uint32_t lines = 0;
};

/// Turns lines into rows, for one worker.
class RowParser {
 public:
  RowParser() = default;
  RowParser(const RowParser&) = delete;
  RowParser& operator=(const RowParser&) = delete;
  virtual ~RowParser() = default;

  /// Adds the rows that start before `stop`. Empty if the last of them needs more lines.
  [[nodiscard]] virtual std::optional<Progress> parse(Lines lines, std::size_t stop, BatchFiller& filler) = 0;

  /// Those in the numbers last parsed, where the input's keys leave the mark open.
  [[nodiscard]] virtual DecimalMarks decimal_marks() const { return {}; }

  // In these three, `text` starts with a good row.
  /// As `OrderedValues::Spelling`, for a number or time that is not null.
  [[nodiscard]] virtual std::string_view spelling(std::string_view text, std::size_t field) = 0;
  virtual void whole_row(std::string_view text, std::span<Value> values) = 0;
  [[nodiscard]] virtual std::string_view first_row(std::string_view text) = 0;
};

class TextFormat {
 public:
  TextFormat() = default;
  TextFormat(const TextFormat&) = delete;
  TextFormat& operator=(const TextFormat&) = delete;
  virtual ~TextFormat() = default;

  /// The rows may be the elements of an array.
  [[nodiscard]] virtual bool is_json() const { return false; }

  /// Reads what stands before the first row. While it returns nothing, it is called again with more lines.
  /// Throws `Error`.
  [[nodiscard]] virtual std::optional<Progress> read_preamble(Lines lines) = 0;

  /// After the preamble, on one thread at a time: the size of the leading rows that no further text can change.
  [[nodiscard]] virtual std::size_t complete_rows_size(std::string_view lines) = 0;
  /// After the preamble, on any thread.
  [[nodiscard]] virtual std::unique_ptr<RowParser> make_parser() const = 0;

  /// For each chunk in input order, one at a time: does what depends on the rows before. `parser` has made the batch,
  /// and is null if the chunk had no text. It may change the batch, or throw `Error`.
  virtual void settle(RowParser* /*parser*/, RowBatch& /*batch*/, bool /*is_last*/) {}
  /// What `settle` has learnt, for a checkpoint. `resume` gets an empty mark from a checkpoint of version 1.
  [[nodiscard]] virtual std::string mark() const { return {}; }
  virtual void resume(std::string_view /*mark*/) {}
};

}  // namespace weir
