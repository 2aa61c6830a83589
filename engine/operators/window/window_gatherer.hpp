#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>
#include <span>
#include <string_view>
#include <vector>
#include <weir/row.hpp>

#include "state/key_map.hpp"

namespace weir {

/// Gathers a window's rows for a window callback, and works out how they differ from the last window's.
class WindowGatherer {
 public:
  WindowGatherer(std::span<const Field> columns, Account& account);

  /// Packed rows, each behind a cell that tells it from all others.
  void add(std::string_view rows);
  /// Calls back if the window has rows.
  void close(WindowBounds bounds, const WindowCallback& callback);

 private:
  void view(const KeyMap::Item& row);

  std::span<const Field> columns_;
  std::array<KeyMap, 2> windows_;
  std::size_t current_ = 0;
  std::pmr::vector<Value> values_;
  std::pmr::vector<RowView> rows_;
};

}  // namespace weir
