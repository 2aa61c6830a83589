#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "state/counter.hpp"

namespace weir {

/// The checksums of an input file's blocks, which workers take while a block is in their cache. That spares checkpoints
/// a second reading of the file. Any thread may call it.
class BlockChecksums {
 public:
  /// Part of the checkpoint format.
  static constexpr std::size_t block_bytes = std::size_t{128} * 1024;

  explicit BlockChecksums(std::uint64_t file_bytes) : checksums_((file_bytes / block_bytes) + 1) {}

  /// A reader will `set` the blocks as it comes to them.
  void leave_to_reader() noexcept { is_left_to_reader_.set(true); }
  [[nodiscard]] bool is_left_to_reader() const noexcept { return is_left_to_reader_.get(); }

  void set(std::uint64_t offset, std::uint64_t checksum) noexcept {
    if (offset / block_bytes >= checksums_.size()) return;
    checksums_[offset / block_bytes].set(checksum);
    for (std::uint64_t seen = end_; seen <= offset && !end_.compare_exchange_weak(seen, offset + 1);) {
    }
  }
  [[nodiscard]] std::optional<std::uint64_t> get(std::uint64_t offset) const noexcept {
    const std::uint64_t checksum = checksums_[offset / block_bytes].get();
    return checksum != 0 ? std::optional(checksum) : std::nullopt;
  }
  /// Whether the block at this offset, or a later one, has been set.
  [[nodiscard]] bool reaches(std::uint64_t offset) const noexcept { return offset < end_; }

 private:
  /// 0 for a block that has not been set.
  std::vector<Counter> checksums_;
  std::atomic<std::uint64_t> end_{0};
  Published<bool> is_left_to_reader_;
};

}  // namespace weir
