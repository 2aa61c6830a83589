#pragma once

#include <atomic>
#include <thread>
#include <weir/stats.hpp>

#include "runtime/recovery/checkpoint_store.hpp"
#include "runtime/scheduler/parker.hpp"
#include "state/counter.hpp"

namespace weir {

struct Stages;

/// Asks for a checkpoint now and then, and stores it on a thread of its own while the workers go on.
/// Each stage saves its part to memory at a barrier turn. The next is asked for only when the last has been stored.
class Checkpointer {
 public:
  /// One is asked for at once, unless the stages were resumed from one.
  Checkpointer(Stages& stages, CheckpointStore& store, bool is_resumed);
  Checkpointer(const Checkpointer&) = delete;
  Checkpointer& operator=(const Checkpointer&) = delete;
  ~Checkpointer() { stop(); }

  // On the merger's thread.
  /// Every stage has saved its part.
  void take(bool is_last);
  /// Before the sinks are closed: waits for the checkpoint that is being stored.
  void stop() noexcept;
  /// After that: stores the last turn's, if it took one.
  void store_last();

  /// Any thread.
  [[nodiscard]] CheckpointStats stats() const noexcept;

 private:
  void run(bool is_resumed);
  /// Until a checkpoint is ready, `stop` is called or the time has come.
  void sleep_until(Duration steady_time);
  void signal(std::atomic<bool>& flag) noexcept;
  void store(bool is_last);

  Stages& stages_;
  CheckpointStore& store_;
  bool has_last_ = false;
  Counter count_;
  Counter bytes_;
  Published<Duration> stored_at_;

  std::atomic<bool> is_ready_{false};
  std::atomic<bool> is_stopping_{false};
  Parker parker_;
  std::thread thread_;
};

}  // namespace weir
