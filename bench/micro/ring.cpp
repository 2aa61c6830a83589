// Moves numbers from one thread to another, singly and in batches. Each has a core, and spins while it waits.

#include <benchmark/benchmark.h>
#include <concurrentqueue.h>

#include <algorithm>
#include <array>
#include <boost/lockfree/spsc_queue.hpp>
#include <cstdint>
#include <deque>
#include <mutex>
#include <numeric>
#include <span>
#include <thread>

#include "cores.hpp"

namespace {

using Item = std::uint64_t;

constexpr std::size_t capacity = 8192;

// Each `push` and `pop` returns how many items it moved.

class SpscRing {
 public:
  std::size_t push(std::span<const Item> items) {
    return items.size() == 1 ? ring_.push(items[0]) : ring_.push(items.data(), items.size());
  }
  std::size_t pop(std::span<Item> items) {
    return items.size() == 1 ? ring_.pop(items[0]) : ring_.pop(items.data(), items.size());
  }

 private:
  boost::lockfree::spsc_queue<Item> ring_{capacity};
};

class Moodycamel {
 public:
  std::size_t push(std::span<const Item> items) {
    if (items.size() == 1) return queue_.try_enqueue(producer_, items[0]);
    return queue_.try_enqueue_bulk(producer_, items.data(), items.size()) ? items.size() : 0;
  }
  std::size_t pop(std::span<Item> items) {
    if (items.size() == 1) return queue_.try_dequeue_from_producer(producer_, items[0]);
    return queue_.try_dequeue_bulk_from_producer(producer_, items.data(), items.size());
  }

 private:
  moodycamel::ConcurrentQueue<Item> queue_{capacity};
  moodycamel::ProducerToken producer_{queue_};
};

class MutexQueue {
 public:
  std::size_t push(std::span<const Item> items) {
    const std::scoped_lock lock(mutex_);
    if (queue_.size() + items.size() > capacity) return 0;
    queue_.insert(queue_.end(), items.begin(), items.end());
    return items.size();
  }
  std::size_t pop(std::span<Item> items) {
    const std::scoped_lock lock(mutex_);
    const auto end = queue_.begin() + static_cast<std::ptrdiff_t>(std::min(items.size(), queue_.size()));
    const auto count = static_cast<std::size_t>(std::copy(queue_.begin(), end, items.begin()) - items.begin());
    queue_.erase(queue_.begin(), end);
    return count;
  }

 private:
  std::mutex mutex_;
  std::deque<Item> queue_;
};

template <typename Queue, std::size_t Batch>
void transfer(benchmark::State& state) {
  constexpr Item items = 1U << 18U;
  const weir::bench::Cores cores;
  for ([[maybe_unused]] auto iteration : state) {
    Queue queue;
    std::thread sender([&] {
      const weir::bench::Pinned pinned(cores.sender);
      std::array<Item, Batch> batch{};
      for (Item next = 0; next < items; next += Batch) {
        std::iota(batch.begin(), batch.end(), next);
        for (std::span<const Item> left(batch); !left.empty();) left = left.subspan(queue.push(left));
      }
    });
    // Pinned only now, or the sender would start on this core and wait for its turn.
    const weir::bench::Pinned pinned(cores.receiver);
    std::array<Item, Batch> batch{};
    Item sum = 0;
    for (Item received = 0; received < items;) {
      const std::size_t count = queue.pop(batch);
      sum = std::accumulate(batch.begin(), batch.begin() + count, sum);
      received += count;
    }
    sender.join();
    if (sum != items * (items - 1) / 2) state.SkipWithError("Items were lost.");
  }
  state.SetItemsProcessed(state.iterations() * static_cast<std::int64_t>(items));
}

BENCHMARK(transfer<SpscRing, 1>)->Name("Queue, single items/Boost SPSC ring")->UseRealTime();
BENCHMARK(transfer<Moodycamel, 1>)->Name("Queue, single items/moodycamel")->UseRealTime();
BENCHMARK(transfer<MutexQueue, 1>)->Name("Queue, single items/mutex and deque")->UseRealTime();
BENCHMARK(transfer<SpscRing, 256>)->Name("Queue, batches of 256/Boost SPSC ring")->UseRealTime();
BENCHMARK(transfer<Moodycamel, 256>)->Name("Queue, batches of 256/moodycamel")->UseRealTime();
BENCHMARK(transfer<MutexQueue, 256>)->Name("Queue, batches of 256/mutex and deque")->UseRealTime();

}  // namespace
