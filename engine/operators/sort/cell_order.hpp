#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "plan/physical/row_operators.hpp"

namespace weir {

/// Orders packed rows as ORDER BY does: by `order`, then by `tie_breaks`, and then by their bytes.
class CellOrder {
 public:
  /// A row with a number that settles most comparisons: the row with the lower one comes first.
  struct Row {
    std::uint64_t prefix;
    std::string_view cells;
  };

  CellOrder(std::span<const FieldType> columns, std::span<const SortKey> order,
            std::span<const SortKey> tie_breaks = {});

  [[nodiscard]] Row row_of(std::string_view cells) const noexcept {
    return {order_.empty() ? 0 : prefix_of(order_.front(), cells.data()), cells};
  }
  bool operator()(const Row& left, const Row& right) const noexcept {
    return left.prefix != right.prefix ? left.prefix < right.prefix : comes_before(left.cells, right.cells);
  }
  /// Whether they are equal in `order`.
  [[nodiscard]] bool tie(const Row& left, const Row& right) const noexcept {
    return left.prefix == right.prefix && compare(order_, left.cells.data(), right.cells.data()) == 0;
  }

 private:
  struct Key : SortKey {
    FieldType type;
  };

  [[nodiscard]] static std::uint64_t prefix_of(const Key& key, const char* row) noexcept;
  [[nodiscard]] static int compare(std::span<const Key> keys, const char* left, const char* right) noexcept;
  [[nodiscard]] bool comes_before(std::string_view left, std::string_view right) const noexcept;

  std::vector<Key> order_;
  std::vector<Key> tie_breaks_;
};

}  // namespace weir
