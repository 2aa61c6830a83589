#include <memory>
#include <memory_resource>
#include <string>
#include <vector>

#include "operators/keyed_rows.hpp"
#include "operators/make_operator.hpp"
#include "operators/over/ordered_aggregate.hpp"
#include "operators/sort/sort_items.hpp"
#include "state/byte_queue.hpp"
#include "state/expiry.hpp"

namespace weir {
namespace {

/// A row enters its key's aggregates once and leaves them once, so it costs the same whatever the frame's length.
class Over final : public OrderedAggregate {
 public:
  Over(const OverPlan& plan, const OperatorContext& context)
      : OrderedAggregate(layout_of(plan, context), context),
        plan_(plan),
        slides_(plan.preceding && !plan.aggregates.empty()),
        has_peers_(plan.time_column && !plan.counts_rows && !plan.aggregates.empty()),
        empties_(slides_ && has_peers_ && plan.lags.empty()),
        expiry_(plan.ttl, accumulators_.extra_offset()),
        peer_cells_(&account_),
        peers_(&account_) {}
  ~Over() override { drop_all(); }

  void restore(Saved& saved, std::span<Operator* const> instances) override {
    while (!saved.empty()) {
      const std::string_view key = saved.text();
      static_cast<Over*>(instances[KeyedRows::shard_of_key(key, instances.size())])->restore_key(key, saved);
    }
  }
  void resume(const Frontier& /*frontier*/) override {
    sort_items(accumulators_.groups(), [this](Group& group) { return key_of(group).stamp; });
  }

 private:
  using Group = Accumulators::Group;

  /// Followed by a `ByteQueue` for each lag, with its values in the key's latest rows.
  struct Key {
    /// The time of its last row if its frame `empties_`. Otherwise it is for `Expiry`.
    std::int64_t stamp;
    /// All that it has had.
    std::int64_t rows;
    /// Those in `frame`.
    std::int64_t frame_rows;
    /// Where the frame slides: for each row, its `position` and what the aggregates keep of it.
    ByteQueue frame;
  };

  /// A row that waits for the others of its time.
  struct Peer {
    Group* group;
    std::size_t size;
  };

  static Layout layout_of(const OverPlan& plan, const OperatorContext& context) {
    Layout layout{.key_columns = plan.key_columns,
                  .aggregates = plan.aggregates,
                  .slides = plan.preceding.has_value(),
                  .extra_bytes = sizeof(Key) + (plan.lags.size() * sizeof(ByteQueue)),
                  .cells = plan.columns,
                  .aggregates_at = plan.columns.size()};
    for (const OverPlan::Lag& lag : plan.lags) layout.cells.push_back(context.expressions.nodes[lag.value].type);
    return layout;
  }

  [[nodiscard]] Key& key_of(Group& group) const noexcept { return accumulators_.extra<Key>(group); }
  [[nodiscard]] std::span<ByteQueue> lags_of(Key& key) const noexcept {
    return {reinterpret_cast<ByteQueue*>(&key + 1), plan_.lags.size()};
  }
  /// A row's position is its time where the frame is a range, and else its number.
  [[nodiscard]] std::int64_t first_in_frame(std::int64_t position) const noexcept {
    return slides_ && position > lowest_int + *plan_.preceding ? position - *plan_.preceding : lowest_int;
  }

  void begin(const Batch& batch) override {
    packed_.pack(batch.columns.first(plan_.columns.size()), batch.rows);
    if (has_peers_) times_ = batch.columns[*plan_.time_column].words();
    lag_columns_.clear();
    for (const OverPlan::Lag& lag : plan_.lags) {
      lag_columns_.emplace_back(evaluator_.evaluate(lag.value), evaluator_.evaluate(lag.otherwise));
    }
  }

  bool take(std::size_t nth, std::size_t row, Work& budget) override {
    if (has_peers_ ? times_[row] != time_ && !write_peers(budget) : !has_room(budget)) return false;
    KeyMap& groups = accumulators_.groups();
    keys_.prefetch_ahead(groups, nth);
    Group& group = *groups.find_or_insert(keys_.key(nth), keys_.hash(nth));
    Key& key = key_of(group);
    const std::int64_t position = has_peers_ ? times_[row] : key.rows;
    if (slides_ && !slide(group, position, budget)) return false;
    accumulators_.add(group, row, position);
    if (slides_) keep(key, row, position);
    const std::string_view cells = plan_.lags.empty() ? packed_[nth] : with_lags(packed_[nth], key, row);
    ++key.rows;
    if (empties_) {
      key.stamp = position;
      groups.make_newest(&group);
    } else {
      expiry_.touch(groups, group);
    }
    if (!has_peers_) {
      write(cells, &group, first_in_frame(position));
      return true;
    }
    time_ = position;
    peer_cells_.append(cells);
    peers_.push_back({&group, cells.size()});
    return true;
  }

