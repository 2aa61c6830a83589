#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

namespace weir {

/// Keeps one source's dedup keys outside the process. Whoever has the turn calls it, and no call waits.
class DedupStore {
 public:
  struct Question {
    /// As cells, none of them null.
    std::string_view key;
    std::int64_t time = 0;
    /// An accepted row with this key makes it a duplicate, unless its time is below this, it is the row itself, or an
    /// earlier run over the same input has accepted it.
    std::int64_t expired_before = 0;
    /// With the partition, this is the same whenever the row is read again.
    std::uint64_t line = 0;
    /// Unless it is a duplicate, it is accepted and becomes its key's last row. False for a late row, and for one that
    /// its feed knows to be a duplicate.
    bool is_on_time = true;
  };

  DedupStore() = default;
  DedupStore(const DedupStore&) = delete;
  DedupStore& operator=(const DedupStore&) = delete;
  virtual ~DedupStore() = default;

  /// Asks about some rows of one file, partition or producer, in order. It copies them. One batch is out at a time.
  virtual void ask(std::size_t partition, std::span<const Question> questions) = 0;
  /// Whether the answers or an error are there. It calls `EngineContext::wake` when they come.
  [[nodiscard]] virtual bool has_answered() const noexcept = 0;
  /// For each question, 1 if the row is a duplicate. Good until the next `ask`. Throws `Error` after an outage.
  [[nodiscard]] virtual std::span<const std::uint8_t> answers() = 0;

  /// Whether the store may forget a feed's accepted rows too soon. The feed then keeps their keys too.
  [[nodiscard]] virtual bool needs_own_keys() const noexcept { return false; }
  /// After the last turn of a run that has failed: its rows may have reached no output, so their keys need not count.
  /// It may wait.
  virtual void withdraw() {}

  /// The engine's: set from the claim of a chunk of its source until the turn that judges that chunk.
  std::atomic<bool> is_busy{false};
};

}  // namespace weir
