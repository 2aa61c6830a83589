#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <string_view>
#include <vector>

#include "operators/context.hpp"
#include "operators/keyed_rows.hpp"
#include "operators/operator.hpp"
#include "operators/row_writer.hpp"
#include "plan/physical/row_operators.hpp"
#include "state/key_map.hpp"
#include "state/row_count.hpp"

namespace weir {

/// An operator that takes packed rows, and writes what they have changed at the end of each turn. It does so in rounds:
/// the subclass lists some rows, and this writes those that are taken back, then the others.
class ChangeWriter : public Operator {
 public:
  [[nodiscard]] bool is_ready() const final { return !watermark_ && !is_writing_; }
  void advance(const Watermark& watermark) final;
  bool work(Work& budget) final;

 protected:
  ChangeWriter(const RowLayout& rows, bool writes_place, const OperatorContext& context);

  /// Lists the rows of a round, and returns whether it is the last. They stay in place until the next call of this or
  /// of `end_rounds`.
  virtual bool list_round(Work& budget) = 0;
  virtual void end_rounds() = 0;
  /// Drops the keys whose ttl is over. Returns whether all are gone.
  virtual bool expire(std::int64_t /*watermark*/, Work& /*budget*/) { return true; }
  /// Of the turn that is ending.
  [[nodiscard]] std::int64_t newest() const noexcept { return watermark_->frontier.newest; }
  /// The changes had better wait for those of the next turn, if that follows at once.
  [[nodiscard]] virtual bool prefers_to_wait() const noexcept { return false; }

  void list(int sign, std::string_view cells, std::uint32_t place = 1) {
    lists_[sign < 0 ? 0 : 1].push_back({cells.data(), static_cast<std::uint32_t>(cells.size()), place});
  }
  [[nodiscard]] bool round_is_full() const noexcept { return lists_[0].size() + lists_[1].size() >= 8 * batch_rows; }
  /// In `push`: a row has changed something. Many of them are written before the turn ends.
  void note_change(std::size_t row_bytes) noexcept {
    constexpr std::size_t most_bytes = std::size_t{2} << 20U;
    changed_bytes_ += cache_line + row_bytes;
    if (changed_bytes_ >= most_bytes && !prefers_to_wait()) is_writing_ = true;
  }
  /// In a round.
  [[nodiscard]] std::int64_t watermark() const noexcept {
    return watermark_ ? watermark_->frontier.watermark : start_of_time;
  }

  /// Calls `visit` with each row's number, key and hash, and prefetches ahead of it.
  template <typename Visit>
  static void each_key(const KeyedRows& rows, std::size_t key_columns, const KeyMap& map, Visit visit) {
    std::array<std::string_view, batch_rows> keys;
    std::array<std::uint64_t, batch_rows> hashes;
    for (std::size_t first = 0; first < rows.size(); first += batch_rows) {
      const std::size_t count = std::min(batch_rows, rows.size() - first);
      for (std::size_t i = 0; i < count; ++i) {
        keys[i] = leading_cells(rows.cells(first + i).data(), key_columns);
        hashes[i] = hash_key(keys[i]);
        if (map.is_large()) map.prefetch_slot(hashes[i]);
      }
      for (std::size_t i = 0; i < count; ++i) {
        if (map.is_large() && i + prefetch_distance < count) map.prefetch_item(hashes[i + prefetch_distance]);
        visit(first + i, keys[i], hashes[i]);
      }
    }
  }

  Account account_;
  RowCount held_;

 private:
  struct Listed {
    const char* cells;
    std::uint32_t size;
    std::uint32_t place;
  };

  bool write_lists(Work& budget);

  bool writes_place_;
  RowWriter writer_;
  Batch batch_;
  /// The rows that are taken back, and those that are added.
  std::array<std::pmr::vector<Listed>, 2> lists_;
  /// Of the first list that is not empty.
  std::size_t written_ = 0;
  std::size_t changed_bytes_ = 0;
  bool is_writing_ = false;
  bool is_last_round_ = false;
  bool may_expire_ = false;
  std::optional<Watermark> watermark_;
};

}  // namespace weir
