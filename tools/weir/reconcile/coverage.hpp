#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <vector>
#include <weir/pipeline.hpp>

#include "reconcile/columns.hpp"

namespace weir::reconcile {

/// A table gathers the results of many runs, and an input may be that of just one. This tells which of the table's rows
/// the input speaks for. It is told of the input first, and then of the table.
class Coverage {
 public:
  Coverage(const Pipeline& pipeline, std::size_t output, const Columns& columns);

  /// Each accepted row, in the order of time.
  void add_input(std::size_t source, std::int64_t time, std::int64_t arrival);
  void end_input(std::uint64_t rows);
  void add_written(std::span<const Value> row);

  /// Of the two rows under one key. One that is missing is empty.
  [[nodiscard]] bool may_correct(std::span<const Value> written, std::span<const Value> offline) const;

 private:
  /// From the first tick to the last. It starts out empty.
  struct Span {
    std::int64_t first = std::numeric_limits<std::int64_t>::max();
    std::int64_t last = std::numeric_limits<std::int64_t>::min();

    [[nodiscard]] bool is_empty() const noexcept { return first > last; }
    void widen(Span other) noexcept;
  };

  struct Source {
    Span span;
    std::int64_t first_arrival = std::numeric_limits<std::int64_t>::max();
    /// The time of the row that came first. Earlier rows may be stragglers of the input before.
    std::int64_t begins = std::numeric_limits<std::int64_t>::max();
  };

  /// Input rows that lie within a small part of a window.
  struct Slice {
    std::int64_t first = 0;
    std::uint64_t rows = 0;
  };

  enum class Cover : std::uint8_t {
    whole,
    /// Nothing shows whether other input went into it too.
    unsure,
    /// It shares time with results of other input.
    part,
    none,
  };

  void find_columns(const PipelineSpec& spec, const OutputSpec& output);
  /// The time of the input rows that it was made from. Empty if its columns do not tell.
  [[nodiscard]] Span span_of(std::span<const Value> row) const;
  /// The first of `runs_` that does not end before this time.
  [[nodiscard]] std::size_t run_from(std::int64_t time) const;
  [[nodiscard]] bool holds_input(Span span) const;
  [[nodiscard]] bool is_before_bulk(Span window) const noexcept;
  /// Whether it lies before the bulk, and the table may have counted more rows in it than the input has there.
  [[nodiscard]] bool lacks_earlier_input(Span window) const;
  [[nodiscard]] Cover cover_of(std::span<const Value> row) const;
  [[nodiscard]] bool only_gains(std::span<const Value> written, std::span<const Value> offline) const;

  const Columns& columns_;
  std::optional<std::size_t> start_column_;
  std::optional<std::size_t> end_column_;
  /// The sources' times, in an output with neither bound.
  std::vector<std::size_t> time_columns_;
  /// By aggregate: 1 if more rows raise it, -1 if they lower it, else 0.
  std::vector<int> trends_;
  std::optional<std::size_t> count_column_;
  bool counts_rows_ = false;
  // In ticks.
  std::int64_t length_ = 0;
  std::int64_t bound_shift_ = 0;
  /// How far beyond its span the rows of a result may lie.
  std::int64_t reach_ = 0;
  std::int64_t longest_pause_ = 0;

  std::int64_t input_rows_ = 0;
  std::vector<Source> sources_;
  std::vector<Slice> slices_;
  /// From here, a window's length has over half the rows of the busiest. Earlier rows may be stragglers, in any order.
  std::optional<std::int64_t> bulk_begins_;
  /// By the start of a window before the bulk: the rows that the table has counted in it.
  std::map<std::int64_t, long double> early_rows_;
  /// The stretches of input that have no longer pause than `longest_pause_`.
  std::vector<Span> runs_;
  /// Before each run and after the last: the span of the written rows that lie there, and so came from other input.
  std::vector<Span> others_ = std::vector<Span>(1);
  /// The span of all of these.
  Span all_others_;
  /// The table has windows of rows that are numbered beyond this input.
  bool has_higher_numbers_ = false;
};

}  // namespace weir::reconcile
