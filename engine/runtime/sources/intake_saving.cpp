#include <algorithm>

#include "runtime/sources/intake.hpp"

// The intake's part of a checkpoint. Tables are no part of it: they are read again.

namespace weir {
namespace {

void save_feed(Bytes& to, const Feed& feed) {
  save_text(to, feed.reader->mark());
  save_numbers(to, feed.ended);
  feed.gate.save(to);
  save_numbers(to, feed.latest, feed.seen.has_value());
  if (feed.seen) save_items(to, *feed.seen);
  if (feed.acknowledger != nullptr) feed.acknowledger->save(to);
}

void restore_feed(Saved& saved, Feed& feed, Gate& gate) {
  feed.reader->resume(saved.text());
  saved.read(feed.ended);
  feed.gate.restore(saved);
  if (saved.version() > 1) {
    saved.read(feed.latest);
  } else {
    // Only a single file needs this number, and it is the only feed of its source.
    const InputCounts& counts = gate.counts(false, feed.index);
    feed.gate.rows = counts.accepted.get() + counts.late.get() + counts.duplicate.get() + counts.rejected.get();
  }
  if (saved.number<bool>()) saved.read_items(gate.seen_by(feed));
  if (feed.acknowledger != nullptr) feed.acknowledger->restore(saved);
  feed.end_claimed.set(feed.ended);
  feed.watermark.set(feed.counted_watermark());
  feed.is_restored = true;
}

}  // namespace

std::vector<Feed*> Intake::feeds_of(std::size_t stream) const {
  std::vector<Feed*> found;
  for (const auto& feed : feeds_.all()) {
    if (!feed->is_table && feed->index == stream) found.push_back(feed.get());
  }
  return found;
}

void Intake::save() {
  Snapshot& snapshot = snapshots_[frontier_.is_last ? 1 : 0];
  snapshot.commits = receipts_.commits(progress(), handover_.can_replay());
  Bytes& to = snapshot.state;
  to.clear();
  save_numbers(to, is_finished_, watermark_, shown_watermark_.get());
  save_numbers(to, frontier_.watermark, frontier_.first_open, frontier_.needed_from);
  for (std::size_t stream = 0; stream < plan_.streams.size(); ++stream) {
    gate_.save_counts(stream, to);
    const std::vector<Feed*> feeds = feeds_of(stream);
    save_numbers(to, feeds.size());
    for (const Feed* feed : feeds) save_feed(to, *feed);
  }
  waiting_.save(to);
  if (schedule_) schedule_->save(to);
  if (sequencer_) sequencer_->save(to);
}

bool Intake::restore(Saved& saved, TimePoint now) {
  const bool is_finished = saved.number<bool>();
  saved.read(watermark_);
  shown_watermark_.set(saved.number());
  saved.read(frontier_.watermark, frontier_.first_open, frontier_.needed_from);
  for (std::size_t stream = 0; stream < plan_.streams.size(); ++stream) {
    gate_.restore_counts(stream, saved);
    // A topic may have gained partitions.
    const std::vector<Feed*> feeds = feeds_of(stream);
    const auto count = saved.number<std::size_t>();
    Saved::require(count <= feeds.size());
    for (Feed* feed : std::span(feeds).first(count)) {
      restore_feed(saved, *feed, gate_);
      // As after a checkpoint of version 1, which took no lag for a lag of zero.
      accepts_old_rows_ = accepts_old_rows_ || (!feed->ended && feed->watermark.get() < watermark_);
    }
  }
  waiting_.restore(saved, now);
  if (schedule_) schedule_->restore(saved);
  if (sequencer_) sequencer_->restore(saved);
  handover_.keep_state();
  is_changed_ = false;
  return is_finished;
}

}  // namespace weir
