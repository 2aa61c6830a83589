#include "operators/shard_outputs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "operators/describe.hpp"
#include "operators/join/stream_state.hpp"
#include "state/sizes.hpp"

namespace weir {
namespace {

Audience audience_of(const Plan& plan, const OutputPlan& output) noexcept {
  if (!plan.scans_windows(output)) return as_found;
  return output.dedup.empty() ? plain_scans : dedup_scans;
}

}  // namespace

ShardOutputs::ShardOutputs(const Plan& plan, const Timeline& timeline, const Tables& tables, Pool& pool,
                           std::span<const RowEncoder* const> encoders)
    : plan_(plan),
      timeline_(timeline),
      has_gaps_(timeline.is_regular() && timeline.grid().slide() > timeline.grid().length()),
      needs_windows_(has_gaps_),
      aggregate_account_(pool),
      dedup_account_(pool),
      outputs_(plan.outputs.size()),
      join_counts_(plan.spec.joins.size()),
      evaluator_({plan.nodes, tables}),
      earliest_rows_(plan.streams.size()),
      results_(plan.grace.has_value()) {
  for (std::uint32_t index = 0; index < plan.outputs.size(); ++index) {
    Output& output = outputs_.emplace_back();
    output.plan = &plan.outputs[index];
    output.encoder = encoders[index];
    output.index = index;
    output.audience = audience_of(plan, *output.plan);
    output.for_window_callback = static_cast<bool>(plan.spec.outputs[index].on_window);
    if (output.plan->shape == Shape::grouped) output.partials.emplace(plan, index, aggregate_account_);
    if (output.audience == dedup_scans)
      output.earliest.emplace(dedup_account_, plan.streams.size() * sizeof(StoredRow));
    audiences_ |= output.audience;
    needs_windows_ = needs_windows_ || output.partials;
  }
}

void ShardOutputs::deliver(JoinedRows& rows, const Delivery& delivery) {
  if (rows.size() == 0) return;
  if (delivery.audience != as_found) {
    const WindowBounds bounds = timeline_.bounds(delivery.window);
    rows.set_bounds(timeline_.bound_value(bounds.start), timeline_.bound_value(bounds.end));
  }
  evaluator_.begin(rows.frame(), rows.size());
  if (delivery.sign > 0) count_matches(rows, delivery);
  find_windows(rows, delivery);
  evaluator_.keep(plan_.filter);
  if (outputs_.size() > 1) passing_ = evaluator_.selection();

  for (Output& output : outputs_) {
    if ((output.audience & delivery.audience) == 0) continue;
    if (outputs_.size() > 1) evaluator_.begin(rows.frame(), passing_);
    evaluator_.keep(output.plan->where);
    if (traced_key_) trace_rows(output, rows, delivery);
    if (evaluator_.selection().size == 0) continue;
    if (output.earliest) {
      keep_earliest(output, rows);
    } else if (output.partials) {
      output.partials->add(evaluator_, windows_, delivery.sign);
    } else {
      write(output, rows, delivery);
    }
  }
  rows.resize(0);
}

void ShardOutputs::count_matches(const JoinedRows& rows, const Delivery& delivery) {
  for (std::size_t stream = 1; stream < rows.streams(); ++stream) {
    const auto flag = static_cast<unsigned>(joined_to + stream - 1);
    std::uint64_t matched = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      char* first = rows.cells(row, 0);
      if (first != nullptr && rows.cells(row, stream) != nullptr) matched += set_flag(first, flag) ? 0 : 1;
    }
    join_counts_[plan_.streams[stream].join].matched.add(matched);
  }
  if (delivery.corrects || (delivery.audience != as_found && serves(as_found))) return;
  const auto count_found = [&](NodeId node) {
    const Column found = evaluator_.evaluate(node);
    return static_cast<std::uint64_t>(
        std::ranges::count_if(first_rows(rows.size()), [&](std::size_t row) { return !found.is_null(row); }));
  };
  for (const LookupTally& tally : plan_.lookups) add_counts({tally.join, rows.size(), count_found(tally.match)});
  for (const LookupTally& tally : plan_.later_matches) {
    add_counts({tally.join, count_found(tally.lookup), count_found(tally.match)});
  }
}

void ShardOutputs::find_windows(const JoinedRows& rows, const Delivery& delivery) {
  if (!needs_windows_) return;
  if (delivery.audience != as_found) {
    std::fill_n(windows_.begin(), rows.size(), Range{delivery.window.number, delivery.window.number});
    return;
  }
  if (rows.streams() <= 2 && !plan_.has_outer_join() && timeline_.is_regular()) {
    find_windows_of_pairs(rows);
  } else {
    find_windows_of_any(rows);
  }
  if (has_gaps_) {
    evaluator_.selection().keep_if([this](std::size_t row) { return !windows_[row].empty(); });
  }
}

/// An interval join's results go by the time of their first row alone.
void ShardOutputs::find_windows_of_pairs(const JoinedRows& rows) noexcept {
  const Grid grid = timeline_.grid();
  const std::size_t other = plan_.within ? 0 : rows.streams() - 1;
  const std::int64_t* times = rows.times(0);
  const std::int64_t* other_times = rows.times(other);
  for (Range& windows : std::span(windows_).first(rows.size())) {
    const std::int64_t time = *times++;
    const std::int64_t other_time = *other_times++;
    windows = {grid.first(std::max(time, other_time)), grid.last(std::min(time, other_time))};
  }
}

