#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory_resource>
#include <string>
#include <string_view>

#include "operators/aggregate/folds.hpp"

namespace weir {

/// The rows of one group's `listagg`, as their sort keys.
class Listing {
 public:
  Listing(const AggregatePlan& plan, bool rows_leave, std::pmr::polymorphic_allocator<> allocator)
      : plan_(plan), rows_leave_(rows_leave), listed_(allocator), by_value_(allocator), text_(allocator) {}

  void add(std::string_view key, std::int64_t count);
  /// Good until the next call. Throws if it is longer than a row may be.
  [[nodiscard]] std::string_view text();

  /// As `add` reads them back.
  void save(Bytes& to) const;

 private:
  using Counts = std::pmr::map<std::pmr::string, std::int64_t, std::less<>>;

  static void add_to(Counts& counts, std::string_view key, std::int64_t count);

  const AggregatePlan& plan_;
  bool rows_leave_;
  /// Where it is distinct: each value's earliest row.
  Counts listed_;
  /// Where it is distinct: all rows that may yet be listed, by the value as a cell and then the order.
  Counts by_value_;
  std::pmr::string text_;
};

}  // namespace weir
