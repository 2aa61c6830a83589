#include "runtime/exchange/exchange_ends.hpp"

namespace weir {

void ExchangeSender::push(const Batch& batch) {
  Parcel& parcel = *exchange_.try_open(shard_);
  Bytes& records = parcel.records[batch.shard];
  records.append_plain(batch.record);
  records.append({batch.content, batch.record.size});
  parcel.bytes += batch.record.size;
  if (parcel.bytes >= Parcel::full_bytes / 4) exchange_.send(shard_);
}

void ExchangeSender::advance(const Watermark& watermark) {
  Parcel& parcel = *exchange_.try_open(shard_);
  parcel.has_watermark = true;
  parcel.ends_turn = watermark.ends_turn;
  parcel.frontier = watermark.frontier;
  parcel.closing.assign(watermark.closing.begin(), watermark.closing.end());
  ++watermarks_sent_;
  exchange_.send(shard_);
}

ExchangeReceiver::ExchangeReceiver(Exchange& exchange, std::size_t shard, Operator& output)
    : exchange_(exchange), shard_(shard), output_(output), has_arrived_(exchange.workers()) {
  closing_.reserve(64);
  closing_passed_on_.reserve(64);
}

bool ExchangeReceiver::work(Work& budget) {
  for (;; --budget) {
    if (!read_parcels(budget) || !output_.work(budget)) return false;
    if (arrived_ < has_arrived_.size()) return true;
    closing_passed_on_.swap(closing_);
    watermark_.closing = closing_passed_on_;
    output_.advance(watermark_);
    has_arrived_.assign(has_arrived_.size(), false);
    arrived_ = 0;
  }
}

/// Returns false if it has stopped in the middle of one.
bool ExchangeReceiver::read_parcels(Work& budget) {
  for (std::size_t tried = 0; tried < has_arrived_.size(); ++tried, from_ = (from_ + 1) % has_arrived_.size()) {
    while (const Parcel* parcel = has_arrived_[from_] ? nullptr : exchange_.try_peek(from_, shard_)) {
      if (!reader_.read(*parcel, shard_, output_, budget)) return false;
      has_arrived_[from_] = parcel->has_watermark;
      if (parcel->has_watermark && arrived_++ == 0) {
        watermark_ = {parcel->frontier, {}, parcel->ends_turn};
        closing_ = parcel->closing;
      }
      exchange_.release(from_, shard_);
      --budget;
    }
  }
  return true;
}

}  // namespace weir
