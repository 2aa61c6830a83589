#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "operators/aggregate/folds.hpp"
#include "state/key_map.hpp"
#include "state/saved.hpp"
#include "types/bytes.hpp"
#include "vector/column.hpp"

namespace weir {

/// Orders the `sort_bytes` of values, with the wanted extreme at the front.
class BestFirst {
 public:
  using is_transparent = void;

  BestFirst(Type type, bool wants_highest) noexcept : is_text_(type == Type::string), wants_highest_(wants_highest) {}

  bool operator()(std::string_view left, std::string_view right) const noexcept {
    if (!is_text_) return rank_in(left) < rank_in(right);
    return wants_highest_ ? right < left : left < right;
  }
  /// A word's rank is written big-end first, and a wide decimal's as it lies in memory.
  [[nodiscard]] static Int128 rank_in(std::string_view bytes) noexcept {
    return bytes.size() == sizeof(Int128) ? load<Int128>(bytes.data())
                                          : __builtin_bswap64(load<std::uint64_t>(bytes.data()));
  }

 private:
  bool is_text_;
  bool wants_highest_;
};

/// The bytes by which `BestFirst` orders a value that is not null. They point into the value or into `storage`.
[[nodiscard]] std::string_view sort_bytes(const Value& value, const Ranker& ranker, Int128& storage) noexcept;

/// The groups of one window, and their aggregates. Partials can be added and taken out again.
class GroupTable {
 public:
  using Group = KeyMap::Item;

  GroupTable(const Folds& folds, Account& account);
  GroupTable(const GroupTable&) = delete;
  GroupTable& operator=(const GroupTable&) = delete;
  ~GroupTable();

  [[nodiscard]] KeyMap& groups() noexcept { return groups_; }
  [[nodiscard]] static std::int64_t rows_of(Group& group) noexcept { return group.payload<Total>().count; }

  /// Where partials of this kind are looked up.
  [[nodiscard]] const KeyMap& map_for(RecordKind kind) const noexcept {
    return kind == RecordKind::totals ? groups_ : distinct_;
  }
  /// Makes it if it is new.
  [[nodiscard]] Group& group(std::string_view key, std::uint32_t hash) { return *groups_.find_or_insert(key, hash); }

  /// Adds a `totals` partial that lasts through window `last`, or takes it out if `sign` is -1.
  void add_totals(Group& group, const Total* totals, std::int64_t last, int sign);
  /// The same for a `values` partial.
  void add_value(std::string_view key, std::uint32_t hash, std::int64_t count, std::int64_t last);

  /// One aggregate's result, over the partials that last through window `first_kept`. Throws if it does not fit.
  /// A wide decimal is good until the next call.
  [[nodiscard]] Value result(Group& group, std::size_t aggregate, std::int64_t first_kept);
  /// The same for some groups, into a column from `first_row` on.
  void read_results(std::span<Group* const> groups, std::size_t aggregate, std::int64_t first_kept, ColumnBuffer& to,
                    std::size_t first_row);

  void erase(Group& group) noexcept;
  /// Returns whether it is empty.
  bool clear(Work& budget) noexcept;

  void save_group(Bytes& to, Group& group) const;
  void restore_group(Saved& saved, Group& group);
  void save(Bytes& to) const;
  /// Adds the saved groups, each to the table of its shard. `tables` have none of them.
  static void restore(Saved& saved, std::span<GroupTable* const> tables);

 private:
  /// Floats that do not overlap and whose sum is exact, smallest first, so that a term taken out leaves no trace.
  using Terms = std::pmr::vector<double>;
  struct Extremes {
    struct Candidate {
      std::uint64_t rank;
      std::int64_t last;
    };

    Extremes(BestFirst order, std::pmr::polymorphic_allocator<> allocator)
        : sorted(order, allocator), queue(allocator) {}

    /// Where rows can be taken back: how often each value occurs. Otherwise: the last window of each value that no
    /// better one outlasts.
    std::pmr::map<std::pmr::string, std::int64_t, BestFirst> sorted;
    /// The same for words that come in the order in which they leave, as most do. Those before `front` have left.
    std::pmr::vector<Candidate> queue;
    std::size_t front = 0;
  };

  Terms& terms_of(Total& total);
  Extremes& extremes_of(const Fold& fold, Total& total);
  static void save_box(Bytes& to, const Fold& fold, const Total& total);
  void restore_box(Saved& saved, const Fold& fold, Total& total);

  void add_term(Total& total, double term);
  void add_rank(const Fold& fold, Total& total, Int128 rank, std::int64_t last);
  void add_extreme(const Fold& fold, Total& total, std::string_view value, std::int64_t count, std::int64_t last);
  [[nodiscard]] Value extreme(const Fold& fold, Total& total, std::int64_t first_kept);
  [[nodiscard]] Int128 upper_sum(const Group& group, std::size_t aggregate);
  [[nodiscard]] Value exact_result(const Fold& fold, const Total& total, Int128 upper);

  const Folds& folds_;
  std::pmr::polymorphic_allocator<> allocator_;
  KeyMap groups_;
  /// How often each value of a `count_distinct` occurs in each group, and the upper digits of sums of wide decimals.
  KeyMap distinct_;
  Bytes key_;
  Int128 result_units_ = 0;
};

}  // namespace weir
