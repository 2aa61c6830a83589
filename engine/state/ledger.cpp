#include "state/ledger.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "types/numbers.hpp"

namespace weir {
namespace {

constexpr std::align_val_t block_alignment{Ledger::block_bytes};
constexpr std::size_t region_bytes = std::size_t{2} << 20U;
constexpr std::align_val_t region_alignment{region_bytes};
constexpr std::size_t blocks_in_region = region_bytes / Ledger::block_bytes;

/// Allocators keep what is freed for a while. This hands the pages to the system whichever allocator is in use.
void release_pages(void* bytes, std::size_t size_bytes) noexcept {
  const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  const std::size_t skipped = (page - (reinterpret_cast<std::uintptr_t>(bytes) % page)) % page;
  if (size_bytes < skipped + page) return;
  madvise(static_cast<char*>(bytes) + skipped, (size_bytes - skipped) / page * page, MADV_DONTNEED);
}

}  // namespace

/// Each of its blocks is handed out once, and names it in its last bytes. It is freed with the last to come back.
struct Ledger::Region {
  char* bytes = static_cast<char*>(::operator new(region_bytes, region_alignment));
  std::size_t blocks_cut = 0;
  std::atomic<std::size_t> blocks_not_back{blocks_in_region};

  void take_back(std::size_t blocks) noexcept {
    if (blocks_not_back.fetch_sub(blocks) != blocks) return;
    ::operator delete(bytes, region_alignment);
    delete this;
  }
};

Ledger::Ledger(std::optional<std::size_t> limit_bytes, std::size_t reserve_bytes, bool huge_pages)
    : limit_bytes_(limit_bytes.value_or(std::numeric_limits<std::size_t>::max())),
      reserve_blocks_(std::min((reserve_bytes + block_bytes - 1) / block_bytes, limit_bytes_ / block_bytes)),
      huge_pages_(huge_pages) {
  if (reserve_blocks_ == 0) return;
  charge(reserve_blocks_ * block_bytes);
  reserve_ = static_cast<char*>(::operator new(reserve_blocks_ * block_bytes, block_alignment));
  madvise(reserve_, reserve_blocks_ * block_bytes, MADV_HUGEPAGE);
  std::memset(reserve_, 0, reserve_blocks_ * block_bytes);
}

Ledger::~Ledger() {
  if (open_region_ != nullptr) open_region_->take_back(blocks_in_region - open_region_->blocks_cut);
  if (reserve_ != nullptr) ::operator delete(reserve_, block_alignment);
}

void Ledger::charge(std::size_t size_bytes) {
  if (!bytes_.try_add(size_bytes, limit_bytes_)) throw MemoryLimitReached();
}

void* Ledger::take_block() {
  const std::size_t number = reserve_taken_.fetch_add(1, std::memory_order_relaxed);
  if (number < reserve_blocks_) return reserve_ + (number * block_bytes);
  charge(block_bytes);
  if (char* block = cut_block()) return block;
  auto* block = static_cast<char*>(::operator new(usable_block_bytes + sizeof(void*), block_alignment));
  store<void*>(block + usable_block_bytes, nullptr);
  return block;
}

/// Null where the uncut rest of a region would be a large share of the state, or would not fit under the limit.
Ledger::Region* Ledger::open_region() const noexcept {
  const std::size_t held = bytes_.now();
  if (held < 2 * region_bytes || limit_bytes_ - held < region_bytes) return nullptr;
  try {
    auto* region = new Region;
    madvise(region->bytes, region_bytes, MADV_HUGEPAGE);
    return region;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

/// Null if there is no region, or another thread is cutting from it.
char* Ledger::cut_block() noexcept {
  if (!huge_pages_ || is_cutting_.exchange(true, std::memory_order_acquire)) return nullptr;
  Region* region = open_region_ != nullptr ? open_region_ : open_region();
  char* block = region != nullptr ? region->bytes + (region->blocks_cut++ * block_bytes) : nullptr;
  open_region_ = region != nullptr && region->blocks_cut < blocks_in_region ? region : nullptr;
  is_cutting_.store(false, std::memory_order_release);
  // After the flag is cleared, because the first touch of a region is slow.
  if (block != nullptr) store<void*>(block + usable_block_bytes, region);
  return block;
}

bool Ledger::is_reserved(const void* block) const noexcept {
  return reinterpret_cast<std::uintptr_t>(block) - reinterpret_cast<std::uintptr_t>(reserve_) <
         reserve_blocks_ * block_bytes;
}

void Ledger::give_block(void* block, bool at_once) noexcept {
  auto* region = static_cast<Region*>(load<void*>(static_cast<char*>(block) + usable_block_bytes));
  // The kernel would fill the hole again to make a huge page of it.
  if (at_once && region != nullptr) madvise(region->bytes, region_bytes, MADV_NOHUGEPAGE);
  if (at_once) release_pages(block, region != nullptr ? block_bytes : usable_block_bytes);
  region != nullptr ? region->take_back(1) : ::operator delete(block, block_alignment);
  bytes_.subtract(block_bytes);
}

void* Ledger::take_large(std::size_t size_bytes) {
  charge(size_bytes);
  return ::operator new(size_bytes);
}

void Ledger::give_large(void* bytes, std::size_t size_bytes) noexcept {
  // Or the allocator would keep it for this thread, while another shard's state takes its place in the count.
  release_pages(bytes, size_bytes);
  ::operator delete(bytes);
  bytes_.subtract(size_bytes);
}

}  // namespace weir
