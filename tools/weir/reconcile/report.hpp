#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reconcile/columns.hpp"

namespace weir::reconcile {

/// How a written value stands to the offline one. Floats are `equal` up to rounding.
enum class Verdict : std::uint8_t { equal, tolerated, wrong };

/// What a comparison has found, in bounded memory. It is told of the rows window by window.
class Report {
 public:
  explicit Report(const Columns& columns) : columns_(&columns), errors_(columns.fields.size()) {}

  /// Takes the packed bounds of the rows that follow, which are empty if the output has none.
  void enter_window(std::string_view bounds);
  /// So many written rows and as many offline ones of one identity, with a verdict for each column.
  void add_pairs(std::span<const Value> written, std::span<const Value> offline, std::span<const Verdict> verdicts,
                 std::int64_t count);
  void add_missing(std::span<const Value> row, std::int64_t count);
  /// Below zero: it was taken back more often than written.
  void add_extra(std::span<const Value> row, std::int64_t count);
  void count_correction() noexcept { ++corrections_; }
  /// A row that other input may have made.
  void count_left_alone() noexcept { ++left_alone_; }

  [[nodiscard]] std::uint64_t corrections() const noexcept { return corrections_; }
  /// For people: the first windows that differ, the errors of the aggregates, and the counts of rows.
  [[nodiscard]] std::string text() const;

 private:
  struct Errors {
    std::uint64_t rows = 0;
    long double largest = 0;
    long double largest_share = 0;
    long double sum = 0;
    long double offline_sum = 0;
  };
  /// A window that differs.
  struct Listed {
    std::string text;
    std::uint64_t differences = 0;
  };

  void measure(std::size_t column, const Value& written, const Value& offline, bool differs);
  /// Counts a difference. Returns where to describe it, or null if enough have been.
  std::string* add_difference(std::span<const Value> row);
  [[nodiscard]] std::string named(std::span<const Value> row, std::size_t from, std::size_t before) const;
  [[nodiscard]] std::string listing() const;
  [[nodiscard]] std::string error_table() const;

  const Columns* columns_;
  /// By column.
  std::vector<Errors> errors_;
  std::vector<Listed> listed_;
  std::string window_;
  bool window_differs_ = false;
  std::uint64_t windows_ = 0;
  std::uint64_t differing_windows_ = 0;
  // Rows.
  std::uint64_t right_ = 0;
  std::uint64_t tolerated_ = 0;
  std::uint64_t wrong_ = 0;
  std::uint64_t missing_ = 0;
  std::uint64_t extra_ = 0;
  std::uint64_t left_alone_ = 0;
  std::uint64_t corrections_ = 0;
};

}  // namespace weir::reconcile
