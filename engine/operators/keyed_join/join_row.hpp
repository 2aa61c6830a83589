#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <string_view>

#include "state/pool.hpp"
#include "state/work.hpp"
#include "types/cell.hpp"

namespace weir {

/// A stored row's size and flags, at any alignment. Its cells follow. Before it lie as many of `next`, `word` and
/// `back` as its join needs, in that order.
struct [[gnu::packed]] JoinRow {
  struct [[gnu::packed]] Link {
    JoinRow* row;
  };
  struct [[gnu::packed]] Word {
    std::int64_t value;
  };
  struct [[gnu::packed]] Back {
    Link* link;
  };

  // The bytes before the row.
  static constexpr std::size_t with_next = sizeof(Link);
  static constexpr std::size_t with_word = with_next + sizeof(Word);
  static constexpr std::size_t with_back = with_word + sizeof(Back);

  std::uint32_t size : 28;
  /// It has matched at some time.
  std::uint32_t is_matched : 1;
  /// It stands in the result alone: padded, or by `semi` or `anti`. In a temporal join: it came with a sign of +1.
  std::uint32_t is_shown : 1;
  /// It is in a list, to be looked at when the turn ends.
  std::uint32_t is_listed : 1;
  /// It equals the row before it in its chain.
  std::uint32_t is_copy : 1;

  [[nodiscard]] std::string_view cells() const noexcept { return {reinterpret_cast<const char*>(this + 1), size}; }
  [[nodiscard]] char* before(std::size_t bytes) noexcept { return reinterpret_cast<char*>(this) - bytes; }
  [[nodiscard]] Link& next() noexcept { return *reinterpret_cast<Link*>(before(with_next)); }
  /// Its time, or how many matches it has.
  [[nodiscard]] Word& word() noexcept { return *reinterpret_cast<Word*>(before(with_word)); }
  /// The link that leads to it.
  [[nodiscard]] Back& back() noexcept { return *reinterpret_cast<Back*>(before(with_back)); }

  /// In front of cells that are in place.
  static JoinRow* at(char* cells, std::size_t size_bytes) noexcept {
    return new (cells - sizeof(JoinRow)) JoinRow{static_cast<std::uint32_t>(size_bytes) & 0x0FFF'FFFFU, 0, 0, 0, 0};
  }
  /// What lies before it is left as it is.
  static JoinRow* write(char* to, std::size_t prefix_bytes, std::string_view cells) noexcept {
    char* const start = to + prefix_bytes + sizeof(JoinRow);
    copy_bytes(start, cells.data(), cells.size());
    return at(start, cells.size());
  }
  /// In a piece of its own, which `give` frees.
  static JoinRow* take(Account& account, std::size_t prefix_bytes, std::string_view cells) {
    return write(static_cast<char*>(account.take(piece_bytes(prefix_bytes, cells.size()))), prefix_bytes, cells);
  }
  void give(Account& account, std::size_t prefix_bytes) noexcept {
    account.give(before(prefix_bytes), piece_bytes(prefix_bytes, size));
  }

 private:
  static std::size_t piece_bytes(std::size_t prefix_bytes, std::size_t size_bytes) noexcept {
    return prefix_bytes + sizeof(JoinRow) + size_bytes + cell_padding;
  }
};

/// Rows side by side, which are freed together.
class JoinSlabs {
  struct Slab;

 public:
  /// No row may be added while it is in use.
  struct Cursor {
    Slab* slab = nullptr;
    std::size_t at = 0;
  };

  JoinSlabs(Account& account, std::size_t prefix_bytes) noexcept : account_(account), prefix_bytes_(prefix_bytes) {}
  JoinSlabs(const JoinSlabs&) = delete;
  JoinSlabs& operator=(const JoinSlabs&) = delete;
  ~JoinSlabs() { clear(); }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  JoinRow* add(std::string_view cells) {
    const std::size_t bytes = prefix_bytes_ + sizeof(JoinRow) + cells.size();
    if (last_ == nullptr || last_->used_bytes + bytes + cell_padding > last_->size_bytes) add_slab(bytes);
    char* const to = reinterpret_cast<char*>(last_) + last_->used_bytes;
    last_->used_bytes += bytes;
    ++size_;
    return JoinRow::write(to, prefix_bytes_, cells);
  }

  [[nodiscard]] Cursor begin() const noexcept { return {first_, sizeof(Slab)}; }
  /// In the order they came. Null after the last.
  [[nodiscard]] JoinRow* next(Cursor& cursor) const noexcept {
    if (cursor.slab == nullptr) return nullptr;
    auto* const row = reinterpret_cast<JoinRow*>(reinterpret_cast<char*>(cursor.slab) + cursor.at + prefix_bytes_);
    cursor.at += prefix_bytes_ + sizeof(JoinRow) + row->size;
    if (cursor.at == cursor.slab->used_bytes) cursor = {cursor.slab->next, sizeof(Slab)};
    return row;
  }

  /// Returns whether it is empty.
  bool clear(Work& budget) noexcept;
  void clear() noexcept;

 private:
  /// Both sizes include this header.
  struct Slab {
    Slab* next;
    std::size_t size_bytes;
    std::size_t used_bytes;
  };

  void add_slab(std::size_t row_bytes);

  Account& account_;
  std::size_t prefix_bytes_;
  Slab* first_ = nullptr;
  Slab* last_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace weir
