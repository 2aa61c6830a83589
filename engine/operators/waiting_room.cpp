#include "operators/waiting_room.hpp"

#include <algorithm>

namespace weir {

WaitingRoom::WaitingRoom(const Plan& plan, Account& account)
    : plan_(plan),
      account_(account),
      open_tables_(plan.tables.size()),
      rows_(&account),
      by_due_(&account),
      by_key_(&account),
      watermarks_(&account) {
  for (const StreamPlan& stream : plan.streams) {
    due_values_.resize(std::max(due_values_.size(), stream.input.fields.size() + 1));
  }
  for (const Value& value : due_values_) due_frame_.push_back(&value);
}

void WaitingRoom::set_open(std::size_t table, bool open) {
  const bool closes = open_tables_[table] && !open;
  open_tables_[table] = open;
  if (!closes) return;
  for (auto& [id, row] : rows_) make_due(id, row);
}

void WaitingRoom::hold_misses(std::size_t stream, Evaluator& evaluator, Columns frame, const std::int64_t* times,
                              Since since, TimePoint now) {
  for (const LookupTally& tally : plan_.streams[stream].lookups) {
    const Node& lookup = plan_.nodes[tally.lookup];
    if (!tally.wait || !open_tables_[lookup.index] || now - since.clock >= *tally.wait) continue;
    const Value* found = evaluator.evaluate(tally.lookup);
    Selection misses = evaluator.selection();
    misses.keep_if([found](std::size_t row) { return found[row].is_null(); });
    keys_.pack(evaluator.evaluate(std::span(lookup.arguments).first(plan_.tables[lookup.index].key.size())), misses);

    std::size_t miss = 0;
    evaluator.selection().keep_if([&](std::size_t row) {
      if (!found[row].is_null() || has_null_cell(keys_.key(miss++))) return true;
      hold({stream, frame.back()[row].raw_bits()}, frame, row,
           {std::pmr::string(&account_), times[row], since, since.clock + *tally.wait, keys_.hash(miss - 1)});
      return false;
    });
  }
}

void WaitingRoom::hold(Id id, Columns frame, std::size_t row, Row details) {
  const InputPlan& input = plan_.streams[id.first].input;
  packed_.clear();
  for (std::size_t field = 0; field < input.fields.size(); ++field) {
    append_cell(packed_, input.used[field] ? frame[field][row] : Value());
  }
  details.cells = packed_.view();
  // Windows that end before the row need not wait for it.
  details.since.watermark = std::max(details.since.watermark, details.time);
  by_due_.emplace(details.due, id);
  by_key_.emplace(details.key_hash, id);
  watermarks_.insert(details.since.watermark);
  rows_.emplace(id, std::move(details));
  account_.ledger().rows().add(1);
}

void WaitingRoom::make_due(Id id, Row& row) {
  by_due_.erase({row.due, id});
  row.due = TimePoint::min();
  by_due_.emplace(row.due, id);
}

void WaitingRoom::wake(std::uint64_t key_hash) {
  for (auto it = by_key_.lower_bound({key_hash, {}}); it != by_key_.end() && it->first == key_hash; ++it) {
    make_due(it->second, rows_.at(it->second));
  }
}

std::optional<WaitingRoom::Due> WaitingRoom::take_due(TimePoint now) {
  if (empty() || next_due() > now) return std::nullopt;
  const Id id = by_due_.begin()->second;
  const auto taken = rows_.extract(id);
  const Row& row = taken.mapped();
  by_due_.erase(by_due_.begin());
  by_key_.erase({row.key_hash, id});
  watermarks_.erase(watermarks_.find(row.since.watermark));
  account_.ledger().rows().subtract(1);

  const std::vector<Field>& fields = plan_.streams[id.first].input.fields;
  due_cells_.clear();
  due_cells_.append(row.cells);
  read_row(due_cells_.data(), fields, due_values_.data());
  due_values_[fields.size()] = id.second;
  return Due{id.first, {due_frame_.data(), fields.size() + 1}, row.time, row.since};
}

std::optional<std::int64_t> WaitingRoom::first_arrival(std::size_t stream, std::int64_t from) const noexcept {
  const auto found = rows_.lower_bound({stream, from});
  if (found == rows_.end() || found->first.first != stream) return std::nullopt;
  return found->first.second;
}

}  // namespace weir
