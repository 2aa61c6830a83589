#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>
#include <weir/pipeline.hpp>

namespace weir::reconcile {

/// What `database.latest` chooses a key's row by.
struct Rank {
  /// The row's event time, if it is of a `select` with `latest`.
  std::int64_t time = 0;
  /// The number of the window that wrote it: 0 where rows are written as they are found. In a SQL job, its own number.
  std::int64_t window = 0;
};

/// How far an aggregate may be from its offline value. Meeting either is enough.
struct Tolerance {
  /// A share of the offline value.
  double relative = 0;
  double absolute = 0;
};

/// An output's columns, without `op`, and the part that each plays in a comparison.
struct Columns {
  /// With `is_keyed`, of the output's database table, which holds one row for each key.
  Columns(const Pipeline& pipeline, std::size_t output, bool is_keyed);

  OutputLayout layout;
  /// A SQL job's file has those of its rows, and then its partitions, as the text that names their folders.
  std::vector<Field> fields;
  /// How many of the last are partitions.
  std::size_t partitions = 0;
  /// Every column: the window bounds that identify a row, the others that do, then the rest.
  std::vector<std::size_t> order;
  /// How many of `order` identify a window, and how many a row.
  std::size_t window_size = 0;
  std::size_t identity_size = 0;
  std::vector<std::size_t> aggregates;
  bool has_one_row_a_key = false;
  /// Otherwise different rows under one key are an error.
  bool keeps_latest = false;

  /// Of a row of the output. `texts` holds the partitions.
  void pick(std::span<const Value> row, std::vector<Value>& picked, std::vector<std::string>& texts) const;

  [[nodiscard]] bool is_aggregate(std::size_t column) const noexcept;
  /// Whether it is an aggregate whose error can be measured.
  [[nodiscard]] bool is_measured(std::size_t column) const noexcept;
};

/// Of an int, decimal or float. Null gives 0.
[[nodiscard]] long double number_of(const Value& value);
/// Of two such values of one type, without the rounding of each to a float.
[[nodiscard]] long double distance(const Value& left, const Value& right);
/// For two values of one column.
[[nodiscard]] bool are_equal(const Value& left, const Value& right) noexcept;

}  // namespace weir::reconcile
