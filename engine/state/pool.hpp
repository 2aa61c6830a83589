#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <vector>

#include "state/counter.hpp"
#include "state/ledger.hpp"
#include "state/work.hpp"

namespace weir {

/// Cuts the ledger's blocks into pieces of a few sizes, and keeps empty blocks for reuse, so that a steady state never
/// calls the allocator. One thread at a time may use it.
class Pool {
 public:
  /// The largest piece. It is aligned to a cache line, the others to 16 bytes. Larger requests go to the ledger.
  static constexpr std::size_t whole_block = Ledger::usable_block_bytes - cache_line;
  static constexpr std::array<std::uint16_t, 18> piece_sizes{16,  32,  48,  64,   80,   96,   128,  160,  192,
                                                             256, 384, 576, 1008, 2032, 3248, 4064, 8128, whole_block};

  explicit Pool(Ledger& ledger) noexcept : ledger_(ledger) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  /// Every piece has been freed by now.
  ~Pool();

  [[nodiscard]] void* allocate(std::size_t size_bytes);
  void free(void* piece, std::size_t size_bytes) noexcept;
  /// What a request of this size really takes.
  [[nodiscard]] static std::size_t piece_bytes(std::size_t size_bytes) noexcept;

  /// Tells the pool that the stream has reached `era`, a span in which state goes through a whole cycle. Blocks that
  /// the last era did not need become surplus.
  void reach_era(std::int64_t era) noexcept;
  [[nodiscard]] bool has_surplus() const noexcept { return spare_ != nullptr && blocks_ > blocks_to_keep_; }
  void release_surplus(Work& budget) noexcept;

  [[nodiscard]] Ledger& ledger() const noexcept { return ledger_; }

 private:
  struct Block;

  Block* open_block(std::size_t size_class);
  void link(Block* block, std::size_t size_class) noexcept;
  void unlink(Block* block, std::size_t size_class) noexcept;
  void release_spare(bool at_once) noexcept;

  Ledger& ledger_;
  /// By size class: the blocks that have a free piece.
  std::array<Block*, piece_sizes.size()> open_{};
  Block* spare_ = nullptr;
  Block* spare_of_reserve_ = nullptr;
  std::size_t blocks_ = 0;
  std::size_t blocks_in_use_ = 0;
  std::size_t most_in_use_ = 0;
  std::size_t blocks_to_keep_ = ~std::size_t{0};
  std::int64_t era_ = 0;
};

/// One use of a pool, such as one stream's slabs, counted apart. Any thread may read `bytes()`.
class Account final : public std::pmr::memory_resource {
 public:
  struct Piece {
    void* bytes;
    std::size_t size_bytes;
  };

  explicit Account(Pool& pool) noexcept : pool_(pool) {}

  [[nodiscard]] void* take(std::size_t size_bytes) {
    void* piece = pool_.allocate(size_bytes);
    bytes_.add(Pool::piece_bytes(size_bytes));
    return piece;
  }
  void give(void* piece, std::size_t size_bytes) noexcept {
    if (retired_ != nullptr) [[unlikely]] {
      return retired_->push_back({piece, size_bytes});
    }
    pool_.free(piece, size_bytes);
    bytes_.subtract(Pool::piece_bytes(size_bytes));
  }
  /// While there is a list, `give` only adds to it: see `Reclaimer`.
  void retire_to(std::vector<Piece>* retired) noexcept { retired_ = retired; }

  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_.get(); }
  [[nodiscard]] Ledger& ledger() const noexcept { return pool_.ledger(); }

 private:
  void* do_allocate(std::size_t size_bytes, std::size_t /*alignment*/) override { return take(size_bytes); }
  void do_deallocate(void* piece, std::size_t size_bytes, std::size_t /*alignment*/) override {
    give(piece, size_bytes);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  Pool& pool_;
  Counter bytes_;
  std::vector<Piece>* retired_ = nullptr;
};

}  // namespace weir
