#include "signal_watch.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>

#include "files.hpp"

namespace weir::cli {

using namespace std::chrono_literals;

sigset_t stop_signals() noexcept {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

FileHandle watch_stop_signals() {
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  FileHandle pending(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!pending) fail_io("cannot watch for signals");
  return pending;
}

// The signals stay blocked afterwards, so that a late one cannot cut the summary or the report short.
SignalWatch::SignalWatch() : pending_(watch_stop_signals()) {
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

int SignalWatch::received() const noexcept {
  sigset_t pending;
  sigpending(&pending);
  if (const int first = received_; first != 0) return first;
  if (sigismember(&pending, SIGINT) == 1) return SIGINT;
  return sigismember(&pending, SIGTERM) == 1 ? SIGTERM : 0;
}

void SignalWatch::watch(Engine* engine) {
  const std::scoped_lock lock(mutex_);
  engine_ = engine;
  changed_.notify_all();
}

void SignalWatch::serve() {
  // The signal is noted before it is taken, so that `received` finds it in one place or the other.
  for (pollfd request{pending_.get(), POLLIN, 0}; received_ == 0; received_ = received()) poll(&request, 1, -1);
  int number = 0;
  sigwait(&signals_, &number);
  std::unique_lock lock(mutex_);
  if (is_ending_) return;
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
