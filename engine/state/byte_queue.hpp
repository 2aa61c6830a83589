#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "state/pool.hpp"
#include "types/cell.hpp"

namespace weir {

/// Cells that are added at the back and taken from the front. It is plain bytes, and empty when they are zero, so it
/// can lie in a map's payload. Its owner calls `free`.
class ByteQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return begin_ == end_; }
  /// It has `cell_padding` behind it, and stays in place until the next `push`.
  [[nodiscard]] std::string_view view() const noexcept { return {begin_, end_}; }
  [[nodiscard]] const char* front() const noexcept { return begin_; }
  void pop_until(const char* end) noexcept { begin_ += end - begin_; }

  void push(std::string_view cells, Account& account) {
    if (cells.empty()) return;
    if (static_cast<std::size_t>(storage_ + capacity_ - end_) < cells.size() + cell_padding) {
      move_to(Pool::piece_bytes((2 * view().size()) + cells.size() + cell_padding), account);
    }
    end_ = copy_bytes(end_, cells.data(), cells.size());
  }

  void free(Account& account) noexcept {
    if (storage_ != nullptr) account.give(storage_, capacity_);
    *this = {};
  }

 private:
  void move_to(std::size_t capacity, Account& account) {
    ByteQueue moved;
    moved.storage_ = moved.begin_ = static_cast<char*>(account.take(capacity));
    moved.end_ = std::copy(begin_, end_, moved.begin_);
    moved.capacity_ = capacity;
    free(account);
    *this = moved;
  }

  char* storage_ = nullptr;
  char* begin_ = nullptr;
  char* end_ = nullptr;
  std::size_t capacity_ = 0;
};

}  // namespace weir
