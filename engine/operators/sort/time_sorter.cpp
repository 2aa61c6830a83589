#include "operators/sort/time_sorter.hpp"

#include <algorithm>

#include "state/saved.hpp"

namespace weir {

TimeSorter::TimeSorter(const CellOrder& order, Account& account)
    : order_(order), buffer_(1, account), cells_(&account), peers_(&account) {}

bool TimeSorter::gather(std::int64_t watermark, Work& budget) {
  if (!is_gathering_) {
    buffer_.commit();
    cells_.clear();
    if (buffer_.empty() || buffer_.first_order().time >= watermark) {
      buffer_.trim();
      if (cells_.capacity() > Pool::whole_block) {
        cells_.shrink_to_fit();
        peers_.shrink_to_fit();
      }
      return false;
    }
    time_ = buffer_.first_order().time;
    is_gathering_ = true;
  }
  for (; !buffer_.empty() && buffer_.first_order().time == time_; buffer_.pop(), --budget) {
    if (budget <= 0) return false;
    const std::string_view cells = *buffer_.first().cells;
    peers_.push_back({order_.row_of(cells).prefix, cells_.size(), cells.size()});
    cells_.append(cells);
  }
  cells_.append(cell_padding, '\0');
  std::ranges::reverse(peers_);
  is_heap_ = !std::ranges::is_sorted(peers_, comes_later());
  if (is_heap_) std::ranges::make_heap(peers_, comes_later());
  is_gathering_ = false;
  return true;
}

std::string_view TimeSorter::take_peer() {
  if (is_heap_) std::ranges::pop_heap(peers_, comes_later());
  const std::string_view cells = row_of(peers_.back()).cells;
  peers_.pop_back();
  return cells;
}

void TimeSorter::save(Bytes& to) const {
  buffer_.each([&](const ReorderBuffer::Row& row) {
    save_numbers(to, row.order.time);
    save_text(to, *row.cells);
  });
}

}  // namespace weir
