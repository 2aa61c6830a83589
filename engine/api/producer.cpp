#include <fmt/core.h>

#include <utility>
#include <weir/error.hpp>
#include <weir/producer.hpp>

#include "runtime/scheduler/runtime.hpp"

namespace weir {
namespace {

Inlet& alive(Inlet* inlet) {
  if (inlet == nullptr)
    throw Error(ErrorKind::usage, "This handle has been moved from. Use the one that it was moved to.");
  return *inlet;
}

[[noreturn]] void refuse_width(const Inlet& inlet, const char* what, std::size_t wanted, std::size_t given) {
  throw Error(ErrorKind::usage,
              fmt::format("{} of \"{}\" has {} values, but {} were given. Give each, in the order declared.", what,
                          inlet.feed.input->name, wanted, given));
}

bool push_row(Inlet& inlet, std::span<const Value> row, bool may_wait) {
  if (row.size() != inlet.feed.input->given_fields())
    refuse_width(inlet, "A row", inlet.feed.input->given_fields(), row.size());
  return inlet.runtime.call(inlet, PushCall::row, row, may_wait);
}

}  // namespace

Producer::Producer(Producer&& other) noexcept : inlet_(std::exchange(other.inlet_, nullptr)) {}

Producer& Producer::operator=(Producer&& other) noexcept {
  Producer taken(std::move(other));
  std::swap(inlet_, taken.inlet_);
  return *this;
}

Producer::~Producer() {
  try {
    if (inlet_ != nullptr) close();
  } catch (...) {
    // The engine keeps its error for its next call.
  }
}

void Producer::push(std::span<const Value> row) { push_row(alive(inlet_), row, true); }

bool Producer::try_push(std::span<const Value> row) { return push_row(alive(inlet_), row, false); }

void Producer::push_batch(std::span<const Value> rows) {
  Inlet& inlet = alive(inlet_);
  const std::size_t width = inlet.feed.input->given_fields();
  if (rows.size() % width != 0) refuse_width(inlet, "Each row", width, rows.size());
  inlet.runtime.call(inlet, PushCall::row, rows);
}

void Producer::advance_time(Timestamp time) {
  Inlet& inlet = alive(inlet_);
  const Value watermark = inlet.runtime.watermark_of(time);
  inlet.runtime.call(inlet, PushCall::watermark, {&watermark, 1});
}

void Producer::close() { alive(inlet_).runtime.close_inlet(*inlet_); }

std::uint64_t Producer::pushed() const noexcept { return inlet_ != nullptr ? inlet_->rows_pushed.get() : 0; }

std::uint64_t Producer::acknowledged() const noexcept {
  return inlet_ != nullptr ? inlet_->rows_acknowledged.load(std::memory_order_acquire) : 0;
}

TableWriter::TableWriter(TableWriter&& other) noexcept : inlet_(std::exchange(other.inlet_, nullptr)) {}

TableWriter& TableWriter::operator=(TableWriter&& other) noexcept {
  TableWriter taken(std::move(other));
  std::swap(inlet_, taken.inlet_);
  return *this;
}

TableWriter::~TableWriter() {
  if (inlet_ != nullptr) inlet_->in_use = false;
}

void TableWriter::upsert(std::span<const Value> row) { push_row(alive(inlet_), row, true); }

void TableWriter::erase(std::span<const Value> key) {
  Inlet& inlet = alive(inlet_);
  const std::size_t width = inlet.runtime.stages().plan.tables[inlet.feed.index].key_fields.size();
  if (key.size() != width) refuse_width(inlet, "A key", width, key.size());
  inlet.runtime.call(inlet, PushCall::erase, key);
}

}  // namespace weir
