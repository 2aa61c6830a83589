#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <string_view>
#include <vector>

#include "operators/rank/change_writer.hpp"
#include "operators/sort/cell_order.hpp"
#include "operators/sort/time_sorter.hpp"
#include "state/expiry.hpp"

namespace weir {

/// A rank in which each key has one row, and never needs another back: its best, its first or its last.
class OneRow final : public ChangeWriter {
 public:
  [[nodiscard]] static bool suits(const RankPlan& plan) noexcept;

  OneRow(const RankPlan& plan, const OperatorContext& context);
  ~OneRow() override { drop_all(); }

  void push(const Batch& batch) override;
  void restore(Saved& saved, std::span<Operator* const> instances) override;
  void resume(const Frontier& frontier) override;
  void report(HeldState& state) const override { state.dedup_bytes += account_.bytes(); }

 private:
  struct Kept {
    /// Null once a first row has been written, or a last one has been taken back.
    char* cells;
    std::uint64_t prefix;
    std::uint32_t size;
    /// It is in `changed_`, and its row has not been written.
    bool has_changed;
    /// Only with a ttl.
    std::int64_t stamp;

    [[nodiscard]] std::string_view row() const noexcept { return {cells, size}; }
  };

  bool list_round(Work& budget) override;
  void end_rounds() override;
  bool expire(std::int64_t watermark, Work& budget) override;
  void save(Bytes& to) const override;
  void reset() override;

  [[nodiscard]] bool keeps_first() const noexcept {
    return plan_.when == RankPlan::When::earliest || plan_.when == RankPlan::When::first_to_come;
  }
  void take_first(std::string_view cells, std::string_view key, std::uint64_t hash);
  void take_better(std::string_view cells, KeyMap::Item& item);
  /// Leaves the key with no row, to be written.
  void vacate(KeyMap::Item& item);
  void fill(Kept& kept, const CellOrder::Row& row);
  void free_row(Kept& kept) noexcept;
  void drop_all() noexcept;

  const RankPlan& plan_;
  CellOrder order_;
  KeyMap keys_;
  Expiry expiry_;
  /// For `earliest`: the rows of the keys that have had none written.
  std::optional<TimeSorter> sorter_;
  std::pmr::vector<KeyMap::Item*> changed_;
  /// Rows that have been written, and are still to be taken back.
  std::pmr::vector<Kept> replaced_;
};

}  // namespace weir
