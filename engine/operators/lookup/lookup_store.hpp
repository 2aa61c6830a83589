#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

namespace weir {

/// Answers for the keys of one lookup table. One thread at a time calls it, and no call but `prewarm` waits.
/// Keys are the cells of `TablePlan::key`, and rows those of `TablePlan::cells`.
class LookupStore {
 public:
  /// Takes a key and its row, or no row for a miss. Both are good for this call only, and have their cells' padding.
  using OnAnswer = std::function<void(std::string_view key, std::optional<std::string_view> row)>;

  /// How many requests may have been asked whose answers have not been taken.
  static constexpr std::size_t most_requests = 16;

  LookupStore() = default;
  LookupStore(const LookupStore&) = delete;
  LookupStore& operator=(const LookupStore&) = delete;
  virtual ~LookupStore() = default;

  /// Before the first `ask`: gives up to `most` of the table's rows. Throws `Error`.
  virtual void prewarm(std::size_t most, const OnAnswer& on_answer) = 0;
  /// Makes one request of these keys, which differ and hold no null. It copies them.
  virtual void ask(std::span<const std::string_view> keys) = 0;
  /// Answers the keys of the oldest request in their order, or returns false if that cannot be done yet. It calls
  /// `EngineContext::wake` when they come. Throws `Error` once the store has been given up on.
  virtual bool take(const OnAnswer& on_answer) = 0;

  /// Any thread: the attempts that have failed or timed out.
  [[nodiscard]] virtual std::uint64_t failures() const noexcept = 0;
};

}  // namespace weir
