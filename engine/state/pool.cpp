#include "state/pool.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "types/numbers.hpp"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

namespace weir {
namespace {

constexpr std::size_t granule = 16;

constexpr auto size_classes = [] {
  std::array<std::uint8_t, (Pool::whole_block / granule) + 1> classes{};
  std::uint8_t size_class = 0;
  for (std::size_t granules = 0; granules < classes.size(); ++granules) {
    if (granules * granule > Pool::piece_sizes[size_class]) ++size_class;
    classes[granules] = size_class;
  }
  return classes;
}();

std::size_t class_of(std::size_t size_bytes) noexcept { return size_classes[(size_bytes + granule - 1) / granule]; }

}  // namespace

struct alignas(cache_line) Pool::Block {
  Block* next = nullptr;
  Block* previous = nullptr;
  /// Freed pieces, each holding the address of the next.
  char* freed = nullptr;
  std::uint32_t cut_bytes = 0;
  std::uint32_t pieces_out = 0;

  [[nodiscard]] char* pieces() noexcept { return reinterpret_cast<char*>(this + 1); }
  [[nodiscard]] bool is_full(std::size_t piece_size) const noexcept {
    return freed == nullptr && cut_bytes + piece_size > whole_block;
  }
};

Pool::~Pool() {
  assert(blocks_in_use_ == 0);
  while (spare_ != nullptr) release_spare(false);
  for (Block* block = spare_of_reserve_; block != nullptr; block = block->next) {
    ASAN_UNPOISON_MEMORY_REGION(block->pieces(), whole_block);
  }
}

std::size_t Pool::piece_bytes(std::size_t size_bytes) noexcept {
  return size_bytes > whole_block ? size_bytes : piece_sizes[class_of(size_bytes)];
}

void* Pool::allocate(std::size_t size_bytes) {
  if (size_bytes > whole_block) [[unlikely]] {
    return ledger_.take_large(size_bytes);
  }
  const std::size_t size_class = class_of(size_bytes);
  Block* block = open_[size_class] != nullptr ? open_[size_class] : open_block(size_class);
  char* piece = block->freed != nullptr ? block->freed : block->pieces() + block->cut_bytes;
  ASAN_UNPOISON_MEMORY_REGION(piece, std::max(size_bytes, sizeof piece));
  if (block->freed != nullptr) {
    block->freed = load<char*>(piece);
  } else {
    block->cut_bytes += piece_sizes[size_class];
  }
  ++block->pieces_out;
  if (block->is_full(piece_sizes[size_class])) unlink(block, size_class);
  return piece;
}

void Pool::free(void* piece, std::size_t size_bytes) noexcept {
  if (size_bytes > whole_block) [[unlikely]] {
    ledger_.give_large(piece, size_bytes);
    return;
  }
  const std::size_t size_class = class_of(size_bytes);
  char* bytes = static_cast<char*>(piece);
  auto* block = reinterpret_cast<Block*>(bytes - (reinterpret_cast<std::uintptr_t>(bytes) % Ledger::block_bytes));
  if (block->is_full(piece_sizes[size_class])) link(block, size_class);
  store(bytes, std::exchange(block->freed, bytes));
  ASAN_POISON_MEMORY_REGION(piece, piece_sizes[size_class]);
  if (--block->pieces_out > 0) return;

  unlink(block, size_class);
  block->next = std::exchange(ledger_.is_reserved(block) ? spare_of_reserve_ : spare_, block);
  --blocks_in_use_;
}

Pool::Block* Pool::open_block(std::size_t size_class) {
  Block*& spare = spare_of_reserve_ != nullptr ? spare_of_reserve_ : spare_;
  void* memory = spare;
  if (spare != nullptr) {
    spare = spare->next;
  } else {
    memory = ledger_.take_block();
    ++blocks_;
    blocks_to_keep_ = std::max(blocks_to_keep_, blocks_);
  }
  auto* block = new (memory) Block;
  ASAN_POISON_MEMORY_REGION(block->pieces(), whole_block);
  link(block, size_class);
  most_in_use_ = std::max(most_in_use_, ++blocks_in_use_);
  return block;
}

void Pool::link(Block* block, std::size_t size_class) noexcept {
  block->previous = nullptr;
  block->next = std::exchange(open_[size_class], block);
  if (block->next != nullptr) block->next->previous = block;
}

void Pool::unlink(Block* block, std::size_t size_class) noexcept {
  (block->previous != nullptr ? block->previous->next : open_[size_class]) = block->next;
  if (block->next != nullptr) block->next->previous = block->previous;
}

void Pool::reach_era(std::int64_t era) noexcept {
  if (era == era_) return;
  const std::size_t needed = era - 1 == era_ ? most_in_use_ : blocks_in_use_;
  // The margin keeps ordinary ups and downs away from the allocator.
  blocks_to_keep_ = needed + (needed / 2) + piece_sizes.size();
  most_in_use_ = blocks_in_use_;
  era_ = era;
}

void Pool::release_surplus(Work& budget) noexcept {
  constexpr Work system_call = 128;
  for (; budget > 0 && has_surplus(); budget -= system_call) release_spare(true);
}

void Pool::release_spare(bool at_once) noexcept {
  Block* block = std::exchange(spare_, spare_->next);
  ASAN_UNPOISON_MEMORY_REGION(block->pieces(), whole_block);
  ledger_.give_block(block, at_once);
  --blocks_;
}

}  // namespace weir
