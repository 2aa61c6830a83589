#pragma once

#include <cerrno>
#include <csignal>
#include <ctime>

namespace weir {

/// While it lives, this thread's writes to a broken pipe or socket only fail. SIGPIPE would kill a program that embeds
/// weir, and its handlers are not ours to change. The signal goes to the thread that wrote, so it can be blocked here
/// and taken before it is delivered.
class SigpipeGuard {
 public:
  SigpipeGuard() noexcept {
    sigemptyset(&sigpipe_);
    sigaddset(&sigpipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe_, &before_);
  }
  SigpipeGuard(const SigpipeGuard&) = delete;
  SigpipeGuard& operator=(const SigpipeGuard&) = delete;
  ~SigpipeGuard() {
    const timespec no_wait{};
    while (sigtimedwait(&sigpipe_, nullptr, &no_wait) < 0 && errno == EINTR) {
    }
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t sigpipe_;
  sigset_t before_;
};

}  // namespace weir
