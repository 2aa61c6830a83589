#pragma once

#include <cassert>
#include <cstddef>
#include <memory>
#include <utility>

namespace weir {

/// Items that cannot move, side by side. A deque would hold them too, but takes a dozen instructions to find one.
template <typename Item>
class FixedVector {
 public:
  explicit FixedVector(std::size_t capacity) : items_(std::allocator<Item>().allocate(capacity)), capacity_(capacity) {}
  FixedVector(FixedVector&& other) noexcept
      : items_(std::exchange(other.items_, nullptr)),
        capacity_(std::exchange(other.capacity_, 0)),
        size_(std::exchange(other.size_, 0)) {}
  FixedVector& operator=(FixedVector&&) = delete;
  ~FixedVector() {
    std::destroy_n(items_, size_);
    if (items_ != nullptr) std::allocator<Item>().deallocate(items_, capacity_);
  }

  template <typename... Arguments>
  Item& emplace_back(Arguments&&... arguments) {
    assert(size_ < capacity_);
    Item* item = std::construct_at(items_ + size_, std::forward<Arguments>(arguments)...);
    ++size_;
    return *item;
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] Item& operator[](std::size_t index) noexcept { return items_[index]; }
  [[nodiscard]] const Item& operator[](std::size_t index) const noexcept { return items_[index]; }
  [[nodiscard]] Item* begin() noexcept { return items_; }
  [[nodiscard]] const Item* begin() const noexcept { return items_; }
  [[nodiscard]] Item* end() noexcept { return items_ + size_; }
  [[nodiscard]] const Item* end() const noexcept { return items_ + size_; }

 private:
  Item* items_;
  std::size_t capacity_;
  std::size_t size_ = 0;
};

}  // namespace weir
