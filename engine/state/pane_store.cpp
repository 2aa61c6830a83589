#include "state/pane_store.hpp"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "state/prefetch.hpp"
#include "state/sizes.hpp"

namespace weir {
namespace {

std::size_t offset_bytes(unsigned pane_shift) noexcept { return (pane_shift + 7) / 8; }

}  // namespace

PaneStore::PaneStore(Account& account, unsigned pane_shift, std::size_t flag_bytes)
    : account_(account),
      pane_shift_(pane_shift),
      offset_mask_((std::uint64_t{1} << pane_shift) - 1),
      prefix_bytes_(row_overhead(pane_shift, flag_bytes) - 1),
      panes_(&account) {}

PaneStore::~PaneStore() {
  for (auto& [number, pane] : panes_) {
    while (Slab* slab = pane.first) {
      pane.first = slab->next;
      account_.give(slab, slab->size_bytes);
    }
  }
}

unsigned PaneStore::pane_shift_for(std::int64_t span) noexcept {
  const auto bits = static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(span)));
  return std::max(bits, 8U) - 5;
}

std::size_t PaneStore::row_overhead(unsigned pane_shift, std::size_t flag_bytes) noexcept {
  return 1 + offset_bytes(pane_shift) + flag_bytes;
}

const char* PaneStore::append_run(const char* rows, const char* end) {
  const std::uint32_t stream = load<RowHeader>(rows).stream;
  const unsigned pane_shift = pane_shift_;
  const std::uint64_t offset_mask = offset_mask_;
  const std::size_t overhead = 1 + prefix_bytes_;
  // Such a row's size, time and flags are one word, and its cells one wide copy.
  const std::size_t short_row = overhead <= sizeof offset_mask ? wide_copy_bytes + 1 : 0;

  // Finding all the panes first keeps each row from waiting for the one before.
  std::array<Pane*, 128> panes;
  std::size_t count = 0;
  for (const char* at = rows; at != end && count < panes.size(); ++count) {
    prefetch_further_on(at);
    const auto header = load<RowHeader>(at);
    if (header.stream != stream) break;
    panes[count] = &pane_numbered(header.time >> pane_shift);
    at += sizeof header + header.size;
  }
  for (Pane* pane : std::span(panes).first(count)) {
    const auto header = load<RowHeader>(rows);
    const char* cells = rows + sizeof header;
    rows = cells + header.size;
    char* at = pane->end;
    if (header.size >= short_row || static_cast<std::size_t>(pane->limit - at) < header.size + most_overhead ||
        pane->caught_up != 0) [[unlikely]] {
      append_to(*pane, header.time, {cells, header.size});
      continue;
    }
    pane->end = at + overhead + header.size;
    ++pane->rows;
    prefetch_further_on(at);
    store(at, ((static_cast<std::uint64_t>(header.time) & offset_mask) << 8U) | header.size);
    std::memcpy(at + overhead, cells, wide_copy_bytes);
  }
  rows_ += count;
  return rows;
}

PaneStore::Pane* PaneStore::open_pane(std::int64_t number) {
  const std::size_t before = panes_.size();
  Pane& pane = panes_.try_emplace(panes_.end(), number)->second;
  if (panes_.size() > before) {
    pane.number = number;
    oldest_ = std::min(oldest_, number);
    for (const Follower follower : {joining, padding}) {
      if (number <= queues_[follower].reached) pane.caught_up |= static_cast<std::uint8_t>(1U << follower);
    }
  }
  return recent_[recent_slot(number)] = &pane;
}

void PaneStore::add_slab(Pane& pane, std::size_t cell_bytes) {
  static_assert(sizeof(Slab) + most_overhead == sizes::slab_overhead_bytes + wide_copy_bytes);
  static_assert(sizeof(Pane) + (5 * sizeof(void*)) <= sizes::pane_bytes);
  const std::size_t needed = sizeof(Slab) + cell_bytes + most_overhead;
  // Wide rows get a slab that several of them fill.
  const std::size_t wanted = std::min(needed * std::min(pane.slabs + 1, sizes::growing_slabs), Pool::whole_block);
  const std::size_t size = Pool::piece_bytes(std::max({sizes::usual_slab_bytes(pane.slabs), wanted, needed}));
  auto* slab = new (account_.take(size)) Slab{nullptr, static_cast<std::uint32_t>(size), 0};
  if (pane.last == nullptr) {
    pane.first = slab;
    pane.cursors.fill({slab, slab->begin()});
  } else {
    pane.last->used_bytes = static_cast<std::uint32_t>(pane.end - pane.last->begin());
    pane.last->next = slab;
  }
  pane.last = slab;
  pane.end = slab->begin();
  pane.limit = reinterpret_cast<char*>(slab) + size;
  ++pane.slabs;
}

