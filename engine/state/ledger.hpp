#pragma once

#include <atomic>
#include <cstddef>
#include <new>
#include <optional>

#include "state/counter.hpp"

namespace weir {

/// Thrown at `memory_limit`. The runtime turns it into an `Error` that names what holds the memory.
class MemoryLimitReached : public std::bad_alloc {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "state has reached memory_limit"; }
};

/// The one way from an engine's state to the allocator, so that every byte is counted. Any thread may call it.
class Ledger {
 public:
  /// Blocks are aligned to this size.
  static constexpr std::size_t block_bytes = 16384;
  /// The end of a block is left for the ledger and the allocator's header, or glibc could not lay blocks side by side.
  static constexpr std::size_t usable_block_bytes = block_bytes - cache_line;

  /// With `huge_pages`, a large state's blocks are cut from 2 MiB regions, which spares a join most of its TLB misses.
  /// The first touch of a region takes far longer than that of a block.
  explicit Ledger(std::optional<std::size_t> limit_bytes = std::nullopt, std::size_t reserve_bytes = 0,
                  bool huge_pages = false);
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger();

  /// From the reserve while that lasts.
  [[nodiscard]] void* take_block();
  /// A block of the reserve is never given back.
  [[nodiscard]] bool is_reserved(const void* block) const noexcept;
  /// Without `at_once`, the allocator decides when its pages go back to the system.
  void give_block(void* block, bool at_once) noexcept;

  [[nodiscard]] void* take_large(std::size_t size_bytes);
  void give_large(void* bytes, std::size_t size_bytes) noexcept;

  [[nodiscard]] const Gauge& bytes() const noexcept { return bytes_; }
  /// Stream rows held.
  [[nodiscard]] Gauge& rows() noexcept { return rows_; }
  [[nodiscard]] const Gauge& rows() const noexcept { return rows_; }

 private:
  struct Region;

  void charge(std::size_t size_bytes);
  [[nodiscard]] char* cut_block() noexcept;
  [[nodiscard]] Region* open_region() const noexcept;

  std::size_t limit_bytes_;
  std::size_t reserve_blocks_;
  char* reserve_ = nullptr;
  std::atomic<std::size_t> reserve_taken_{0};
  bool huge_pages_;
  /// Set while a thread uses the open region. Nobody waits for it: the others get their blocks from the allocator.
  std::atomic<bool> is_cutting_{false};
  Region* open_region_ = nullptr;
  alignas(cache_line) Gauge bytes_;
  alignas(cache_line) Gauge rows_;
};

}  // namespace weir
