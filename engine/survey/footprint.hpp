#pragma once

#include <array>
#include <cstddef>

#include "state/pool.hpp"

namespace weir {

/// What the containers in state/ would take from one pool, worked out from their layout. Counts are expected values, so
/// they need not be whole. Each `add_` call returns the bytes that it added, as an `Account` would count them.
/// tests/survey holds this to the real containers.
class Footprint {
 public:
  /// A `PaneStore` with its rows spread evenly over its panes.
  double add_panes(double panes, double rows, double row_bytes, double partitions = 1);
  /// A `RowTable` that has had so many rows at most.
  double add_row_table(double rows);
  /// What it takes beyond that while it grows.
  void add_row_table_growth(double rows_before, double rows);
  /// The two parts of a `JoinIndex`.
  double add_index_entries(double entries);
  double add_index_segments(double keys);
  /// `maps` times a `KeyMap` of `items`, whose payload, key and tail come to `content_bytes`.
  double add_key_maps(double maps, double items, double content_bytes);
  /// Only their tables, which stay when the items have gone.
  double add_key_slots(double maps, double items);
  double add_pieces(double count, double size_bytes);

  /// In whole blocks, as the ledger counts.
  [[nodiscard]] double held_bytes() const noexcept;
  /// The part of that which is too large for blocks.
  [[nodiscard]] double large_bytes() const noexcept { return large_bytes_; }

 private:
  std::array<double, Pool::piece_sizes.size()> pieces_{};
  double large_bytes_ = 0;
};

}  // namespace weir
