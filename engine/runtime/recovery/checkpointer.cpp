#include "runtime/recovery/checkpointer.hpp"

#include <pthread.h>

#include <chrono>
#include <vector>

#include "runtime/scheduler/stages.hpp"

namespace weir {

Checkpointer::Checkpointer(Stages& stages, CheckpointStore& store, bool is_resumed) : stages_(stages), store_(store) {
  stages.requests.checkpoint = !is_resumed;
  thread_ = std::thread([this, is_resumed] {
    try {
      pthread_setname_np(pthread_self(), "weir-checkpoint");
      run(is_resumed);
    } catch (...) {
      stages_.requests.fail(std::current_exception());
      stages_.context.wake();
    }
  });
}

void Checkpointer::run(bool is_resumed) {
  const Duration every = std::min<Duration>(stages_.plan.spec.checkpoint.every, std::chrono::days(3650));
  std::unique_lock lock(mutex_);
  auto taken_at = std::chrono::steady_clock::now();
  for (bool is_asked = !is_resumed;; is_asked = false) {
    if (!is_asked) {
      if (changed_.wait_until(lock, taken_at + every, [this] { return is_stopping_; })) return;
      stages_.requests.checkpoint = true;
      stages_.context.wake();
    }
    changed_.wait(lock, [this] { return is_ready_ || is_stopping_; });
    if (!std::exchange(is_ready_, false)) return;
    taken_at = std::chrono::steady_clock::now();
    lock.unlock();
    stages_.merger->sync();
    store(false);
    lock.lock();
  }
}

void Checkpointer::take(bool is_last) {
  has_last_ = is_last;
  if (is_last) return;
  const std::scoped_lock lock(mutex_);
  is_ready_ = true;
  changed_.notify_one();
}

void Checkpointer::stop() noexcept {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    changed_.notify_one();
  }
  thread_.join();
}

void Checkpointer::store_last() {
  if (has_last_) store(true);
}

/// `Stages` reads the parts back in this order.
void Checkpointer::store(bool is_last) {
  const Intake::Snapshot& intake = stages_.intake.saved(is_last);
  std::vector<std::string_view> parts{intake.state.view(), stages_.merger->saved(is_last)};
  for (const Shard& shard : stages_.shards) parts.push_back(shard.saved(is_last));
  store_.store(parts);
  if (stages_.membership) stages_.membership->commit(intake.commits, false);

  std::size_t bytes = 0;
  for (const std::string_view part : parts) bytes += part.size();
  bytes_.set(bytes);
  stored_at_.set(steady_now());
  count_.add(1);
}

CheckpointStats Checkpointer::stats() const noexcept {
  const Duration stored_at = stored_at_.get();
  return {count_.get(), stored_at == Duration() ? std::nullopt : std::optional(steady_now() - stored_at), bytes_.get()};
}

}  // namespace weir
