#include "runtime/exchange/exchange.hpp"

#include <algorithm>
#include <utility>

namespace weir {

Exchange::Exchange(std::size_t workers, std::size_t parcels_each)
    : parcels_each_(std::max<std::size_t>(parcels_each, 1)), senders_(workers), receivers_(workers) {
  for (Sender& sender : senders_) {
    while (sender.parcels.size() < parcels_each_) sender.parcels.push_back(std::make_unique<SharedParcel>(workers));
    sender.bytes = std::vector<Counter>(workers);
  }
  for (Receiver& receiver : receivers_) receiver.released = std::vector<Counter>(workers);
  while (rings_.size() < workers * workers) rings_.emplace_back(parcels_each_);
}

/// The one that was used last is the likeliest to be in the cache.
Parcel* Exchange::open_next(Sender& sender) {
  const auto free = std::ranges::find_if(
      sender.parcels, [](const auto& parcel) { return parcel->readers.load(std::memory_order_acquire) == 0; });
  if (free == sender.parcels.end()) return nullptr;
  sender.open = free->get();
  std::rotate(sender.parcels.begin(), free, free + 1);
  sender.open->clear();
  return sender.open;
}

bool Exchange::has_spare(std::size_t from) const noexcept {
  return std::ranges::any_of(senders_[from].parcels, [open = senders_[from].open](const auto& parcel) {
    return parcel.get() != open && parcel->readers.load(std::memory_order_acquire) == 0;
  });
}

void Exchange::send(std::size_t from) noexcept {
  Sender& sender = senders_[from];
  SharedParcel* parcel = std::exchange(sender.open, nullptr);
  parcel->readers.store(workers(), std::memory_order_relaxed);
  sender.sent.add(1);
  for (std::size_t to = 0; to < workers(); ++to) {
    sender.bytes[to].add(parcel->records[to].size());
    ring(from, to).push(parcel);
  }
}

void Exchange::release(std::size_t from, std::size_t to) noexcept {
  SharedParcel* parcel = ring(from, to).front();
  ring(from, to).pop();
  receivers_[to].bytes.add(parcel->records[to].size());
  receivers_[to].released[from].add(1);
  parcel->readers.fetch_sub(1, std::memory_order_release);
}

double Exchange::fill(std::size_t to) const noexcept {
  std::uint64_t most = 0;
  for (std::size_t from = 0; from < workers(); ++from) {
    const std::uint64_t released = receivers_[to].released[from].get();
    most = std::max(most, std::max(senders_[from].sent.get(), released) - released);
  }
  return std::min(1.0, static_cast<double>(most) / static_cast<double>(parcels_each_));
}

std::uint64_t Exchange::bytes_on_the_way(std::size_t to) const noexcept {
  const std::uint64_t released = bytes_released(to);
  std::uint64_t sent = 0;
  for (const Sender& sender : senders_) sent += sender.bytes[to].get();
  return std::max(sent, released) - released;
}

}  // namespace weir
