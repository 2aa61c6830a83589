#pragma once

#include <sched.h>

#include <stdexcept>

namespace weir::bench {

/// The first two cores that this process may use.
struct Cores {
  int sender = -1;
  int receiver = -1;

  Cores() {
    cpu_set_t allowed{};
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int core = 0; core < CPU_SETSIZE && receiver < 0; ++core) {
      if (CPU_ISSET(core, &allowed)) (sender < 0 ? sender : receiver) = core;
    }
    if (receiver < 0) throw std::runtime_error("This benchmark needs two cores.");
  }
};

/// Keeps the calling thread on one core while it lives.
class Pinned {
 public:
  explicit Pinned(int core) noexcept {
    sched_getaffinity(0, sizeof before_, &before_);
    cpu_set_t only{};
    CPU_SET(core, &only);
    sched_setaffinity(0, sizeof only, &only);
  }
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned() { sched_setaffinity(0, sizeof before_, &before_); }

 private:
  cpu_set_t before_{};
};

}  // namespace weir::bench
