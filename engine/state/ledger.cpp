#include "state/ledger.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

namespace weir {
namespace {

constexpr std::align_val_t block_alignment{Ledger::block_bytes};

/// Allocators keep what is freed for a while. This hands the pages to the system whichever allocator is in use.
void release_pages(void* bytes, std::size_t size_bytes) noexcept {
  const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  const std::size_t skipped = (page - (reinterpret_cast<std::uintptr_t>(bytes) % page)) % page;
  if (size_bytes < skipped + page) return;
  madvise(static_cast<char*>(bytes) + skipped, (size_bytes - skipped) / page * page, MADV_DONTNEED);
}

}  // namespace

Ledger::Ledger(std::optional<std::size_t> limit_bytes, std::size_t reserve_bytes)
    : limit_bytes_(limit_bytes.value_or(std::numeric_limits<std::size_t>::max())),
      reserve_blocks_(std::min((reserve_bytes + block_bytes - 1) / block_bytes, limit_bytes_ / block_bytes)) {
  if (reserve_blocks_ == 0) return;
  charge(reserve_blocks_ * block_bytes);
  reserve_ = static_cast<char*>(::operator new(reserve_blocks_ * block_bytes, block_alignment));
  madvise(reserve_, reserve_blocks_ * block_bytes, MADV_HUGEPAGE);
  std::memset(reserve_, 0, reserve_blocks_ * block_bytes);
}

Ledger::~Ledger() {
  if (reserve_ != nullptr) ::operator delete(reserve_, block_alignment);
}

void Ledger::charge(std::size_t size_bytes) {
  if (!bytes_.try_add(size_bytes, limit_bytes_)) throw MemoryLimitReached();
}

void* Ledger::take_block() {
  const std::size_t number = reserve_taken_.fetch_add(1, std::memory_order_relaxed);
  if (number < reserve_blocks_) return reserve_ + (number * block_bytes);
  charge(block_bytes);
  return ::operator new(usable_block_bytes, block_alignment);
}

bool Ledger::is_reserved(const void* block) const noexcept {
  return reinterpret_cast<std::uintptr_t>(block) - reinterpret_cast<std::uintptr_t>(reserve_) <
         reserve_blocks_ * block_bytes;
}

void Ledger::give_block(void* block) noexcept {
  release_pages(block, usable_block_bytes);
  ::operator delete(block, block_alignment);
  bytes_.subtract(block_bytes);
}

void* Ledger::take_large(std::size_t size_bytes) {
  charge(size_bytes);
  return ::operator new(size_bytes);
}

void Ledger::give_large(void* bytes, std::size_t size_bytes) noexcept {
  ::operator delete(bytes);
  bytes_.subtract(size_bytes);
}

}  // namespace weir
