#pragma once

#include <atomic>
#include <boost/lockfree/spsc_queue.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weir::kafka {

/// Messages of one partition, in order: what a worker claims as a chunk.
struct MessageChunk {
  static constexpr std::int64_t no_timestamp = -1;

  struct Message {
    /// From `first_offset`.
    std::uint32_t offset = 0;
    /// In `bytes`, where its payload follows its key.
    std::uint32_t start = 0;
    std::uint32_t key_bytes = 0;
    std::uint32_t payload_bytes = 0;
    std::int64_t timestamp_ms = no_timestamp;
  };

  /// Counts the times that the partition was started.
  std::uint64_t start_number = 0;
  std::int64_t first_offset = 0;
  /// Where reading goes on after it.
  std::int64_t next_offset = 0;
  /// The messages are tombstones.
  bool erases = false;
  /// It holds nothing, and no other follows.
  bool ends = false;
  std::string bytes{};
  std::vector<Message> messages{};

  [[nodiscard]] std::string_view key_of(const Message& message) const noexcept {
    return {bytes.data() + message.start, message.key_bytes};
  }
  [[nodiscard]] std::string_view payload_of(const Message& message) const noexcept {
    return {bytes.data() + message.start + message.key_bytes, message.payload_bytes};
  }
  [[nodiscard]] std::size_t size_bytes() const noexcept {
    return sizeof(MessageChunk) + bytes.size() + (messages.size() * sizeof(Message));
  }
};

/// Packs a partition's messages on the fetching thread, and hands them to whoever holds the claim without a lock.
class ChunkQueue {
 public:
  explicit ChunkQueue(std::size_t chunk_bytes) : chunk_bytes_(chunk_bytes) {}

  // For the fetching thread.
  /// Drops what has not been published.
  void restart(std::uint64_t start_number);
  /// A tombstone has no payload.
  void add(std::int64_t offset, std::string_view key, std::optional<std::string_view> payload,
           std::int64_t timestamp_ms);
  /// No message lies between the last one and this offset.
  void skip_to(std::int64_t offset);
  /// Ends a chunk at this offset, which no message has reached.
  void cut_at(std::int64_t offset);
  void end_at(std::int64_t offset);
  /// Returns whether it had room for anything.
  bool publish();
  [[nodiscard]] bool has_unpublished() const noexcept { return !packed_.empty(); }
  [[nodiscard]] std::size_t held_bytes() const noexcept;

  /// For whoever holds the claim. Null if there is none.
  [[nodiscard]] std::shared_ptr<const MessageChunk> take();
  /// Any thread: of what has been published and not taken.
  [[nodiscard]] std::size_t ready_bytes() const noexcept { return ready_bytes_; }

 private:
  MessageChunk& open(std::int64_t offset);

  std::size_t chunk_bytes_;
  std::uint64_t start_number_ = 0;
  /// Of the last chunk.
  std::int64_t next_offset_ = 0;
  std::deque<std::shared_ptr<MessageChunk>> packed_;
  /// The last of `packed_` may take more.
  bool is_open_ = false;
  boost::lockfree::spsc_queue<std::shared_ptr<const MessageChunk>> ready_{512};
  std::atomic<std::size_t> ready_bytes_{0};
};

}  // namespace weir::kafka
