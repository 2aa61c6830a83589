#include "operators/join/row_table.hpp"

#include <bit>
#include <weir/error.hpp>

#include "state/sizes.hpp"
#include "types/multiversion.hpp"

namespace weir {
namespace {

constexpr std::size_t most_table_rows = std::size_t{1} << 29U;

WEIR_MULTIVERSION void enter_rows(const RowTable::Slots table, std::uint32_t* hashes, std::size_t first,
                                  std::size_t end) noexcept {
  const std::uint32_t tag_bits = ~table.mask;
#pragma GCC unroll 2
  for (std::size_t row = first; row < end; ++row) {
    const std::uint32_t hash = hashes[row];
    std::uint32_t& slot = table.of(hash);
    hashes[row] = slot & table.mask;
    slot = (hash & tag_bits) | static_cast<std::uint32_t>(row);
  }
}

}  // namespace

void RowTable::clear() {
  // Longer than any step, so that the partition of a hot key need not grow again in each.
  constexpr std::size_t patience = std::size_t{4} << PaneStore::most_partition_bits;
  const bool is_oversized = cells_.size() > 8 * std::max(end_, batch_rows);
  times_oversized_ = is_oversized ? times_oversized_ + 1 : 0;
  end_ = 1;
  built_ = 0;
  if (times_oversized_ < patience) return;
  const auto free = [](auto&... arrays) { ((arrays.clear(), arrays.shrink_to_fit()), ...); };
  free(cells_, hashes_, masks_, times_, slots_);
}

RowArrays RowTable::room() {
  if (cells_.size() < end_ + batch_rows) {
    if (end_ > most_table_rows) {
      throw Error(ErrorKind::memory, "One shard holds too many rows to join. Use more shards, or a shorter window.");
    }
    const auto grow = [size = sizes::table_room(end_ + batch_rows)](auto&... arrays) {
      ((arrays.reserve(size), arrays.resize(size)), ...);
    };
    grow(cells_, hashes_, masks_, times_);
  }
  return {&cells_[end_], &hashes_[end_], &masks_[end_], &times_[end_]};
}

bool RowTable::build(Work& budget) {
  if (built_ == 0) {
    const std::size_t size = sizes::table_slots(end_);
    slots_.assign(size, 0);
    slot_mask_ = static_cast<std::uint32_t>(size - 1);
    built_ = 1;
  }
  const std::size_t count = std::min(end_ - built_, static_cast<std::size_t>(std::max<Work>(budget, 0)));
  enter_rows(slots(), hashes_.data(), built_, built_ + count);
  built_ += count;
  budget -= static_cast<Work>((count + 1) / 2);
  return built_ == end_;
}

}  // namespace weir
