#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "operators/messages.hpp"
#include "operators/window/timeline.hpp"
#include "plan/physical/physical_plan.hpp"
#include "state/key.hpp"
#include "types/cell.hpp"
#include "types/numbers.hpp"

// How an output's aggregates are computed in parts.
//
// Shards fold rows into partial aggregates, each for one group and one range of windows, and the group's shard folds
// those into windows. A row therefore costs the same however many windows hold it. There are two kinds of partial:
//   totals  key: group                    payload: a `Total` for the rows and for each aggregate
//   values  key: aggregate, value, group  payload: a `Total` whose count says how often
// In a map, the key follows two cells for the windows: the span and the last one. The span is the last window less the
// first, which keeps most keys short enough for the quick hash.
//
// A `Total` holds any sum of 64-bit numbers, but not of wide decimals. So a shard moves the upper word of such a sum
// into `values`, as four digits of 16 bits: the value is a digit's place, and the count is the digit. Those add up
// without carries, and only a window's result has to fit.

namespace weir {

inline constexpr unsigned upper_digit_bits = 16;
inline constexpr unsigned upper_digits = 4;

struct Total {
  /// Of the values that are not null.
  std::int64_t count;
  /// An exact sum or an extreme's rank in both words. Otherwise the low word alone: a float's bits or a box.
  std::uint64_t low;
  std::uint64_t high;

  [[nodiscard]] Int128 exact() const noexcept { return (Int128{static_cast<std::int64_t>(high)} << 64U) | low; }
  void add_exact(Int128 amount) noexcept {
    char* const words = reinterpret_cast<char*>(this) + offsetof(Total, low);
    store(words, load<Uint128>(words) + static_cast<Uint128>(amount));
  }
  [[nodiscard]] double real() const noexcept { return std::bit_cast<double>(low); }
  void add_real(double amount) noexcept { low = std::bit_cast<std::uint64_t>(real() + amount); }
  /// The lowest rank wins. Call it before the count goes up.
  void add_rank(Int128 rank) noexcept {
    const Int128 best = count == 0 || rank < exact() ? rank : exact();
    low = static_cast<std::uint64_t>(best);
    high = static_cast<std::uint64_t>(best >> 64U);
  }
};

/// Orders the bits of any value but a string: the lower the rank, the nearer to the wanted extreme.
class Ranker {
 public:
  Ranker(Type type, bool wants_highest) noexcept
      : float_mask_(type == Type::floating ? ~sign_bit : 0), flip_(wants_highest ? ~sign_bit : sign_bit) {}

  [[nodiscard]] std::uint64_t rank(std::int64_t bits) const noexcept { return untangle(bits) ^ flip_; }
  [[nodiscard]] std::int64_t bits(std::uint64_t rank) const noexcept {
    return static_cast<std::int64_t>(untangle(static_cast<std::int64_t>(rank ^ flip_)));
  }

  /// The same for wide decimals too, whose ranks lie below and above those of words.
  [[nodiscard]] Int128 wide_rank(Int128 units) const noexcept {
    if (fits_64_bits(units)) return rank(static_cast<std::int64_t>(units));
    return flip_ == sign_bit ? units - lowest_int : highest_int - units;
  }
  [[nodiscard]] Int128 units(Int128 rank) const noexcept {
    if (rank >> 64U == 0) return bits(static_cast<std::uint64_t>(rank));
    return flip_ == sign_bit ? rank + lowest_int : highest_int - rank;
  }

 private:
  static constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63U;

  /// A negative float's bits grow as it falls.
  [[nodiscard]] std::uint64_t untangle(std::int64_t bits) const noexcept {
    return static_cast<std::uint64_t>(bits) ^ (static_cast<std::uint64_t>(bits >> 63) & float_mask_);
  }

  std::uint64_t float_mask_;
  std::uint64_t flip_;
};

struct Fold {
  enum class Kind : std::uint8_t { count, exact_sum, float_sum, extreme, distinct };

  Kind kind;
  const AggregatePlan* plan;
  FieldType argument;
  Ranker ranker;
  /// It travels as `values`, because a `Total` cannot hold it or could not take it back.
  bool by_value;
  /// In a window's group it needs more than a `Total`.
  bool boxed;

  /// A shard takes the nulls off its count, and adds the number of rows when it sends the partial.
  [[nodiscard]] bool counts_nulls() const noexcept { return !by_value && kind != Kind::extreme; }
};

struct Folds {
  Folds(const GroupingPlan& plan, std::span<const Node> nodes);

  [[nodiscard]] std::size_t totals_bytes() const noexcept { return (1 + each.size()) * sizeof(Total); }
  [[nodiscard]] std::size_t payload_bytes(RecordKind kind) const noexcept {
    return kind == RecordKind::totals ? totals_bytes() : sizeof(Total);
  }
  /// Adds one partial's totals to another's.
  void merge(Total* into, const Total* from) const noexcept;

  std::vector<Fold> each;
  /// Partials hold for several windows and there is no grace, so one set of groups slides from window to window.
  bool slides;
  /// Corrections can take rows back.
  bool retracts;
};

/// Of what follows the windows in a partial's key.
[[nodiscard]] inline std::string_view group_in(std::string_view rest, RecordKind kind) noexcept {
  return kind == RecordKind::totals ? rest : rest.substr(leading_cells(rest.data(), 2).size());
}

[[nodiscard]] inline std::size_t shard_of_group(std::string_view group, std::size_t shards) noexcept {
  return shard_of(hash_key(group), shards);
}

/// A partial in a record, where it is aligned and read in place. Its key and its payload follow it.
struct Partial {
  Range windows;
  /// The low half of the key's.
  std::uint32_t hash;
  std::uint32_t key_size;

  [[nodiscard]] static std::size_t payload_offset(std::size_t key_bytes) noexcept {
    return sizeof(Partial) + ((key_bytes + alignof(Total) - 1) & ~(alignof(Total) - 1));
  }
  [[nodiscard]] std::string_view key() const noexcept { return {reinterpret_cast<const char*>(this + 1), key_size}; }
  [[nodiscard]] const Total* totals() const noexcept {
    return reinterpret_cast<const Total*>(reinterpret_cast<const char*>(this) + payload_offset(key_size));
  }
};

/// A partial's key in a map, taken apart.
struct PartialKey {
  explicit PartialKey(std::string_view key) noexcept
      : windows{cell_number(skip_cell(key.data())) - cell_number(key.data()), cell_number(skip_cell(key.data()))},
        rest(skip_cells(key.data(), 2), key.data() + key.size()) {}

  Range windows;
  std::string_view rest;
};

}  // namespace weir
