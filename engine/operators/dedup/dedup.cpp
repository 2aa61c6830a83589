#include "operators/dedup/dedup.hpp"

#include <new>
#include <utility>

namespace weir {

Dedup::Dedup(const DedupPlan& plan, const OperatorContext& context)
    : plan_(plan),
      account_(context.pool),
      evaluator_(context.expressions),
      codec_(plan.row_cells, plan.row_cells.size()),
      candidates_(account_, sizeof(void*)),
      rows_(plan.row_cells.size()) {}

Dedup::~Dedup() {
  for (KeyMap::Item* key = candidates_.oldest(); key != nullptr; key = key->newer) drop(key);
}

void Dedup::push(const Batch& batch) {
  if (batch.ends_keys) {
    step_ = *batch.step;
    next_key_ = candidates_.oldest();
    is_passing_on_ = next_key_ != nullptr;
    return;
  }
  evaluator_.begin(batch.columns, batch.rows);
  keys_.pack(evaluator_.evaluate(plan_.key), batch.rows);
  copies_.pack(codec_.columns_of(batch), batch.rows);
  for (std::size_t i = 0; i < batch.rows.size(); ++i) {
    keys_.prefetch_ahead(candidates_, i);
    offer(candidates_.find_or_insert(keys_.key(i), keys_.hash(i))->payload<Candidate*>(), copies_[i],
          batch.masks != nullptr ? batch.masks[batch.rows[i]] : 1);
  }
}

void Dedup::offer(Candidate*& first, std::string_view copy, std::uint64_t mask) {
  // The stored rows that a frame points to have sixteen readable bytes from any cell on.
  const std::size_t size_bytes = sizeof(Candidate) + copy.size() + sizeof(Text);
  for (Candidate** link = &first; *link != nullptr && mask != 0;) {
    Candidate& other = **link;
    if ((other.mask & mask) != 0) is_earlier(copy.data(), other.copy()) ? other.mask &= ~mask : mask &= ~other.mask;
    if (other.mask != 0) {
      link = &other.next;
    } else {
      *link = other.next;
      account_.give(&other, other.size_bytes);
    }
  }
  if (mask == 0) return;
  first = new (account_.take(size_bytes)) Candidate{first, mask, size_bytes};
  copy_bytes(first->copy(), copy.data(), copy.size());
}

/// By time, then arrival, of each stream's row in turn. Padding comes after every row, as nulls do in ORDER BY.
bool Dedup::is_earlier(const char* copy, const char* other) const noexcept {
  for (const std::size_t cells : plan_.row_cells) {
    if (is_null_cell(copy) != is_null_cell(other)) return is_null_cell(other);
    if (!is_null_cell(copy)) {
      const auto order = [cells](const char* row) {
        return std::pair(cell_number(skip_cell(row)), cell_number(skip_cells(cell_text(row).data(), cells - 1)));
      };
      if (order(copy) != order(other)) return order(copy) < order(other);
    }
    copy = skip_cells(copy, 2);
    other = skip_cells(other, 2);
  }
  return false;
}

bool Dedup::work(Work& budget) {
  while (is_passing_on_) {
    if (!can_emit(budget)) return false;
    if (next_key_ != nullptr) {
      emit_some();
      budget -= batch_rows;
      continue;
    }
    for (KeyMap::Item* key = candidates_.oldest(); key != nullptr; key = key->newer) drop(key);
    candidates_.clear();
    is_passing_on_ = false;
    --budget;
  }
  return work_outputs(budget);
}

void Dedup::emit_some() {
  // A key has a candidate for each bit at most.
  constexpr std::size_t most_candidates = 64;
  std::size_t count = 0;
  JoinedRows::Streams padded = 0;
  for (; next_key_ != nullptr && count + most_candidates <= batch_rows; next_key_ = next_key_->newer) {
    for (Candidate* each = next_key_->payload<Candidate*>(); each != nullptr; each = each->next) {
      padded |= FrameCodec::unpack(each->copy(), rows_.streams(), rows_, count);
      masks_[count++] = each->mask;
    }
  }
  emit({.columns = rows_.frame(count, padded),
        .rows = first_rows(count),
        .window = {step_.first.number, step_.first.number},
        .masks = step_.has_masks() ? masks_.data() : nullptr,
        .step = &step_});
}

void Dedup::drop(KeyMap::Item* key) noexcept {
  for (Candidate*& first = key->payload<Candidate*>(); first != nullptr;) {
    Candidate* dropped = std::exchange(first, first->next);
    account_.give(dropped, dropped->size_bytes);
  }
}

}  // namespace weir
