#include "operators/rank/one_row.hpp"

#include "operators/sort/sort_items.hpp"

namespace weir {

bool OneRow::suits(const RankPlan& plan) noexcept {
  if (plan.when != RankPlan::When::always) return plan.when != RankPlan::When::window;
  return plan.first <= 1 && plan.last == 1 && plan.numbering == RankPlan::Numbering::row_number &&
         !plan.rows.has_changes;
}

OneRow::OneRow(const RankPlan& plan, const OperatorContext& context)
    : ChangeWriter(plan.rows, plan.writes_place, context),
      plan_(plan),
      order_(plan.rows.columns, plan.order, plan.tie_breaks),
      keys_(account_, plan.ttl ? sizeof(Kept) : offsetof(Kept, stamp)),
      expiry_(plan.ttl, offsetof(Kept, stamp)),
      changed_(&account_),
      replaced_(&account_) {
  if (plan.when == RankPlan::When::earliest) sorter_.emplace(order_, account_);
}

void OneRow::push(const Batch& batch) {
  const KeyedRows rows(batch);
  each_key(rows, plan_.rows.key_columns, keys_, [&](std::size_t row, std::string_view key, std::uint64_t hash) {
    const std::string_view cells = rows.cells(row);
    if (rows.sign() < 0) {
      if (KeyMap::Item* item = keys_.find(key, hash); item != nullptr && !keeps_first()) vacate(*item);
    } else if (!keeps_first()) {
      take_better(cells, *keys_.find_or_insert(key, hash));
    } else if (sorter_ && (plan_.ttl || keys_.find(key, hash) == nullptr)) {
      // With a ttl, the key may have gone by the time that the watermark passes the row.
      sorter_->add(rows.word(row), cells);
    } else {
      take_first(cells, key, hash);
    }
  });
}

void OneRow::take_first(std::string_view cells, std::string_view key, std::uint64_t hash) {
  KeyMap::Item* item = keys_.find(key, hash);
  if (item == nullptr) {
    item = keys_.insert(key, hash);
    vacate(*item);
    fill(item->payload<Kept>(), {0, cells});
    note_change(cells.size());
  }
  expiry_.touch(keys_, *item);
}

void OneRow::take_better(std::string_view cells, KeyMap::Item& item) {
  Kept& kept = item.payload<Kept>();
  const CellOrder::Row row = order_.row_of(cells);
  expiry_.touch(keys_, item);
  if (kept.cells != nullptr) {
    const bool ranks = plan_.when == RankPlan::When::always;
    if (ranks ? !order_(row, {kept.prefix, kept.row()}) : cells == kept.row()) return;
  }
  vacate(item);
  fill(kept, row);
  note_change(cells.size());
}

void OneRow::vacate(KeyMap::Item& item) {
  Kept& kept = item.payload<Kept>();
  if (kept.has_changed) return free_row(kept);
  changed_.push_back(&item);
  if (kept.cells != nullptr) replaced_.push_back({kept.cells, 0, kept.size, false, 0});
  kept.cells = nullptr;
  kept.has_changed = true;
}

void OneRow::fill(Kept& kept, const CellOrder::Row& row) {
  kept.cells = static_cast<char*>(account_.take(row.cells.size() + cell_padding));
  kept.prefix = row.prefix;
  kept.size = static_cast<std::uint32_t>(row.cells.size());
  copy_bytes(kept.cells, row.cells.data(), row.cells.size());
  ++held_.rows;
}

void OneRow::free_row(Kept& kept) noexcept {
  if (kept.cells == nullptr) return;
  account_.give(kept.cells, kept.size + cell_padding);
  kept.cells = nullptr;
  --held_.rows;
}

bool OneRow::list_round(Work& budget) {
  bool is_last = true;
  if (sorter_) {
    end_rounds();
    for (is_last = false; !is_last && budget > 0 && changed_.size() < 8 * batch_rows; --budget) {
      const std::optional cells = sorter_->next(watermark(), budget);
      is_last = !cells && budget > 0;
      if (!cells) continue;
      const std::string_view key = leading_cells(cells->data(), plan_.rows.key_columns);
      take_first(*cells, key, hash_key(key));
    }
  }
  for (const Kept& kept : replaced_) list(-1, kept.row());
  for (KeyMap::Item* item : changed_) {
    if (const Kept& kept = item->payload<Kept>(); kept.cells != nullptr) list(1, kept.row());
  }
  return is_last;
}

void OneRow::end_rounds() {
  for (Kept& kept : replaced_) free_row(kept);
  for (KeyMap::Item* item : changed_) {
    Kept& kept = item->payload<Kept>();
    kept.has_changed = false;
    if (keeps_first()) {
      free_row(kept);
    } else if (kept.cells == nullptr) {
      keys_.erase(item);
    }
  }
  replaced_.clear();
  changed_.clear();
}

bool OneRow::expire(std::int64_t watermark, Work& budget) {
  return expiry_.expire(keys_, watermark, newest(), budget, [this](KeyMap::Item& item) {
    free_row(item.payload<Kept>());
    keys_.erase(&item);
  });
}

void OneRow::drop_all() noexcept {
  for (Kept& kept : replaced_) free_row(kept);
  for (KeyMap::Item* item = keys_.oldest(); item != nullptr; item = item->newer) free_row(item->payload<Kept>());
  keys_.clear();
}

void OneRow::reset() {
  drop_all();
  if (sorter_) sorter_.emplace(order_, account_);
}

/// Each key's stamp and row, or the key alone if no row is kept. Then the rows that wait, with their times.
void OneRow::save(Bytes& to) const {
  save_numbers(to, keys_.size());
  for (KeyMap::Item* item = keys_.oldest(); item != nullptr; item = item->newer) {
    const Kept& kept = item->payload<Kept>();
    save_numbers(to, plan_.ttl ? kept.stamp : 0);
    save_text(to, keeps_first() ? item->key() : kept.row());
  }
  if (sorter_) sorter_->save(to);
}

void OneRow::restore(Saved& saved, std::span<Operator* const> instances) {
  for (auto keys = saved.number(); !saved.empty(); --keys) {
    const std::int64_t time = saved.number();
    const std::string_view cells = saved.text();
    const std::string_view key = leading_cells(cells.data(), plan_.rows.key_columns);
    auto& owner = *static_cast<OneRow*>(instances[KeyedRows::shard_of_key(key, instances.size())]);
    if (keys <= 0) {
      Saved::require(owner.sorter_.has_value());
      owner.sorter_->add(time, cells);
      continue;
    }
    Kept& kept = owner.keys_.find_or_insert(key)->payload<Kept>();
    Saved::require(kept.cells == nullptr);
    if (plan_.ttl) kept.stamp = time;
    if (!keeps_first()) owner.fill(kept, order_.row_of(cells));
  }
}

void OneRow::resume(const Frontier& /*frontier*/) {
  held_.report();
  if (sorter_) sorter_->commit();
  if (plan_.ttl) sort_items(keys_, [](KeyMap::Item& item) { return item.payload<Kept>().stamp; });
}

}  // namespace weir