void ShardOutputs::find_windows_of_any(const JoinedRows& rows) noexcept {
  const std::size_t count = rows.size();
  for (std::size_t row = 0; row < count; ++row) {
    // Only a row that matched nothing is padded here, and then there are two streams.
    const std::int64_t time = rows.time(row, rows.cells(row, 0) != nullptr ? 0 : 1);
    Range times{time, time};
    for (std::size_t stream = 1; stream < rows.streams() && !plan_.within; ++stream) {
      if (rows.cells(row, stream) == nullptr) continue;
      times = {std::min(times.first, rows.time(row, stream)), std::max(times.last, rows.time(row, stream))};
    }
    windows_[row] = timeline_.windows_of(times.first, times.last);
  }
}

void ShardOutputs::keep_earliest(Output& output, const JoinedRows& rows) {
  const Selection& selection = evaluator_.selection();
  dedup_keys_.pack(evaluator_.evaluate(output.plan->dedup), selection);
  for (std::size_t i = 0; i < selection.size; ++i) {
    dedup_keys_.prefetch_ahead(*output.earliest, i);
    const std::size_t row = selection.rows[i];
    KeyMap::Item* item = output.earliest->find(dedup_keys_.key(i), dedup_keys_.hash(i));
    if (item != nullptr && !is_earlier(rows, row, &item->payload<StoredRow>())) continue;
    if (item == nullptr) item = output.earliest->insert(dedup_keys_.key(i), dedup_keys_.hash(i));
    for (std::size_t stream = 0; stream < rows.streams(); ++stream) {
      (&item->payload<StoredRow>())[stream] = {rows.cells(row, stream), rows.time(row, stream)};
    }
  }
}

/// Padding comes after every row, as nulls do in ORDER BY.
bool ShardOutputs::is_earlier(const JoinedRows& rows, std::size_t row, const StoredRow* other) const noexcept {
  for (std::size_t stream = 0; stream < rows.streams(); ++stream) {
    const char* cells = rows.cells(row, stream);
    if (cells == other[stream].cells) continue;
    if (cells == nullptr || other[stream].cells == nullptr) return cells != nullptr;
    if (rows.time(row, stream) != other[stream].time) return rows.time(row, stream) < other[stream].time;
    const std::size_t arrival = plan_.streams[stream].cells.size() - 1;
    return cell_number(skip_cells(cells, arrival)) < cell_number(skip_cells(other[stream].cells, arrival));
  }
  return false;
}

bool ShardOutputs::deliver_earliest(const Delivery& delivery, Work& budget) {
  for (Output& output : outputs_) {
    while (output.earliest && !output.earliest->empty()) {
      if (budget <= 0) return false;
      for (; budget > 0 && !output.earliest->empty() && !earliest_rows_.full(); --budget) {
        KeyMap::Item* item = output.earliest->oldest();
        earliest_rows_.add({&item->payload<StoredRow>(), earliest_rows_.streams()});
        output.earliest->erase(item);
      }
      evaluator_.begin(earliest_rows_.frame(), earliest_rows_.size());
      find_windows(earliest_rows_, delivery);
      output.partials->add(evaluator_, windows_, delivery.sign);
      earliest_rows_.resize(0);
    }
  }
  return true;
}

void ShardOutputs::write(const Output& output, const JoinedRows& rows, const Delivery& delivery) {
  const Selection& selection = evaluator_.selection();
  const Column identities = output.for_window_callback ? identify(rows) : Column();
  const Columns columns = results_.of(evaluator_.evaluate(output.plan->values), delivery.sign,
                                      output.for_window_callback ? &identities : nullptr);
  const RecordKind kind = delivery.audience == as_found ? RecordKind::rows : RecordKind::window_rows;
  add_record(outbox_, {kind, output.index, delivery.window.number, static_cast<std::uint32_t>(selection.size)},
             [&] { output.encoder->encode(columns, selection, outbox_); });
}

/// Tells a window callback's rows apart, however alike their values: no two stored rows share an address and a time.
Column ShardOutputs::identify(const JoinedRows& rows) {
  const Selection& selection = evaluator_.selection();
  char* at = identity_bytes_.room(batch_rows * rows.streams() * sizeof(StoredRow));
  for (std::size_t i = 0; i < selection.size; ++i) {
    const char* start = at;
    for (std::size_t stream = 0; stream < rows.streams(); ++stream) {
      at = store(at, StoredRow{rows.cells(selection.rows[i], stream), rows.time(selection.rows[i], stream)});
    }
    identities_.set(selection.rows[i], std::string_view(start, at));
  }
  return identities_.view();
}

void ShardOutputs::trace_rows(const Output& output, const JoinedRows& rows, const Delivery& delivery) {
  const Selection& passed = evaluator_.selection();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (!has_key(plan_, rows, row, *traced_key_)) continue;
    const bool has_passed = std::binary_search(passed.begin(), passed.end(), row);
    const char* fate = !has_passed ? "is filtered out of" : delivery.sign < 0 ? "is taken back from" : "goes to";
    const std::string window = delivery.audience == as_found ? "" : " in " + window_text(timeline_, delivery.window);
    add_note(outbox_, RecordKind::note,
             fmt::format("trace {}: {} {} output \"{}\"{}.", *traced_key_, joined_text(plan_, timeline_, rows, row),
                         fate, output.plan->name, window));
  }
}

bool ShardOutputs::send_partials(Work& budget) {
  for (Output& output : outputs_) {
    while (output.partials && output.partials->size() > 0) {
      if (budget <= 0 || is_blocked()) return false;
      output.partials->send_some(outbox_, budget);
    }
  }
  return true;
}

bool ShardOutputs::has_many_partials() const noexcept {
  return std::ranges::any_of(
      outputs_, [](const Output& output) { return output.partials && output.partials->size() > sizes::many_partials; });
}

}  // namespace weir
