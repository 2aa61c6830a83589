#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <weir/row.hpp>

#include "operators/row_encoder.hpp"

// How results get out. One thread makes all calls, unless one says otherwise. They may wait, which is backpressure,
// and may throw `Error`.

namespace weir {

struct SinkOptions {
  /// `mark` and `sync` will be called, and what `close` completes must be durable.
  bool checkpoints = false;
  /// From `mark`: what was written up to there stays, and what was written after it will be written again.
  std::optional<std::string> resume{};
};

class Flushable {
 public:
  Flushable() = default;
  Flushable(const Flushable&) = delete;
  Flushable& operator=(const Flushable&) = delete;
  virtual ~Flushable() = default;

  /// Hands on all that is buffered. Called whenever the engine runs out of work, and some times a second otherwise.
  virtual void flush() {}
  /// The last call, also after a failed run: completes the output and reports what went wrong with it.
  virtual void close() { flush(); }
  /// Before `close`, if the run has failed or was stopped: the output lacks results.
  virtual void note_unfinished() noexcept {}
  /// Returns once the other side has all that was written. Rows are acknowledged, and offsets committed, after this.
  virtual void deliver() { flush(); }

  /// For a checkpoint: flushes, and says how far it has got, in a form that every later release reads.
  [[nodiscard]] virtual std::string mark() {
    flush();
    return {};
  }
  /// On the checkpoint's thread, beside any call but `close`, and never after it: makes all up to the last mark
  /// durable.
  virtual void sync() {}
  /// Any thread: the attempts that an outside system did not take.
  [[nodiscard]] virtual std::uint64_t failed_writes() const noexcept { return 0; }
};

class Sink : public Flushable {
 public:
  [[nodiscard]] virtual const RowEncoder& encoder() const = 0;
  /// Whole rows, as the encoder made them, with `cell_padding` readable bytes behind them.
  virtual void write(std::string_view bytes, std::size_t rows) = 0;
};

/// For rows that are set aside: `LateRow` or `RejectedRow`.
template <typename Row>
class AsideSink : public Flushable {
 public:
  virtual void write(const Row& row) = 0;
};

}  // namespace weir
