#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "expr/evaluator.hpp"
#include "operators/messages.hpp"

namespace weir {

/// Turns a stream's accepted rows into packed rows, and puts each into its shard's batch. Each worker has its own.
class Packer {
 public:
  Packer(const Plan& plan, const Tables& tables, std::size_t own_shard, std::size_t shards);

  /// One for each shard. They take the rows from now on.
  void fill(std::span<ShardBatch* const> batches) noexcept { batches_ = batches; }
  [[nodiscard]] std::span<ShardBatch* const> batches() const noexcept { return batches_; }

  /// Begin it on a stream's input frame before `pack`.
  [[nodiscard]] Evaluator& evaluator() noexcept { return evaluator_; }
  /// Looks the selected rows up in their tables, narrows the selection to those that pass the filter, and packs them.
  const PackedRows& pack(std::size_t stream);
  /// Sends the rows that `pack` has packed. `times` is by row of the frame.
  void route_packed(std::size_t stream, const std::int64_t* times);

  /// Sends one row. `cells` has `wide_copy_bytes` from its start that may be read.
  void route(std::size_t stream, std::int64_t time, std::string_view cells) {
    Bytes& rows = batches_[by_key_ ? shard_by_key(cells.data(), plan_.key_cells, batches_.size()) : own_shard_]->rows;
    rows.commit(write_row(rows.room(sizeof(RowHeader) + cells.size()), stream, time, cells));
  }

  /// At the end of a turn: sends what its rows found in the tables.
  void send_tallies();

 private:
  [[nodiscard, gnu::always_inline]] static std::size_t shard_by_key(const char* cells, std::size_t key_cells,
                                                                    std::size_t shards) noexcept {
    return shard_of(hash_key(leading_cells(cells, key_cells)), shards);
  }
  static char* write_row(char* to, std::size_t stream, std::int64_t time, std::string_view cells) noexcept {
    to = store(to, RowHeader{time, static_cast<std::uint32_t>(cells.size()), static_cast<std::uint32_t>(stream)});
    return copy_wide(to, cells);
  }

  const Plan& plan_;
  std::size_t own_shard_;
  /// Otherwise rows stay with the worker that parsed them.
  bool by_key_;
  Evaluator evaluator_;
  PackedRows packed_;
  std::span<ShardBatch* const> batches_;
  /// By shard: where the next row goes.
  std::vector<char*> ends_;
  /// By `spec.joins`.
  std::vector<JoinTally> tallies_;
};

}  // namespace weir
