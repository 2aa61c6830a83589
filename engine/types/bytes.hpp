#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <vector>

#include "types/numbers.hpp"

namespace weir {

/// A buffer that keeps its capacity, with spare bytes behind its end so that wide loads and stores need no edge case.
class Bytes {
 public:
  static constexpr std::size_t padding = 64;

  Bytes() = default;
  explicit Bytes(std::size_t capacity) : storage_(capacity + padding) {}

  [[nodiscard]] char* data() noexcept { return storage_.data(); }
  [[nodiscard]] const char* data() const noexcept { return storage_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t capacity() const noexcept { return std::max(storage_.size(), padding) - padding; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] std::string_view view() const noexcept { return {data(), size_}; }

  /// Makes room for `more` bytes and returns where they go. `commit` then says where they ended.
  [[nodiscard]] char* room(std::size_t more) {
    if (size_ + more + padding > storage_.size()) grow(more);
    return data() + size_;
  }
  void commit(const char* end) noexcept { size_ = static_cast<std::size_t>(end - data()); }

  void append(std::string_view text) { commit(std::ranges::copy(text, room(text.size())).out); }
  template <typename Plain>
  void append_plain(const Plain& plain) {
    commit(store(room(sizeof plain), plain));
  }
  void truncate(std::size_t size) noexcept { size_ = size; }
  void drop_front(std::size_t size) noexcept {
    if (size > 0) commit(std::copy(data() + size, data() + size_, data()));
  }
  void clear() noexcept { size_ = 0; }

 private:
  [[gnu::noinline]] void grow(std::size_t more) {
    storage_.resize(std::max(storage_.size() * 2, size_ + more + padding));
  }

  std::vector<char> storage_;
  std::size_t size_ = 0;
};

}  // namespace weir
