#include "runtime/exchange/exchange_ends.hpp"

#include <cstdint>
#include <span>

namespace weir {

void ExchangeSender::push(const Batch& batch) {
  Parcel& parcel = *exchange_.try_open(shard_);
  Bytes& records = parcel.records[batch.shard];
  records.append_plain(batch.record);
  records.append({batch.content, batch.record.size});
  parcel.bytes += batch.record.size;
  if (parcel.bytes >= Parcel::full_bytes / 4) send();
}

void ExchangeSender::advance(const Watermark& watermark) {
  Parcel& parcel = *exchange_.try_open(shard_);
  parcel.closing.insert(parcel.closing.end(), watermark.closing.begin(), watermark.closing.end());
  ++watermarks_sent_;
  if (watermark.ends_turn) {
    parcel.has_watermark = true;
    parcel.frontier = watermark.frontier;
    return send();
  }
  const Record record{.kind = RecordKind::windows_done,
                      .number = watermark.frontier.first_open,
                      .rows = static_cast<std::uint32_t>(watermark.closing.size())};
  for (Bytes& records : parcel.records) records.append_plain(record);
  parcel.bytes += (parcel.records.size() * sizeof record) + watermark.closing.size_bytes();
  keeps_watermarks_ = keeps_watermarks_ || exchange_.has_spare(shard_);
  if (!keeps_watermarks_ || parcel.bytes >= Parcel::full_bytes / 4) send();
}

void ExchangeSender::flush(Work& budget) noexcept {
  if (!keeps_watermarks_) return;
  send();
  --budget;
}

void ExchangeSender::send() noexcept {
  keeps_watermarks_ = false;
  exchange_.send(shard_);
}

ExchangeReceiver::ExchangeReceiver(Exchange& exchange, std::size_t shard, Operator& output)
    : exchange_(exchange), shard_(shard), output_(output), senders_(exchange.workers()) {
  closing_.reserve(64);
  closing_passed_on_.reserve(64);
}

bool ExchangeReceiver::work(Work& budget) {
  for (;; --budget) {
    if (!read_parcels(budget) || !output_.work(budget)) return false;
    if (arrived_ < senders_.size()) return true;
    closing_passed_on_.swap(closing_);
    watermark_.closing = closing_passed_on_;
    output_.advance(watermark_);
    for (Sender& sender : senders_) sender.has_arrived = false;
    arrived_ = 0;
  }
}

/// Returns false if it has stopped in the middle of one.
bool ExchangeReceiver::read_parcels(Work& budget) {
  for (std::size_t tried = 0; tried < senders_.size(); ++tried, from_ = (from_ + 1) % senders_.size()) {
    Sender& sender = senders_[from_];
    while (const Parcel* parcel = sender.has_arrived ? nullptr : exchange_.try_peek(from_, shard_)) {
      if (!reader_.read(parcel->records[shard_], sender.bytes, output_, budget)) return false;
      --budget;
      if (!take_watermark(*parcel, sender)) continue;
      sender.bytes = sender.closing_runs = 0;
      exchange_.release(from_, shard_);
    }
  }
  return true;
}

bool ExchangeReceiver::take_watermark(const Parcel& parcel, Sender& sender) {
  const Bytes& records = parcel.records[shard_];
  Watermark watermark{parcel.frontier, std::span(parcel.closing).subspan(sender.closing_runs)};
  if (sender.bytes < records.size()) {
    const auto record = load<Record>(records.data() + sender.bytes);
    watermark = {{.first_open = record.number}, watermark.closing.first(record.rows), false};
    sender.bytes += sizeof record;
    sender.closing_runs += record.rows;
  } else if (!parcel.has_watermark) {
    return true;
  }
  sender.has_arrived = true;
  if (arrived_++ == 0) {
    watermark_ = watermark;
    closing_.assign(watermark.closing.begin(), watermark.closing.end());
  }
  return watermark.ends_turn || (sender.bytes == records.size() && !parcel.has_watermark);
}

}  // namespace weir
