#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "operators/operator.hpp"
#include "runtime/exchange/exchange.hpp"
#include "runtime/exchange/parcel_reader.hpp"

namespace weir {

/// Ends a chain of operators: puts their records and watermarks into an exchange.
///
/// A turn may close thousands of small windows, each with a watermark of its own. Those share a parcel, or else the
/// workers would have to meet every few windows.
class ExchangeSender final : public Operator {
 public:
  ExchangeSender(Exchange& exchange, std::size_t shard) noexcept : exchange_(exchange), shard_(shard) {}

  [[nodiscard]] bool is_ready() const override { return exchange_.try_open(shard_) != nullptr; }
  void push(const Batch& batch) override;
  void advance(const Watermark& watermark) override;
  /// A watermark counts as work, so that its receivers are woken.
  bool work(Work& budget) override {
    budget -= std::exchange(watermarks_sent_, 0);
    return is_ready();
  }
  /// Sends the watermarks that it has kept back. Call it before the worker turns to anything else.
  void flush(Work& budget) noexcept;

 private:
  void send() noexcept;

  Exchange& exchange_;
  std::size_t shard_;
  Work watermarks_sent_ = 0;
  /// Only while it has a spare parcel, so that `flush` never makes it less ready than it has said.
  bool keeps_watermarks_ = false;
};

/// Begins one: pushes what every worker has sent to this shard. It passes a watermark on once all have sent it, and
/// until then takes nothing that any of them has sent behind it.
class ExchangeReceiver {
 public:
  ExchangeReceiver(Exchange& exchange, std::size_t shard, Operator& output);

  /// Returns whether nothing is left to do for now.
  bool work(Work& budget);

 private:
  struct Sender {
    /// It has sent the next watermark.
    bool has_arrived = false;
    // How much of its oldest parcel has been read.
    std::size_t bytes = 0;
    std::size_t closing_runs = 0;
  };

  bool read_parcels(Work& budget);
  /// Takes the watermark that the reader has come to, if any. Returns whether that was the last of the parcel.
  bool take_watermark(const Parcel& parcel, Sender& sender);

  Exchange& exchange_;
  std::size_t shard_;
  Operator& output_;
  ParcelReader reader_;
  /// The sender whose parcel is being read.
  std::size_t from_ = 0;
  std::vector<Sender> senders_;
  std::size_t arrived_ = 0;
  Watermark watermark_;
  /// Of that watermark, and of the one that the output has.
  std::vector<WindowRun> closing_;
  std::vector<WindowRun> closing_passed_on_;
};

}  // namespace weir
