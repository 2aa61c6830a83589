#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

#include "state/pool.hpp"

namespace weir {

/// Lets other threads go on reading what they have found in an account's memory, while its owner changes the
/// containers there. Pieces that are given back stay as they are until all readers from before have finished.
/// One thread at a time may call it: the one that may use the account.
class Reclaimer {
 public:
  explicit Reclaimer(Account& account) noexcept : account_(account) {}
  Reclaimer(const Reclaimer&) = delete;
  Reclaimer& operator=(const Reclaimer&) = delete;
  ~Reclaimer() {
    readers_.clear();
    free_retired();
  }

  void reserve(std::size_t pieces) {
    retired_.reserve(pieces);
    readers_.reserve(16);
  }

  /// Sets the flag, unless it is set. All that is in the account now stays readable until the reader has cleared it.
  void protect(std::atomic<bool>& is_reading) {
    if (is_reading.load(std::memory_order_relaxed)) return;
    readers_.push_back({&is_reading, retired_.size()});
    is_reading.store(true, std::memory_order_relaxed);
    account_.retire_to(&retired_);
  }

  /// Frees what no reader can see. Call it before a flag is used again.
  void collect() noexcept {
    if (readers_.empty()) return;
    std::erase_if(readers_, [](const Reader& reader) { return !reader.is_reading->load(std::memory_order_acquire); });
    free_retired();
  }

 private:
  struct Reader {
    const std::atomic<bool>* is_reading;
    /// So many pieces had been retired when it began.
    std::size_t first_seen;
  };

  void free_retired() noexcept {
    const std::size_t unseen = readers_.empty() ? retired_.size() : readers_.front().first_seen;
    account_.retire_to(nullptr);
    for (std::size_t i = 0; i < unseen; ++i) account_.give(retired_[i].bytes, retired_[i].size_bytes);
    retired_.erase(retired_.begin(), retired_.begin() + static_cast<std::ptrdiff_t>(unseen));
    for (Reader& reader : readers_) reader.first_seen -= unseen;
    if (!readers_.empty()) account_.retire_to(&retired_);
  }

  Account& account_;
  /// Both are oldest first.
  std::vector<Reader> readers_;
  std::vector<Account::Piece> retired_;
};

}  // namespace weir