void PaneStore::wake_followers(Pane& pane) noexcept {
  for (const Follower follower : {joining, padding}) {
    if ((pane.caught_up & (1U << follower)) != 0) enqueue(follower, pane);
  }
  pane.caught_up = 0;
}

void PaneStore::enqueue(Follower follower, Pane& pane) noexcept {
  Queue& queue = queues_[follower];
  pane.next_in_queue[follower] = nullptr;
  (queue.first != nullptr ? queue.last->next_in_queue[follower] : queue.first) = &pane;
  queue.last = &pane;
}

void PaneStore::follow_to(Follower follower, std::int64_t time) noexcept {
  const std::int64_t number = time >> pane_shift_;
  Queue& queue = queues_[follower];
  if (number <= queue.reached) return;
  for (auto it = panes_.upper_bound(queue.reached); it != panes_.end() && it->first <= number; ++it) {
    enqueue(follower, it->second);
  }
  queue.reached = number;
}

std::int64_t PaneStore::peek_time(const Pane& pane, Cursor cursor) const noexcept {
  StoredRow row{};
  read_pane(pane, cursor, {&row, 1}, highest_int);
  return row.time;
}

std::size_t PaneStore::read_pane(const Pane& pane, Cursor& cursor, std::span<StoredRow> rows,
                                 std::int64_t before) const noexcept {
  const std::int64_t pane_start = pane.number << pane_shift_;
  const std::uint64_t offset_mask = offset_mask_;
  const std::size_t prefix_bytes = prefix_bytes_;
  std::size_t count = 0;
  for (;; cursor = {cursor.slab->next, cursor.slab->next->begin()}) {
    const bool is_last = cursor.slab == pane.last;
    const char* end = is_last ? pane.end : cursor.slab->begin() + cursor.slab->used_bytes;
    char* at = cursor.at;
    // Slabs are short and were written long ago, so the next one is fetched while this one is read.
    const std::uintptr_t ahead =
        is_last ? 0
                : reinterpret_cast<std::uintptr_t>(cursor.slab->next) - reinterpret_cast<std::uintptr_t>(cursor.slab);
    for (; at != end && count < rows.size(); ++count) {
      prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(at) + ahead));
      const std::string_view sized = cell_text(at);
      char* prefix = at + (sized.data() - at);
      const std::int64_t time = pane_start + static_cast<std::int64_t>(load<std::uint64_t>(prefix) & offset_mask);
      if (time >= before) break;
      rows[count] = {prefix + prefix_bytes, time};
      at = prefix + prefix_bytes + sized.size();
    }
    cursor.at = at;
    if (at != end || is_last) return count;
  }
}

std::size_t PaneStore::take(Follower follower, std::span<StoredRow> rows, std::int64_t before) noexcept {
  Pane* pane = queues_[follower].first;
  if (pane == nullptr) return 0;
  const std::size_t count = read_pane(*pane, pane->cursors[follower], rows, before);
  if (pane->cursors[follower].at == pane->end) {
    queues_[follower].first = pane->next_in_queue[follower];
    pane->caught_up |= static_cast<std::uint8_t>(1U << follower);
  }
  return count;
}

