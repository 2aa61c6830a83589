#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <unordered_map>

#include "expr/evaluator.hpp"
#include "runtime/sources/feed.hpp"
#include "runtime/sources/gate/judged_rows.hpp"

namespace weir {

/// Processes that share the partitions of joined topics find every match only if a key has the same partition number in
/// each topic. This looks at a process's first rows for keys that do not. Only whoever has the turn calls it.
class PartitioningCheck {
 public:
  explicit PartitioningCheck(const Plan& plan) : plan_(plan) {}

  /// For the rows of a partition, before they are routed. Returns the error that ends the run, if any.
  [[nodiscard]] std::exception_ptr check(const Arrival& arrival, const Feeds& feeds, JudgedRows& judged,
                                         Evaluator& evaluator);

 private:
  struct Seen {
    const Feed* feed = nullptr;
    bool is_astray = false;
  };

  const Plan& plan_;
  KeyBatch keys_;
  /// By the key's hash.
  std::unordered_map<std::uint64_t, Seen> seen_;
  std::size_t rows_ = 0;
  std::size_t keys_astray_ = 0;
};

}  // namespace weir
