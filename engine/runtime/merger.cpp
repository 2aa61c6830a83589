#include "runtime/merger.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "runtime/asides.hpp"

namespace weir {

Merger::Merger(const Plan& plan, const Timeline& timeline, const Tables& tables, Ledger& ledger, Sinks sinks,
               std::size_t shards)
    : plan_(plan),
      timeline_(timeline),
      pool_(ledger),
      account_(pool_),
      sinks_(std::move(sinks)),
      inboxes_(shards),
      closing_(&account_),
      receipts_(&account_) {
  for (std::size_t index = 0; index < plan.outputs.size(); ++index) {
    const OutputPlan& output = plan.outputs[index];
    encoders_.push_back(sinks_.outputs[index] ? &sinks_.outputs[index]->encoder() : &packing_);
    outputs_.emplace_back();
    if (plan.spec.outputs[index].on_window) outputs_.back().gatherer.emplace(output.columns, account_);
    if (output.shape == Shape::grouped) {
      const auto out = [this, index](std::string_view bytes, std::size_t rows) { write(index, bytes, rows); };
      outputs_.back().aggregator = Aggregator::make({plan, output, timeline, tables, *encoders_.back(), out, account_});
    }
    values_.resize(std::max(values_.size(), output.columns.size()));
  }
  for (const StreamPlan& stream : plan.streams) values_.resize(std::max(values_.size(), stream.input.fields.size()));
}

void Merger::take(std::size_t shard, Bytes& records) noexcept {
  Inbox& inbox = inboxes_[shard];
  std::swap(inbox.records, records);
  inbox.read_bytes = 0;
  records.clear();
}

bool Merger::step(Work& budget) {
  bool moved = false;
  for (bool moving = true; moving && budget > 0; moved = moved || moving) {
    moving = false;
    for (Inbox& inbox : inboxes_) moving = read_inbox(inbox, budget) || moving;
    const Work before = budget;
    const std::uint64_t turn = completed_.turn;
    if (close_windows(budget)) complete_turns(budget);
    // Reading goes on only if it was waiting for what has just been done.
    moving = moving || budget != before || completed_.turn != turn;
    if (moving && std::ranges::all_of(inboxes_, &Inbox::is_empty)) return true;
  }
  return moved;
}

bool Merger::has_work() const noexcept {
  const Inbox& inbox = *std::ranges::min_element(inboxes_, {}, [](const Inbox& each) { return each.frontier.turn; });
  return can_close() || inbox.frontier.turn != completed_.turn || pool_.has_surplus() ||
         !std::ranges::all_of(inboxes_, &Inbox::is_empty);
}

bool Merger::read_inbox(Inbox& inbox, Work& budget) {
  bool moved = false;
  while (!inbox.is_empty() && !inbox.awaits_others && budget > 0) {
    const char* at = inbox.records.data() + inbox.read_bytes;
    const auto record = load<Record>(at);
    const std::int64_t next_before = inbox.next_window;
    if (!read_record(inbox, record, at + sizeof record, budget)) return moved || inbox.next_window != next_before;
    inbox.read_bytes += sizeof record + record.size;
    budget -= record.rows;
    moved = true;
  }
  return moved;
}

/// Returns false if the record has to wait.
bool Merger::read_record(Inbox& inbox, const Record& record, const char* content, Work& budget) {
  switch (record.kind) {
    case RecordKind::window_rows:
      inbox.next_window = std::max(inbox.next_window, record.number);
      if (record.number > next_window() || (can_close() && closing_.front().first.number < record.number)) return false;
      [[fallthrough]];
    case RecordKind::rows: write(record.index, {content, record.size}, record.rows); break;
    case RecordKind::totals:
    case RecordKind::values:
      // The partials of a shard that has run ahead would pile up as state.
      if (can_close() || inbox.next_window > next_window()) return false;
      outputs_[record.index].aggregator->add(record.kind, {content, record.size}, budget);
      break;
    case RecordKind::windows_done: inbox.next_window = std::max(inbox.next_window, record.number); break;
    case RecordKind::turn_done:
      inbox.frontier = load<Frontier>(content);
      inbox.next_window = std::max(inbox.next_window, inbox.frontier.first_open);
      inbox.awaits_others = plan_.grace.has_value();
      break;
    case RecordKind::closing: closing_.push_back(load<WindowRun>(content)); break;
    case RecordKind::receipt: receipts_.emplace_back(record.number, load<Receipt>(content)); break;
    case RecordKind::late: {
      const LateRow row = read_late_record(record, content, plan_.streams[record.index].input, values_);
      if (sinks_.late) sinks_.late->write(row);
      if (plan_.spec.late.on_row) plan_.spec.late.on_row(row);
      unflushed_ = true;
      break;
    }
    case RecordKind::rejected: {
      const RejectedRow row = read_rejected_record(record, content);
      if (sinks_.rejects) sinks_.rejects->write(row);
      if (plan_.spec.rejects.on_row) plan_.spec.rejects.on_row(row);
      unflushed_ = true;
      break;
    }
  }
  return true;
}

void Merger::write(std::size_t output, std::string_view bytes, std::size_t rows) {
  if (Sink* sink = sinks_.outputs[output].get()) {
    sink->write(bytes, rows);
    unflushed_ = true;
  } else if (outputs_[output].gatherer) {
    outputs_[output].gatherer->add(bytes);
  } else {
    const std::span<const Field> columns = plan_.outputs[output].columns;
    const RowView view(columns, {values_.data(), columns.size()});
    const char* at = bytes.data();
    for (std::size_t row = 0; row < rows; ++row) {
      at = read_row(at, columns, values_.data());
      plan_.spec.outputs[output].on_row(view);
    }
  }
  outputs_[output].rows.add(rows);
}

std::int64_t Merger::next_window() const noexcept {
  return std::ranges::min_element(inboxes_, {}, &Inbox::next_window)->next_window;
}

bool Merger::is_in_step() const noexcept {
  return !plan_.grace || std::ranges::all_of(inboxes_, &Inbox::awaits_others);
}

bool Merger::can_close() const noexcept {
  return !closing_.empty() && closing_.front().first.number < next_window() && is_in_step();
}

/// Returns whether every window that can be written has been.
bool Merger::close_windows(Work& budget) {
  for (; can_close(); --budget) {
    if (budget <= 0) return false;
    WindowRun& run = closing_.front();
    const WindowBounds bounds = timeline_.bounds(run.first);
    for (; outputs_closed_ < outputs_.size(); ++outputs_closed_) {
      Output& output = outputs_[outputs_closed_];
      if (output.aggregator && !output.aggregator->write(run.first, budget)) return false;
      if (output.gatherer) output.gatherer->close(bounds, plan_.spec.outputs[outputs_closed_].on_window);
    }
    outputs_closed_ = 0;
    windows_closed_.add(1);
    if (plan_.spec.on_window_close) plan_.spec.on_window_close(bounds);
    timeline_.advance(run);
    if (run.count == 0) closing_.pop_front();
  }
  return true;
}

bool Merger::complete_turns(Work& budget) {
  const Frontier& frontier =
      std::ranges::min_element(inboxes_, {}, [](const Inbox& inbox) { return inbox.frontier.turn; })->frontier;
  if (frontier.turn != completed_.turn && is_in_step()) {
    for (Output& output : outputs_) {
      if (output.aggregator && !output.aggregator->settle(frontier, budget)) return false;
    }
    pool_.reach_era(timeline_.era(frontier.watermark));
    completed_ = frontier;
    done_ = frontier.is_last;
    for (Inbox& inbox : inboxes_) inbox.awaits_others = false;
  }
  if (pool_.has_surplus()) pool_.release_surplus(budget);

  for (; !receipts_.empty() && receipts_.front().first <= completed_.turn; receipts_.pop_front()) {
    flush();
    const auto [inlet, calls, acknowledged] = receipts_.front().second;
    if (inlet != nullptr) inlet->rows_acknowledged.store(acknowledged, std::memory_order_release);
    (inlet != nullptr ? inlet->calls_processed : flushes_done_).store(calls, std::memory_order_release);
  }
  return true;
}

template <typename Call>
void Merger::each_sink(Call call) {
  for (const auto& sink : sinks_.outputs) {
    if (sink) call(*sink);
  }
  if (sinks_.late) call(*sinks_.late);
  if (sinks_.rejects) call(*sinks_.rejects);
}

void Merger::flush() {
  if (std::exchange(unflushed_, false)) each_sink([](Flushable& sink) { sink.flush(); });
}

void Merger::close() {
  std::exception_ptr first_error;
  unflushed_ = false;
  each_sink([&](Flushable& sink) {
    try {
      sink.close();
    } catch (...) {
      if (!first_error) first_error = std::current_exception();
    }
  });
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace weir
