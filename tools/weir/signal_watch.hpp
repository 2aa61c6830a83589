#pragma once

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <weir/engine.hpp>
#include <weir/file_handle.hpp>

namespace weir::cli {

/// The exit status of a run that this signal has stopped.
[[nodiscard]] constexpr int status_for_signal(int number) noexcept { return 128 + number; }

/// SIGINT and SIGTERM.
[[nodiscard]] sigset_t stop_signals() noexcept;
/// Blocks them for this thread and those that it starts. The file is readable while one is pending. Throws `Error`.
[[nodiscard]] FileHandle watch_stop_signals();

/// Turns Ctrl-C and SIGTERM into `Engine::stop()`, and a second one into the end of the process.
/// Make it before any other thread: they inherit its signal mask.
class SignalWatch {
 public:
  SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch();

  /// The engine to stop, or null before it is destroyed.
  void watch(Engine* engine);
  /// The first signal, or 0. Any thread may ask, and learns of a signal as soon as it has been sent.
  [[nodiscard]] int received() const noexcept;

 private:
  void serve();

  sigset_t signals_ = stop_signals();
  FileHandle pending_;
  std::atomic<int> received_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  Engine* engine_ = nullptr;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace weir::cli