std::size_t PaneStore::read(Scan& scan, std::span<StoredRow> rows, Work& budget) const noexcept {
  const auto found = panes_.lower_bound(scan.from >> pane_shift_);
  --budget;
  if (found == panes_.end() || found->first > ((scan.before - 1) >> pane_shift_)) {
    scan.from = scan.before;
    return 0;
  }
  const Pane& pane = found->second;
  if (scan.cursor.slab == nullptr) {
    scan.cursor = {pane.first, pane.first->begin()};
    scan.from = std::max(scan.from, pane.number << pane_shift_);
  }
  const std::size_t seen = read_pane(pane, scan.cursor, rows, highest_int);
  budget -= static_cast<Work>(seen / 4);
  std::size_t kept = 0;
  for (const StoredRow& row : rows.first(seen)) {
    const bool inside = row.time >= scan.from && row.time < scan.before;
    rows[kept] = row;
    kept += inside ? 1 : 0;
  }
  if (scan.cursor.at == pane.end) scan = {(pane.number + 1) << pane_shift_, scan.before};
  return kept;
}

/// Only rows that fell between two windows are dropped before their follower has had them.
void PaneStore::leave_queues(const Pane& pane) noexcept {
  for (const Follower follower : {joining, padding}) {
    Queue& queue = queues_[follower];
    Pane* before = nullptr;
    for (Pane* at = queue.first; at != nullptr; before = std::exchange(at, at->next_in_queue[follower])) {
      if (at != &pane) continue;
      (before != nullptr ? before->next_in_queue[follower] : queue.first) = at->next_in_queue[follower];
      if (queue.last == at) queue.last = before;
      break;
    }
  }
}

void PaneStore::drop_before(std::int64_t time, Work& budget) noexcept {
  constexpr Work slab_cost = 4;
  while (has_pane_before(time)) {
    Pane& pane = panes_.begin()->second;
    if (pane.slabs > 0) {
      // Out of reach first: its slabs may take several calls to free, and a new row for its time needs a new pane.
      leave_queues(pane);
      Pane*& recent = recent_[recent_slot(pane.number)];
      if (recent == &pane) recent = nullptr;
      rows_ -= pane.rows;
      pane.slabs = 0;
      auto node = panes_.extract(panes_.begin());
      node.key() = oldest_ = lowest_int;
      panes_.insert(panes_.begin(), std::move(node));
    }
    for (; pane.first != nullptr; budget -= slab_cost) {
      if (budget <= 0) return;
      Slab* slab = std::exchange(pane.first, pane.first->next);
      account_.give(slab, slab->size_bytes);
    }
    panes_.erase(panes_.begin());
    oldest_ = panes_.empty() ? highest_int : panes_.begin()->first;
  }
}

void PaneStore::save(Bytes& to) const {
  save_numbers(to, offset_bytes(pane_shift_), prefix_bytes_);
  for (const auto& [number, pane] : panes_) {
    // A pane that is being dropped has no slabs to its name.
    for (Slab* slab = pane.slabs > 0 ? pane.first : nullptr; slab != nullptr; slab = slab->next) {
      save_text(to, {slab->begin(), slab == pane.last ? pane.end : slab->begin() + slab->used_bytes});
      save_numbers(to, number << pane_shift_);
    }
  }
  save_text(to, {});
}

void PaneStore::read_saved(Saved& saved, const std::function<void(const SavedRow&)>& take) {
  const auto time_bytes = saved.number<std::size_t>();
  const auto prefix_bytes = saved.number<std::size_t>();
  Saved::require(time_bytes <= sizeof(std::int64_t) && time_bytes <= prefix_bytes);
  for (std::string_view slab = saved.text(); !slab.empty(); slab = saved.text()) {
    const std::int64_t pane_start = saved.number();
    while (!slab.empty()) {
      const std::string_view sized = cell_text(slab.data());
      const auto start = static_cast<std::size_t>(sized.data() - slab.data());
      Saved::require(start + prefix_bytes + sized.size() <= slab.size());
      std::int64_t offset = 0;
      std::memcpy(&offset, sized.data(), time_bytes);
      take({pane_start + offset, slab.substr(start + time_bytes, prefix_bytes - time_bytes),
            slab.substr(start + prefix_bytes, sized.size())});
      slab.remove_prefix(start + prefix_bytes + sized.size());
    }
  }
}

void PaneStore::restore(const SavedRow& row) {
  Saved::require(row.flags.size() == prefix_bytes_ - offset_bytes(pane_shift_));
  std::ranges::copy(row.flags, append(row.time, row.cells).cells - row.flags.size());
}

}  // namespace weir
