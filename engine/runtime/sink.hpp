#pragma once

#include <cstddef>
#include <string_view>
#include <weir/row.hpp>

#include "operators/row_encoder.hpp"

// How results get out. One thread makes all calls. They may wait, which is backpressure, and may throw `Error`.

namespace weir {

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
