#pragma once

#include <atomic>
#include <boost/lockfree/spsc_queue.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "operators/messages.hpp"
#include "state/counter.hpp"

namespace weir {

/// The one place where rows change workers: an SPSC ring of parcels from each worker to each.
///
/// A sender owns a few parcels, so memory grows with the number of workers and not with its square. They are also its
/// credits: it sends nothing more while all are out. Sending itself never fails or waits.
class Exchange {
 public:
  Exchange(std::size_t workers, std::size_t parcels_each);

  [[nodiscard]] std::size_t workers() const noexcept { return senders_.size(); }

  // A sender's side.
  /// The parcel that `send` will send, or null.
  [[nodiscard]] Parcel* try_open(std::size_t from) {
    return senders_[from].open != nullptr ? senders_[from].open : open_next(senders_[from]);
  }
  /// Whether another could be opened once the open one is sent. Only the sender can make that untrue again.
  [[nodiscard]] bool has_spare(std::size_t from) const noexcept;
  /// To every worker.
  void send(std::size_t from) noexcept;

  // A receiver's side.
  /// The oldest parcel from that worker, or null.
  [[nodiscard]] const Parcel* try_peek(std::size_t from, std::size_t to) noexcept {
    Ring& its = ring(from, to);
    return its.read_available() > 0 ? its.front() : nullptr;
  }
  /// It has finished with that parcel.
  void release(std::size_t from, std::size_t to) noexcept;

  // Any thread.
  /// Of the fullest ring to that worker, from 0 to 1.
  [[nodiscard]] double fill(std::size_t to) const noexcept;
  [[nodiscard]] std::uint64_t bytes_on_the_way(std::size_t to) const noexcept;
  [[nodiscard]] std::uint64_t bytes_released(std::size_t to) const noexcept { return receivers_[to].bytes.get(); }

 private:
  struct SharedParcel : Parcel {
    using Parcel::Parcel;
    /// The workers that have not released it.
    alignas(cache_line) std::atomic<std::size_t> readers{0};
  };
  using Ring = boost::lockfree::spsc_queue<SharedParcel*>;

  struct alignas(cache_line) Sender {
    /// The one that was sent last comes first.
    std::vector<std::unique_ptr<SharedParcel>> parcels;
    SharedParcel* open = nullptr;
    Counter sent;
    /// By receiver.
    std::vector<Counter> bytes;
  };

  struct alignas(cache_line) Receiver {
    Counter bytes;
    /// By sender.
    std::vector<Counter> released;
  };

  [[nodiscard]] Ring& ring(std::size_t from, std::size_t to) noexcept { return rings_[(to * workers()) + from]; }
  static Parcel* open_next(Sender& sender);

  std::size_t parcels_each_;
  std::vector<Sender> senders_;
  std::vector<Receiver> receivers_;
  std::deque<Ring> rings_;
};

}  // namespace weir
