#pragma once

#include <cstddef>
#include <forward_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.hpp"
#include "types/parse.hpp"

namespace weir::redis {

/// With a backslash before each of the marks, and before each backslash.
[[nodiscard]] std::string escaped(std::string_view text, std::string_view marks = ":");

/// How a table's keys become the names of hashes, as in `user:{userId}`. Other braces stand for themselves.
class KeyPattern {
 public:
  KeyPattern(std::string_view pattern, const TablePlan& table);

  [[nodiscard]] std::string name_of(std::span<const Value> key) const;
  /// Fills in a key that has this name, if it finds one. It may point into `name` or `wides`.
  [[nodiscard]] bool key_of(std::string_view name, std::span<Value> key, std::forward_list<Int128>& wides) const;
  /// For SCAN: it matches every name.
  [[nodiscard]] std::string glob() const;

 private:
  struct Slot {
    /// Among the key fields.
    std::size_t part = 0;
    FieldType type;
    std::string text_after;
  };

  const FileSpec& file_;
  ValueParser parser_;
  std::string text_before_;
  std::vector<Slot> slots_;
};

}  // namespace weir::redis
