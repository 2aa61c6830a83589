#include "runtime/scheduler/worker.hpp"

#include <algorithm>
#include <utility>

namespace weir {

Exchange::Exchange(std::size_t worker_count, std::size_t ring_batches) : workers(worker_count) {
  const std::size_t batches = std::max<std::size_t>(ring_batches, 1);
  for (std::size_t pair = 0; pair < workers * workers; ++pair) row_channels.emplace_back(batches, workers);
  for (std::size_t worker = 0; worker < workers; ++worker) results.emplace_back(batches, 2 * outbox_bytes);
}

Worker::Worker(Stages& stages, Exchange& exchange, std::size_t index)
    : stages_(stages),
      exchange_(exchange),
      index_(index),
      chunk_(stages.chunks[index]),
      desk_(stages.desks[index]),
      shard_(stages.shards[index]),
      results_(exchange.results[index]),
      batches_(exchange.workers) {
  for (std::size_t other = 0; other < exchange.workers; ++other) {
    outgoing_.push_back(&exchange.rows(index, other));
    incoming_.push_back(&exchange.rows(other, index));
  }
  desk_.packer.fill(batches_);
  if (stages.options.measure) hot_key_ = std::make_unique<HotKey>(stages.plan);
}

bool Worker::step(Work budget) {
  if (!stages_.options.measure) return work(budget);
  busy_.start();
  const bool moved = work(budget);
  moved ? busy_.stop() : busy_.cancel();
  return moved;
}

void Worker::describe(ShardStats& stats) const {
  std::uint64_t bytes_taken = 0;
  std::uint64_t bytes_pending = 0;
  for (const Channel<ShardBatch>* channel : incoming_) {
    stats.ring_fill = std::max(stats.ring_fill, channel->fill());
    bytes_taken += channel->bytes_released();
    bytes_pending += channel->bytes_on_the_way();
  }
  // Counting each row on its way would cost more than this figure is worth.
  const std::uint64_t row_bytes = stats.rows > 0 ? bytes_taken / stats.rows : 0;
  stats.pending_rows = bytes_pending / std::max(row_bytes, sizeof(RowHeader));
  stats.rows += stats.pending_rows;
  stats.busy = busy_.total();
  if (!hot_key_) return;
  stats.hot_key = hot_key_->key();
  stats.hot_key_share = hot_key_->share();
}

bool Worker::work(Work budget) {
  // Rows that are on their way come before new ones: that keeps them in the cache, and leaves the parsing to
  // whichever worker has less to do.
  bool moved = take_turn(budget);
  const bool shard_moved = run_shard(budget);
  moved = (index_ == 0 && run_merger(budget)) || moved;
  if (shard_moved && shard_.is_behind()) return true;
  if (ticket_ || (shard_moved && accept_batch()) || !claim()) return moved || shard_moved;
  take_turn(budget);
  return true;
}

bool Worker::claim() {
  // With an empty batch in hand for every shard, a turn can always be sent, so no cycle of waiting can form.
  for (std::size_t shard = 0; shard < batches_.size(); ++shard) batches_[shard] = outgoing_[shard]->try_open();
  wants_input_ = std::ranges::count(batches_, nullptr) == 0 && !stages_.intake.has_ended();
  if (!wants_input_) return false;
  const TimePoint time = stages_.now_if_needed();
  if (exchange_.claiming.exchange(true, std::memory_order_acquire)) return false;
  if (stages_.dispatcher.claim(chunk_, time)) ticket_ = exchange_.tickets++;
  exchange_.claiming.store(false, std::memory_order_release);
  if (!ticket_) return false;
  wants_input_ = false;
  chunk_.decode();
  return true;
}

bool Worker::take_turn(Work budget) {
  if (!ticket_ || exchange_.turn.load(std::memory_order_acquire) != *ticket_) return false;
  if (!std::exchange(is_settled_, true)) chunk_.settle();
  const TimePoint now = stages_.now_if_needed();
  if (!stages_.intake.is_ready(chunk_.arrival, desk_, now)) return false;
  is_settled_ = false;
  const Work rows = chunk_.arrival.batch != nullptr ? static_cast<Work>(chunk_.arrival.batch->rows) : 0;
  const bool counts = stages_.intake.take_turn(chunk_.arrival, desk_, now, budget + (4 * rows));
  if (chunk_.arrival.request != 0) exchange_.served_request.store(chunk_.arrival.request, std::memory_order_release);
  exchange_.turn.store(*ticket_ + 1, std::memory_order_release);
  ticket_.reset();
  if (!counts) return true;
  stages_.intake.route(chunk_.arrival, desk_);
  for (std::size_t shard = 0; shard < outgoing_.size(); ++shard) outgoing_[shard]->send(batches_[shard]->rows.size());
  return true;
}

/// Every shard takes the turns in the same order, whichever ring they come by.
bool Worker::accept_batch() {
  if (shard_.is_behind() || shard_.outputs().is_blocked()) return false;
  for (Channel<ShardBatch>* channel : incoming_) {
    ShardBatch* batch = channel->try_peek();
    if (batch == nullptr || batch->frontier.turn != turns_accepted_ + 1) continue;
    if (hot_key_) hot_key_->sample(*batch);
    shard_.accept(*batch);
    const std::size_t bytes = batch->rows.size();
    batch->clear();
    channel->release(bytes);
    ++turns_accepted_;
    return true;
  }
  return false;
}

bool Worker::run_shard(Work budget) {
  bool moved = accept_batch();
  if (shard_.has_work() && !shard_.outputs().is_blocked()) {
    shard_.step(budget);
    moved = true;
  }
  if (shard_.outbox().empty()) return moved;
  Bytes* records = results_.try_open();
  if (records == nullptr) return moved;
  std::swap(*records, shard_.outbox());
  results_.send(0);
  return true;
}

bool Worker::run_merger(Work budget) {
  Merger& merger = *stages_.merger;
  bool moved = false;
  for (bool took = true; took && budget > 0;) {
    took = false;
    for (std::size_t shard = 0; shard < exchange_.workers; ++shard) {
      Channel<Bytes>& channel = exchange_.results[shard];
      Bytes* records = merger.has_room(shard) ? channel.try_peek() : nullptr;
      if (records == nullptr) continue;
      merger.take(shard, *records);
      channel.release(0);
      took = true;
    }
    moved = ((took || merger.has_work()) && merger.step(budget)) || took || moved;
  }
  return moved;
}

}  // namespace weir
