#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "operators/batch.hpp"
#include "state/key.hpp"

namespace weir {

/// A batch as a `Shuffle` has packed it: rows of one sign for one input, each with its key in front.
class KeyedRows : public PackedBatch {
 public:
  explicit KeyedRows(const Batch& batch) noexcept : PackedBatch(batch.packed()), index_(batch.record.index) {}

  /// The record's `index`.
  [[nodiscard]] static std::size_t index_of(std::size_t input, int sign) noexcept {
    return input | (sign < 0 ? retracts : 0);
  }
  /// Where a `Shuffle` sends the rows of this key.
  [[nodiscard]] static std::size_t shard_of_key(std::string_view key, std::size_t shards) noexcept {
    return shard_of(hash_key(key), shards);
  }

  [[nodiscard]] std::size_t input() const noexcept { return index_ & ~retracts; }
  [[nodiscard]] int sign() const noexcept { return (index_ & retracts) != 0 ? -1 : 1; }

 private:
  static constexpr std::uint32_t retracts = 1U << 31U;

  std::uint32_t index_;
};

}  // namespace weir
