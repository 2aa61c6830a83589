#include "signal_watch.hpp"

#include <chrono>
#include <cstdlib>

namespace weir::cli {

using namespace std::chrono_literals;

SignalWatch::SignalWatch() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  // They stay blocked afterwards, so that a late one cannot cut the summary or the report short.
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  thread_ = std::thread([this] { serve(); });
}

SignalWatch::~SignalWatch() {
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
    pthread_kill(thread_.native_handle(), SIGINT);
  }
  changed_.notify_all();
  thread_.join();
}

void SignalWatch::watch(Engine& engine) {
  const std::scoped_lock lock(mutex_);
  engine_ = &engine;
  changed_.notify_all();
}

// A thread, and not a flag that is polled: Ctrl-C also ends the writer of an input pipe, and the engine must hear of
// the stop before it takes that for the end of the input and closes every window.
void SignalWatch::serve() {
  int number = 0;
  sigwait(&signals_, &number);
  std::unique_lock lock(mutex_);
  if (is_ending_) return;
  received_ = number;
  // With no engine yet, the program may be stuck on a pipe that nobody opens.
  if (!changed_.wait_for(lock, 1s, [this] { return engine_ != nullptr || is_ending_; })) {
    std::_Exit(status_for_signal(number));
  }
  if (is_ending_) return;
  engine_->stop();

  lock.unlock();
  sigwait(&signals_, &number);
  lock.lock();
  // `timeout` and some supervisors send one request twice, which should not cost the summary.
  if (!changed_.wait_for(lock, 250ms, [this] { return is_ending_; })) std::_Exit(status_for_signal(number));
}

}  // namespace weir::cli
