#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <weir/value.hpp>

namespace weir {

class Inlet;

/// One thread's way into a source, with a watermark of its own and, in sharded mode, its own ring.
/// One thread at a time may use it, except for `acknowledged()`. It must not outlive its engine.
///
/// A row is the source's declared fields in order, and is copied before the call returns. An integer may stand for a
/// float, a decimal, or a timestamp in the source's `epoch_unit`. A row with any other value of the wrong type is
/// rejected, like a bad line in a file. Once the engine has failed, every call throws its error.
class Producer {
 public:
  Producer(Producer&& other) noexcept;
  Producer& operator=(Producer&& other) noexcept;
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  /// Closes it. An error that this meets is thrown by the engine's next call.
  ~Producer();

  /// Inline, it never waits and does at most `push_budget` of work. Sharded, it waits at `max_pending`.
  void push(std::span<const Value> row);
  void push(std::initializer_list<Value> row) { push(std::span(row.begin(), row.size())); }
  /// Whole rows, one after the other.
  void push_batch(std::span<const Value> rows);

  /// Takes nothing and returns false where `push` would wait.
  [[nodiscard]] bool try_push(std::span<const Value> row);
  [[nodiscard]] bool try_push(std::initializer_list<Value> row) { return try_push(std::span(row.begin(), row.size())); }

  /// Raises this producer's watermark to `time`: a promise that no earlier row will follow. No lag is taken off.
  void advance_time(Timestamp time);
  void advance_time(TimePoint time) { advance_time(Value(time).as_timestamp()); }

  /// No more rows will come from it, so it stops holding windows back. A source ends with its last producer.
  void close();

  /// How many rows it has pushed.
  [[nodiscard]] std::uint64_t pushed() const noexcept;
  /// All results of its first so many rows have been delivered. After a crash, replay the rest. Any thread may ask.
  [[nodiscard]] std::uint64_t acknowledged() const noexcept;

 private:
  friend class Engine;
  explicit Producer(Inlet& inlet) noexcept : inlet_(&inlet) {}

  Inlet* inlet_;
};

/// One thread's way into a table. A row is joined to the table as it was when the row was pushed.
/// One thread at a time may use it. It must not outlive its engine.
class TableWriter {
 public:
  TableWriter(TableWriter&& other) noexcept;
  TableWriter& operator=(TableWriter&& other) noexcept;
  TableWriter(const TableWriter&) = delete;
  TableWriter& operator=(const TableWriter&) = delete;
  ~TableWriter();

  /// Adds the row, or replaces the one with its key (and its time, in a timed table).
  void upsert(std::span<const Value> row);
  void upsert(std::initializer_list<Value> row) { upsert(std::span(row.begin(), row.size())); }

  /// Takes the values of the table's `key` fields. Removes every version of that key.
  void erase(std::span<const Value> key);
  void erase(std::initializer_list<Value> key) { erase(std::span(key.begin(), key.size())); }

 private:
  friend class Engine;
  explicit TableWriter(Inlet& inlet) noexcept : inlet_(&inlet) {}

  Inlet* inlet_;
};

}  // namespace weir
