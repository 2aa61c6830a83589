#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include "types/numbers.hpp"

namespace weir {

/// A buffer that keeps its capacity, with spare bytes behind its end so that wide loads and stores need no edge case.
/// Room that is never written takes no memory.
class Bytes {
 public:
  static constexpr std::size_t padding = 64;

  Bytes() = default;
  explicit Bytes(std::size_t capacity) { reallocate(capacity + padding); }
  Bytes(Bytes&& other) noexcept { *this = std::move(other); }
  Bytes& operator=(Bytes&& other) noexcept {
    storage_ = std::move(other.storage_);
    storage_bytes_ = std::exchange(other.storage_bytes_, 0);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }
  ~Bytes() = default;

  [[nodiscard]] char* data() noexcept { return storage_.get(); }
  [[nodiscard]] const char* data() const noexcept { return storage_.get(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t capacity() const noexcept { return std::max(storage_bytes_, padding) - padding; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] std::string_view view() const noexcept { return {data(), size_}; }

  /// Makes room for `more` bytes and returns where they go. `commit` then says where they ended.
  [[nodiscard]] char* room(std::size_t more) {
    if (size_ + more + padding > storage_bytes_) reallocate(std::max(storage_bytes_ * 2, size_ + more + padding));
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
  [[gnu::noinline]] void reallocate(std::size_t size_bytes) {
    auto larger = std::make_unique_for_overwrite<char[]>(size_bytes);  // NOLINT(*-avoid-c-arrays)
    std::copy_n(data(), size_, larger.get());
    storage_ = std::move(larger);
    storage_bytes_ = size_bytes;
  }

  std::unique_ptr<char[]> storage_;  // NOLINT(*-avoid-c-arrays)
  std::size_t storage_bytes_ = 0;
  std::size_t size_ = 0;
};

}  // namespace weir
