#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "operators/sort/cell_order.hpp"
#include "operators/window/reorder_buffer.hpp"
#include "state/work.hpp"

namespace weir {

/// Takes packed rows in any order, and gives them back by time. A `CellOrder` settles it among rows of one time.
class TimeSorter {
 public:
  TimeSorter(const CellOrder& order, Account& account);

  /// `wide_copy_bytes` from the start of its cells may be read.
  void add(std::int64_t time, std::string_view cells) { buffer_.add({{time, 0, ++arrivals_}, 0, cells}); }

  /// The next row below the watermark, good until the next call. Without one, there is none if any budget is left.
  /// Nothing is added until then.
  [[nodiscard]] std::optional<std::string_view> next(std::int64_t watermark, Work& budget) {
    if (peers_.empty() || is_gathering_) {
      if (!gather(watermark, budget)) return std::nullopt;
    }
    return take_peer();
  }
  /// Of that row.
  [[nodiscard]] std::int64_t time() const noexcept { return time_; }

  /// When `next` has no more: each row's time and cells.
  void save(Bytes& to) const;
  /// After the last `add` of a restore.
  void commit() { buffer_.commit(); }

 private:
  /// One of the rows of `time_`.
  struct Peer {
    std::uint64_t prefix;
    std::size_t offset;
    std::size_t size;
  };

  /// Returns whether it has all rows of the next time.
  bool gather(std::int64_t watermark, Work& budget);
  std::string_view take_peer();
  [[nodiscard]] CellOrder::Row row_of(const Peer& peer) const noexcept {
    return {peer.prefix, {cells_.data() + peer.offset, peer.size}};
  }
  [[nodiscard]] auto comes_later() const noexcept {
    return [this](const Peer& left, const Peer& right) { return order_(row_of(right), row_of(left)); };
  }

  const CellOrder& order_;
  ReorderBuffer buffer_;
  std::int64_t arrivals_ = 0;

  std::int64_t time_ = 0;
  bool is_gathering_ = false;
  std::pmr::string cells_;
  /// The first is at the back if they came in order, as most do. Otherwise they are a heap.
  std::pmr::vector<Peer> peers_;
  bool is_heap_ = false;
};

}  // namespace weir
