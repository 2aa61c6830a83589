#include "operators/corrector.hpp"

#include <bit>
#include <utility>

namespace weir {

Corrector::Corrector(const Plan& plan, const Timeline& timeline, ShardOutputs& outputs, WindowScan& scan,
                     JoinedRows& joined, Account& account)
    : plan_(plan),
      timeline_(timeline),
      outputs_(outputs),
      scan_(scan),
      joined_(joined),
      old_padded_(account, plan.streams.size() * sizeof(StoredRow)),
      kept_padded_(account, 0) {
  if (outputs.serves(plain_scans) && plan.has_outer_join()) {
    passes_ = {Pass::note_old_padded, Pass::spare_kept_padded, Pass::take_back_padded, Pass::add_new};
  } else if (outputs.serves(plain_scans)) {
    passes_ = {Pass::add_its_matches};
  }
  if (outputs.serves(dedup_scans)) {
    passes_.push_back(Pass::take_back_earliest);
    passes_.push_back(Pass::add_earliest);
  }
}

void Corrector::start(std::size_t stream, StoredRow row, Range closed_windows) {
  stream_ = stream;
  row_ = row;
  key_ = JoinKey::of(row.cells, plan_.key_cells);
  windows_ = closed_windows;
}

bool Corrector::correct(Work& budget) {
  for (; !done(); ++windows_.first) {
    for (; pass_ < passes_.size(); ++pass_) {
      if (!run(passes_[pass_], budget)) return false;
      pass_started_ = false;
      --budget;
    }
    pass_ = 0;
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
