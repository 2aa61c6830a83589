#pragma once

#include <algorithm>
#include <boost/lockfree/spsc_queue.hpp>
#include <cstddef>
#include <utility>
#include <vector>

#include "state/counter.hpp"

namespace weir {

/// Carries batches from one worker to another over an SPSC ring, and brings them back empty over a second one.
/// A sender that has no empty batch has to wait, which is the backpressure; sending itself never fails.
template <typename Batch>
class Channel {
 public:
  /// Each batch is made from `argument`. Copies of one batch would lose the room that it has reserved.
  Channel(std::size_t batches, std::size_t argument) : full_(batches), returned_(batches) {
    batches_.reserve(batches);
    while (batches_.size() < batches) spare_.push_back(&batches_.emplace_back(argument));
  }

  // The sender's side.
  /// The batch that `send` will send, or null.
  [[nodiscard]] Batch* try_open() noexcept {
    // The last one back is the likeliest to be in the cache, but one that is open stays open.
    if (open_ != nullptr) return open_;
    for (Batch* batch = nullptr; returned_.pop(batch);) spare_.push_back(batch);
    if (spare_.empty()) return nullptr;
    open_ = spare_.back();
    spare_.pop_back();
    return open_;
  }
  void send(std::size_t bytes) noexcept {
    sent_.add(bytes);
    full_.push(std::exchange(open_, nullptr));
  }

  // The receiver's side.
  /// The oldest batch, or null.
  [[nodiscard]] Batch* try_peek() noexcept { return full_.read_available() > 0 ? full_.front() : nullptr; }
  /// Hands that batch back.
  void release(std::size_t bytes) noexcept {
    released_.add(bytes);
    Batch* batch = nullptr;
    full_.pop(batch);
    returned_.push(batch);
  }

  // Any thread.
  [[nodiscard]] double fill() const noexcept {
    return static_cast<double>(std::min(ahead(sent_.batches, released_.batches), batches_.size())) /
           static_cast<double>(batches_.size());
  }
  [[nodiscard]] std::uint64_t bytes_on_the_way() const noexcept { return ahead(sent_.bytes, released_.bytes); }
  [[nodiscard]] std::uint64_t bytes_released() const noexcept { return released_.bytes.get(); }

 private:
  struct alignas(cache_line) Traffic {
    Counter batches;
    Counter bytes;

    void add(std::size_t more_bytes) noexcept {
      batches.add(1);
      bytes.add(more_bytes);
    }
  };

  [[nodiscard]] static std::size_t ahead(const Counter& first, const Counter& second) noexcept {
    const std::uint64_t behind = second.get();
    return std::max(first.get(), behind) - behind;
  }

  Traffic sent_;
  Traffic released_;
  std::vector<Batch> batches_;
  std::vector<Batch*> spare_;
  Batch* open_ = nullptr;
  alignas(cache_line) boost::lockfree::spsc_queue<Batch*> full_;
  alignas(cache_line) boost::lockfree::spsc_queue<Batch*> returned_;
};

}  // namespace weir