  /// Takes out the rows that the frame at this position lacks.
  bool slide(Group& group, std::int64_t position, Work& budget) {
    Key& key = key_of(group);
    while (!key.frame.empty() && cell_number(key.frame.front()) < first_in_frame(position)) {
      key.frame.pop_until(accumulators_.remove(group, skip_cell(key.frame.front())));
      --key.frame_rows;
      --held_.rows;
      if (--budget <= 0) return false;
    }
    return true;
  }

  void keep(Key& key, std::size_t row, std::int64_t position) {
    cells_.clear();
    save_numbers(cells_, position);
    accumulators_.keep(row, cells_);
    key.frame.push(cells_.view(), account_);
    ++key.frame_rows;
    ++held_.rows;
  }

  std::string_view with_lags(std::string_view cells, Key& key, std::size_t row) {
    cells_.clear();
    cells_.append(cells);
    for (std::size_t lag = 0; lag < plan_.lags.size(); ++lag) {
      const auto& [values, otherwise] = lag_columns_[lag];
      ByteQueue& earlier = lags_of(key)[lag];
      const std::size_t size = cells_.size();
      append_cell(cells_, values[row]);
      earlier.push(cells_.view().substr(size), account_);
      cells_.truncate(size);
      if (key.rows < plan_.lags[lag].rows) {
        append_cell(cells_, otherwise[row]);
      } else {
        cells_.append(leading_cells(earlier.front(), 1));
        earlier.pop_until(skip_cell(earlier.front()));
      }
    }
    return cells_.view();
  }

  bool write_peers(Work& budget) {
    for (; written_peers_ < peers_.size(); ++written_peers_, --budget) {
      if (!has_room(budget)) return false;
      const Peer& peer = peers_[written_peers_];
      write({peer_cells_.data() + written_bytes_, peer.size}, peer.group, first_in_frame(time_));
      written_bytes_ += peer.size;
    }
    peers_.clear();
    peer_cells_.clear();
    written_peers_ = written_bytes_ = 0;
    return true;
  }

  bool end_turn(std::int64_t watermark, Work& budget) override {
    if (!write_peers(budget)) return false;
    if (watermark <= start_of_time || watermark >= end_of_time) return true;
    KeyMap& groups = accumulators_.groups();
    if (!empties_) return expiry_.expire(groups, watermark, newest(), budget, [this](Group& group) { drop(group); });
    for (; !groups.empty() && key_of(*groups.oldest()).stamp < first_in_frame(watermark); --budget) {
      if (budget <= 0) return false;
      drop(*groups.oldest());
    }
    return true;
  }

  void drop(Group& group) noexcept {
    Key& key = key_of(group);
    held_.rows -= key.frame_rows;
    key.frame.free(account_);
    for (ByteQueue& earlier : lags_of(key)) earlier.free(account_);
    accumulators_.erase(group);
  }
  void drop_all() noexcept {
    while (!accumulators_.groups().empty()) drop(*accumulators_.groups().oldest());
  }
  void reset() override { drop_all(); }

  void save(Bytes& to) const override {
    for (Group* group = accumulators_.groups().oldest(); group != nullptr; group = group->newer) {
      Key& key = key_of(*group);
      save_text(to, group->key());
      save_numbers(to, key.stamp, key.rows, key.frame_rows);
      save_text(to, key.frame.view());
      for (const ByteQueue& earlier : lags_of(key)) save_text(to, earlier.view());
      accumulators_.save(to, *group);
    }
  }

  void restore_key(std::string_view cells, Saved& saved) {
    Group& group = *accumulators_.groups().find_or_insert(cells);
    Key& key = key_of(group);
    saved.read(key.stamp, key.rows, key.frame_rows);
    held_.rows += key.frame_rows;
    key.frame.push(saved.text(), account_);
    for (ByteQueue& earlier : lags_of(key)) earlier.push(saved.text(), account_);
    accumulators_.restore(saved, group);
  }

  const OverPlan& plan_;
  bool slides_;
  /// A row's frame has the later rows of its time.
  bool has_peers_;
  /// Nothing is left of a key once the watermark has moved a frame's length past its last row.
  bool empties_;
  Expiry expiry_;

  // Of the batch.
  PackedRows packed_;
  const std::int64_t* times_ = nullptr;
  /// Each lag's value, and its `otherwise`.
  std::vector<std::pair<Column, Column>> lag_columns_;
  Bytes cells_{256};

  /// Of the peers.
  std::int64_t time_ = 0;
  std::pmr::string peer_cells_;
  std::pmr::vector<Peer> peers_;
  std::size_t written_peers_ = 0;
  std::size_t written_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Operator> make_operator(const OverPlan& plan, const OperatorContext& context) {
  return std::make_unique<Over>(plan, context);
}

}  // namespace weir
