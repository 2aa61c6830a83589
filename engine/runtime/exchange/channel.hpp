#pragma once

#include <array>
#include <boost/lockfree/spsc_queue.hpp>
#include <cstddef>
#include <utility>

#include "operators/context.hpp"

namespace weir {

/// Carries an outbox's records to the merger over an SPSC ring, and brings the buffers back over a second one.
class Channel {
 public:
  Channel() {
    for (Bytes& buffer : buffers_) returned_.push(&(buffer = Bytes(2 * Outbox::full_bytes)));
  }

  /// The sender's side: takes the records and leaves an empty buffer, unless the merger still has all of those.
  bool try_send(Bytes& records) noexcept {
    Bytes* buffer = nullptr;
    if (!returned_.pop(buffer)) return false;
    std::swap(*buffer, records);
    records.clear();
    full_.push(buffer);
    return true;
  }

  /// The merger's side: takes the next records in exchange for a buffer that it has read.
  bool try_receive(Bytes& records) noexcept {
    Bytes* buffer = nullptr;
    if (!full_.pop(buffer)) return false;
    std::swap(*buffer, records);
    returned_.push(buffer);
    return true;
  }

 private:
  static constexpr std::size_t buffers = 4;
  using Ring = boost::lockfree::spsc_queue<Bytes*, boost::lockfree::capacity<buffers>>;

  std::array<Bytes, buffers> buffers_;
  alignas(cache_line) Ring full_;
  alignas(cache_line) Ring returned_;
};

}  // namespace weir
