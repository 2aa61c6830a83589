#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory_resource>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "operators/evaluator.hpp"
#include "operators/timeline.hpp"
#include "state/pool.hpp"
#include "state/saved.hpp"

namespace weir {

/// Holds rows that missed in a live table until their key comes or their `wait` is over.
class WaitingRoom {
 public:
  /// When a row came: by the clock, and the pipeline's watermark then.
  struct Since {
    TimePoint clock;
    std::int64_t watermark = start_of_time;
  };

  /// A row that is to be tried again. Its frame is good until the next `take_due`.
  struct Due {
    std::size_t stream = 0;
    Columns frame;
    std::int64_t time = 0;
    Since since;
  };

  WaitingRoom(const Plan& plan, Account& account);

  /// Whether more rows may come for a table. A row waits only for one that is open.
  void set_open(std::size_t table, bool open);
  /// Takes the rows that have to wait out of the evaluator's selection. It has begun on `frame`.
  void hold_misses(std::size_t stream, Evaluator& evaluator, Columns frame, const std::int64_t* times, Since since,
                   TimePoint now);
  /// A key with this hash has come.
  void wake(std::uint64_t key_hash);
  [[nodiscard]] std::optional<Due> take_due(TimePoint now);

  void save(Bytes& to) const;
  /// Adds the saved rows. They are due at once, and start their wait anew.
  void restore(Saved& saved, TimePoint now);
  void clear();

  [[nodiscard]] std::size_t size() const noexcept { return rows_.size(); }
  [[nodiscard]] bool empty() const noexcept { return rows_.empty(); }
  [[nodiscard]] TimePoint next_due() const noexcept { return empty() ? TimePoint::max() : by_due_.begin()->first; }
  /// The watermark may not pass this, or a waiting row's window could close.
  [[nodiscard]] std::int64_t held_watermark() const noexcept { return empty() ? end_of_time : *watermarks_.begin(); }
  /// The lowest arrival number from `from` on among a stream's waiting rows.
  [[nodiscard]] std::optional<std::int64_t> first_arrival(std::size_t stream, std::int64_t from) const noexcept;

 private:
  /// Stream and arrival number.
  using Id = std::pair<std::size_t, std::int64_t>;

  struct Row {
    std::pmr::string cells;
    std::int64_t time;
    Since since;
    TimePoint due;
    std::uint64_t key_hash;
  };

  void hold(Id id, Columns frame, std::size_t row, Row details);
  void make_due(Id id, Row& row);

  const Plan& plan_;
  Account& account_;
  std::vector<bool> open_tables_;
  std::pmr::map<Id, Row> rows_;
  std::pmr::set<std::pair<TimePoint, Id>> by_due_;
  std::pmr::set<std::pair<std::uint64_t, Id>> by_key_;
  std::pmr::multiset<std::int64_t> watermarks_;

  KeyBatch keys_;
  Bytes packed_;
  Bytes due_cells_;
  std::vector<Value> due_values_;
  std::vector<const Value*> due_frame_;
};

}  // namespace weir
