#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "operators/batch.hpp"
#include "types/bytes.hpp"
#include "vector/packing.hpp"

namespace weir {

/// Packs a batch's rows into one `packed_rows` record for each shard that has some.
class Partitioner {
 public:
  explicit Partitioner(std::size_t shards) noexcept : shards_(shards) {}

  /// The first `key_cells` columns choose the shard. `words` is by row. All stay in place until it is done.
  void begin(Columns columns, std::size_t key_cells, RowNumbers rows, const std::int64_t* words);
  /// The same, with all rows for one shard and one partition.
  void begin_unkeyed(Columns columns, std::size_t shard, RowNumbers rows, const std::int64_t* words) noexcept;

  [[nodiscard]] bool done() const noexcept { return rows_.empty(); }
  /// Of the next record.
  [[nodiscard]] std::size_t shard() const noexcept { return shard_; }
  /// Appends the next record. Long text may cut it short at about `room_bytes`.
  void write(Bytes& to, std::size_t input, std::size_t room_bytes);

 private:
  void select_next_shard() noexcept;

  std::size_t shards_;
  Columns columns_;
  const std::int64_t* words_ = nullptr;
  std::size_t shard_ = 0;
  /// Those of this shard that are still to be written.
  RowNumbers rows_;
  Selection selection_;
  /// A bit for each row of a later shard.
  std::array<std::uint64_t, batch_rows / 64> waiting_{};
  // By row.
  alignas(cache_line) std::array<std::uint8_t, batch_rows> shard_of_{};
  std::array<std::uint8_t, batch_rows> partitions_{};
  PackedRows keys_;
};

/// Gathers rows that are packed already into a `packed_rows` record.
class PackedRowList {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return words_.size(); }
  void add(std::string_view cells, std::int64_t word, std::uint8_t partition);
  /// It is empty afterwards.
  void write(Bytes& to, std::size_t input);

 private:
  Bytes cells_;
  std::vector<std::int64_t> words_;
  std::vector<std::uint32_t> ends_;
  std::vector<std::uint8_t> partitions_;
};

}  // namespace weir
