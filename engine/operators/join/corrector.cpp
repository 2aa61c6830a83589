#include "operators/join/corrector.hpp"

#include <bit>
#include <utility>

namespace weir {

Corrector::Corrector(const Plan& plan, const Timeline& timeline, const StreamStates& streams, ShardOutputs& outputs,
                     WindowScan& scan, JoinedRows& joined, Account& account)
    : plan_(plan),
      timeline_(timeline),
      streams_(streams),
      outputs_(outputs),
      scan_(scan),
      joined_(joined),
      old_padded_(account, plan.streams.size() * sizeof(StoredRow)),
      kept_padded_(account, 0) {
  passes_.reserve(8);
}

void Corrector::choose_passes() {
  if (outputs_.serves(plain_scans)) {
    // In a plain join of two streams, only the first row of its side can end another's padding. That keeps the rows of
    // a hot key from each joining the whole key again.
    const bool is_plain_pair = streams_.size() == 2 && !plan_.streams[1].condition;
    if (plan_.has_outer_join() && !(is_plain_pair && has_other_row(stream_))) {
      passes_ = {Pass::note_old_padded, Pass::spare_kept_padded, Pass::take_back_padded, Pass::add_new};
    } else if (!plan_.has_outer_join() || (!has_null_cell(key_.cells) && has_other_row(1 - stream_))) {
      passes_ = {Pass::add_its_matches};
    } else if (stream_ == 0 ? keeps_left(plan_.streams[1].kind) : keeps_right(plan_.streams[1].kind)) {
      passes_ = {Pass::add_it_padded};
    }
  }
  if (outputs_.serves(dedup_scans)) passes_.insert(passes_.end(), {Pass::take_back_earliest, Pass::add_earliest});
}

/// Whether the window holds a row of this stream with the key, beside the late one.
bool Corrector::has_other_row(std::size_t stream) const noexcept {
  const Window window = timeline_.grid().window(windows_.first);
  Candidates candidates;
  candidates.open(streams_[stream], key_.hash, {window.start, window.end - 1});
  Work budget = unlimited_work;
  while (const StoredRow* row = candidates.next(streams_[stream], key_.cells, budget)) {
    if (row->cells != row_.cells) return true;
  }
  return false;
}

void Corrector::start(std::size_t stream, StoredRow row, Range closed_windows) {
  stream_ = stream;
  row_ = row;
  key_ = JoinKey::of(row.cells, plan_.key_cells);
  windows_ = closed_windows;
}

bool Corrector::correct(Work& budget) {
  for (; !done(); ++windows_.first) {
    if (passes_.empty()) choose_passes();
    for (; pass_ < passes_.size(); ++pass_) {
      if (!run(passes_[pass_], budget)) return false;
      pass_started_ = false;
      --budget;
    }
    pass_ = 0;
    passes_.clear();
    kept_padded_.clear();
  }
  return true;
}

bool Corrector::run(Pass pass, Work& budget) {
  const bool dedups = pass == Pass::take_back_earliest || pass == Pass::add_earliest;
  const bool takes_back = pass == Pass::take_back_earliest || pass == Pass::take_back_padded;
  const Delivery delivery{dedups ? dedup_scans : plain_scans, timeline_.grid().window(windows_.first),
                          takes_back ? -1 : 1, true};
  if (pass == Pass::take_back_padded) return take_back_padded(delivery, budget);
  if (pass == Pass::add_it_padded) {
    if (budget <= 0 || outputs_.is_blocked()) return false;
    joined_.add_alone(stream_, row_);
    outputs_.deliver(joined_, delivery);
    return true;
  }

  if (!std::exchange(pass_started_, true)) {
    if (pass == Pass::add_its_matches) {
      scan_.start_row(delivery.window, stream_, row_, key_);
    } else {
      scan_.start_key(delivery.window, key_, takes_back || pass == Pass::note_old_padded ? row_.cells : nullptr);
    }
  }
  while (!scan_.done()) {
    if (budget <= 0 || outputs_.is_blocked()) return false;
    scan_.fill(joined_, budget);
    if (!dedups && pass != Pass::add_its_matches) sift(pass);
    outputs_.deliver(joined_, delivery);
  }
  return outputs_.deliver_earliest(delivery, budget);
}

bool Corrector::take_back_padded(const Delivery& delivery, Work& budget) {
  while (!old_padded_.empty()) {
    if (budget <= 0 || outputs_.is_blocked()) return false;
    for (; !old_padded_.empty() && !joined_.full(); --budget) {
      joined_.add({&old_padded_.oldest()->payload<StoredRow>(), joined_.streams()});
      old_padded_.erase(old_padded_.oldest());
    }
    outputs_.deliver(joined_, delivery);
  }
  return true;
}

void Corrector::sift(Pass pass) {
  std::size_t kept = 0;
  for (std::size_t row = 0; row < joined_.size(); ++row) {
    if (!is_delivered(pass, row)) continue;
    for (std::size_t stream = 0; stream < joined_.streams(); ++stream) {
      joined_.set(kept, stream, {joined_.cells(row, stream), joined_.time(row, stream)});
    }
    ++kept;
  }
  joined_.resize(kept);
}

bool Corrector::is_delivered(Pass pass, std::size_t row) {
  if (joined_.cells(row, stream_) == row_.cells) return pass == Pass::add_new;
  identity_.clear();
  bool is_padded = false;
  for (std::size_t stream = 0; stream < joined_.streams(); ++stream) {
    is_padded = is_padded || joined_.cells(row, stream) == nullptr;
    append_cell(identity_, std::bit_cast<std::int64_t>(joined_.cells(row, stream)));
  }
  if (!is_padded) return false;

  if (pass == Pass::add_new) return kept_padded_.find(identity_.view()) == nullptr;
  if (pass == Pass::note_old_padded) {
    StoredRow* rows = &old_padded_.find_or_insert(identity_.view())->payload<StoredRow>();
    for (std::size_t stream = 0; stream < joined_.streams(); ++stream) {
      rows[stream] = {joined_.cells(row, stream), joined_.time(row, stream)};
    }
  } else if (KeyMap::Item* item = old_padded_.find(identity_.view())) {
    old_padded_.erase(item);
    kept_padded_.find_or_insert(identity_.view());
  }
  return false;
}

}  // namespace weir
