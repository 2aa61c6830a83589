#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "runtime/push/push_ring.hpp"
#include "state/counter.hpp"

namespace weir {

class Runtime;
struct Feed;

/// What stands behind a `Producer` or a `TableWriter`.
class Inlet {
 public:
  Inlet(Runtime& its_runtime, Feed& its_feed) noexcept : runtime(its_runtime), feed(its_feed) {}

  Runtime& runtime;
  Feed& feed;
  /// In sharded mode.
  std::unique_ptr<PushRing> ring;

  // The caller's side.
  alignas(cache_line) Counter rows_pushed;
  /// Rows and watermarks.
  Counter calls_made;
  /// A copy of `calls_processed`, read again only when it says that too much is pending.
  std::uint64_t calls_known_processed = 0;
  bool closed = false;
  bool has_checked_units = false;
  /// A table's inlet is used again when its writer has gone.
  std::atomic<bool> in_use{true};

  // The merger's side.
  alignas(cache_line) std::atomic<std::uint64_t> calls_processed{0};
  std::atomic<std::uint64_t> rows_acknowledged{0};
};

/// News for a caller that is true once a turn's results have been delivered. With no inlet, `calls` is a flush's
/// number.
struct Receipt {
  Inlet* inlet = nullptr;
  std::uint64_t calls = 0;
  std::uint64_t acknowledged = 0;
};

}  // namespace weir
