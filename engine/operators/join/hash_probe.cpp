#include "operators/join/hash_probe.hpp"

#include <algorithm>
#include <bit>

#include "types/multiversion.hpp"
#include "vector/short_cell.hpp"

namespace weir {
namespace {

/// Keeps the rows whose entry is no lower than `oldest`, and returns how many.
std::size_t keep_open(std::uint16_t* rows, std::uint32_t* entries, std::size_t count, std::uint32_t oldest) noexcept {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint32_t entry = entries[i];
    rows[kept] = rows[i];
    entries[kept] = entry;
    kept += entry >= oldest ? 1 : 0;
  }
  return kept;
}

/// Lists the rows whose hash has a chain that ends in an entry from `oldest` on, each with that entry. Returns how many
/// there are.
WEIR_MULTIVERSION std::size_t find_chains(const RowTable::Slots table, const std::uint32_t* hashes, RowNumbers rows,
                                          std::uint32_t oldest, std::uint16_t* open_rows,
                                          std::uint32_t* entries) noexcept {
  // The first pass has no branch. It leaves the few rows whose first slot has another chain to the second.
  std::array<std::uint16_t, batch_rows + 1> displaced;
  std::uint16_t* next_displaced = displaced.data();
  std::size_t open = 0;
  const std::uint32_t tag_bits = ~table.mask;
  const std::uint32_t wanted = table.mask + 1 - oldest;
  each_row(rows, [&](std::size_t row) {
    const std::uint32_t hash = hashes[row];
    const std::uint32_t slot = table.slots[hash & table.mask];
    const std::uint32_t entry = slot ^ (hash & tag_bits);
    *next_displaced = open_rows[open] = static_cast<std::uint16_t>(row);
    entries[open] = entry;
    open += entry - oldest < wanted ? 1 : 0;
    next_displaced += std::min(slot, entry & tag_bits) != 0 ? 1 : 0;
  });
  for (const std::uint16_t row : std::span(displaced.data(), next_displaced)) {
    open_rows[open] = row;
    open += (entries[open] = table.of(hashes[row], 1) & table.mask) >= oldest ? 1 : 0;
  }
  return open;
}

/// One link of some chains.
struct Links {
  const std::int64_t* keys;
  const std::uint16_t* rows;
  /// Each is moved on to the next in its chain.
  std::uint32_t* entries;
  std::size_t count;
  /// Where the entries' rows go, or 0 for one with another key.
  std::int64_t* found;
};

struct LinksFound {
  bool has_misses;
  bool goes_on;
};

WEIR_MULTIVERSION LinksFound follow_links(const RowTable& table, const Links links, std::size_t key_cells) noexcept {
  const std::int64_t* const cells = table.cells();
  const std::uint32_t* const next = table.links();
  // Nearly all keys with one hash are the same. The first pass only finds out whether all are short and the same.
  VectorWord differences{};
  unsigned key_sizes = 0;
  std::uint32_t goes_on = 0;
  for (std::size_t i = 0; i < links.count; ++i) {
    const std::uint32_t entry = links.entries[i];
    const char* const own = row_at(links.found[i] = cells[entry]);
    const char* const key = row_at(links.keys[links.rows[i]]);
    const auto size = load<std::uint8_t>(key);
    key_sizes |= size;
    differences |= (load<VectorWord>(key) ^ load<VectorWord>(own)) & short_cell_mask(size);
    goes_on |= links.entries[i] = next[entry];
  }
  bool has_misses = false;
  if (key_cells == 1 && key_sizes < sizeof(Text) && (differences[0] | differences[1]) == 0)
    return {false, goes_on != 0};
  for (std::size_t i = 0; i < links.count; ++i) {
    const std::string_view key = leading_cells(row_at(links.keys[links.rows[i]]), key_cells);
    // Null equals nothing, so its chain, however long, is of no use.
    const bool is_null = key_cells == 1 ? is_null_cell(key.data()) : has_null_cell(key);
    if (is_null) links.entries[i] = 0;
    if (!is_null && starts_with_key(row_at(links.found[i]), key)) continue;
    links.found[i] = 0;
    has_misses = true;
  }
  return {has_misses, goes_on != 0};
}

/// Leaves in `masks` the windows that `others` also have. Returns whether any is left with none.
WEIR_MULTIVERSION bool meet_bits(std::uint64_t* masks, const std::uint64_t* others, std::size_t count) noexcept {
  std::uint64_t has_empty = 0;
  for (std::size_t i = 0; i < count; ++i) has_empty |= (masks[i] &= others[i]) == 0 ? 1U : 0U;
  return has_empty != 0;
}

/// The same for spans. If the matches `are_whole`, it also empties the old ones, which an earlier step has found.
WEIR_MULTIVERSION bool meet_spans(std::uint64_t* masks, const std::uint64_t* others, std::size_t count,
                                  bool are_whole) noexcept {
  const std::int64_t lowest = are_whole ? 1 : 0;
  std::uint64_t has_empty = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const WindowSpan span = WindowSpan::of(masks[i]);
    const WindowSpan other = WindowSpan::of(others[i]);
    const WindowSpan both{std::max(span.first, other.first), std::min(span.last, other.last)};
    const std::uint64_t is_empty =
        static_cast<std::uint64_t>(both.first < lowest) | static_cast<std::uint64_t>(both.first > both.last);
    has_empty |= (masks[i] = both.mask() & (is_empty - 1)) == 0 ? 1U : 0U;
  }
  return has_empty != 0;
}

template <typename Item, typename Index>
void gather(Item* to, const Item* from, const Index* indexes, std::size_t count) noexcept {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) to[i] = from[indexes[i]];
}

}  // namespace

HashProbe::HashProbe(const JoinPlan& plan, std::size_t input, const OperatorContext& context, Account& account)
    : plan_(plan),
      input_(plan.inputs[input]),
      is_last_(input + 1 == plan.inputs.size()),
      counts_(context.join_counts),
      evaluator_(context.expressions),
      table_(account),
      by_stretch_(plan.within ? plan.within->upper - plan.within->lower + 1 : 1),
      results_(plan.row_cells.size()),
      notes_earlier_(keeps_left(input_.kind) || (plan.is_later && !plan.has_index)),
      own_matched_(&account) {}

void HashProbe::begin(const PaneStore& store, const StepReader& reader, std::size_t partition) {
  Range times = reader.times();
  if (plan_.within) {
    times = {times.first + std::min<std::int64_t>(plan_.within->lower, 0),
             times.last + std::max<std::int64_t>(plan_.within->upper, 0)};
  }
  scan_ = store.scan(times.first, times.last, partition);
  table_.clear();
  has_read_ = false;
  first_new_entry_ = 1;
  has_masks_ = reader.writes_masks();
  corrects_ = reader.corrects();
}

std::uint32_t HashProbe::hash_near(std::uint32_t hash, std::int64_t time) const noexcept {
  return hash + (static_cast<std::uint32_t>(by_stretch_.floor_divide(time)) * 0x9E37'79B1U);
}

bool HashProbe::build(const PaneStore& store, StepReader& reader, Work& budget) {
  while (!has_read_) {
    if (budget <= 0) return false;
    const RowArrays room = table_.room();
    const std::optional<std::size_t> rows = reader.read(store, scan_, batch_rows, room, plan_.within.has_value());
    for (std::size_t i = 0; plan_.within && i < rows.value_or(0); ++i) {
      room.hashes[i] = hash_near(room.hashes[i], room.times[i]);
    }
    table_.commit(rows.value_or(0));
    if (rows && reader.has_read_old_rows()) first_new_entry_ = static_cast<std::uint32_t>(table_.end());
    budget -= 4 + static_cast<Work>(rows.value_or(0) / 2);
    has_read_ = !rows;
    if (has_read_ && keeps_right(input_.kind)) own_matched_.assign(table_.end(), 0);
  }
  return table_.build(budget);
}

void HashProbe::probe(StepRows& earlier, bool are_old) {
  oldest_entry_ = are_old && is_last_ ? first_new_entry_ : 1;
  earlier_ = &earlier;
  phase_ = Phase::matching;
  stretches_searched_ = 0;
  if (notes_earlier_) std::fill_n(earlier_matched_.begin(), earlier.size, 0);
  open_chains();
}

/// The part of an interval join's range that lies in the stretch that is being searched.
Range HashProbe::times_to_search(std::int64_t time) const noexcept {
  const auto [lower, upper] = *plan_.within;
  const std::int64_t second = by_stretch_.floor_divide(time + upper) * (upper - lower + 1);
  return stretches_searched_ == 0 ? Range{second, time + upper} : Range{time + lower, second - 1};
}

void HashProbe::open_chains() {
  const RowNumbers rows = earlier_->rows;
  const std::uint32_t* hashes = earlier_->hashes.data();
  std::array<std::uint32_t, batch_rows> near;
  if (plan_.within) {
    for (const std::size_t row : rows)
      near[row] = hash_near(hashes[row], times_to_search(earlier_->joined.times(0)[row]).first);
    hashes = near.data();
  }
  open_ = find_chains(table_.slots(), hashes, rows, oldest_entry_, open_rows_.data(), open_entries_.data());
  for (const std::size_t partner : input_.key_partners) {
    if ((earlier_->padded >> partner) % 2 == 0) continue;
    for (std::size_t i = 0; i < open_; ++i) {
      if (earlier_->joined.cells(open_rows_[i], partner) == nullptr) open_entries_[i] = 0;
    }
    open_ = keep_open(open_rows_.data(), open_entries_.data(), open_, 1);
  }
}

/// Gives these results their masks, and takes the row from those that no window holds. Returns whether there are any.
bool HashProbe::meet_masks(std::size_t first, std::size_t end) noexcept {
  const std::size_t count = end - first;
  std::uint64_t* const masks = &results_.masks[first];
  std::array<std::uint64_t, batch_rows> own;
  gather(masks, earlier_->masks.data(), &result_rows_[first], count);
  if (!plan_.within) gather(own.data(), table_.masks(), &result_entries_[first], count);
  // An interval join's results go by the time of their first row alone.
  for (std::size_t i = 0; plan_.within && i < count; ++i) {
    const Range times = times_to_search(earlier_->joined.times(0)[result_rows_[first + i]]);
    own[i] = times.holds(table_.times()[result_entries_[first + i]]) ? ~std::uint64_t{0} : 0;
  }
  if (!(plan_.joins_once ? meet_spans(masks, own.data(), count, is_last_) : meet_bits(masks, own.data(), count))) {
    return false;
  }
  std::int64_t* const found = results_.joined.cells(input_.stream) + first;
  for (std::size_t i = 0; i < count; ++i) found[i] &= masks[i] != 0 ? -1 : 0;
  return true;
}

/// Follows all open chains a link at a time, until the results are about a batch.
void HashProbe::walk_chains(Work& budget) {
  std::size_t& size = results_.size = 0;
  std::int64_t* const found = results_.joined.cells(input_.stream);
  do {
    const std::size_t count = std::min(open_, batch_rows - size);
    const std::size_t first = open_ - count;
    std::copy_n(&open_rows_[first], count, &result_rows_[size]);
    std::copy_n(&open_entries_[first], count, &result_entries_[size]);
    auto [has_misses, goes_on] =
        follow_links(table_, {earlier_->keys.data(), &open_rows_[first], &open_entries_[first], count, found + size},
                     plan_.key_cells);
    open_ = first + (goes_on ? keep_open(&open_rows_[first], &open_entries_[first], count, oldest_entry_) : 0);
    budget -= 1 + static_cast<Work>(count);

    const std::size_t end = size + count;
    if (has_masks_) has_misses |= meet_masks(size, end);
    for (std::size_t i = size; has_misses && i < end; ++i) {
      const std::int64_t cells = found[size] = found[i];
      result_rows_[size] = result_rows_[i];
      result_entries_[size] = result_entries_[i];
      results_.masks[size] = results_.masks[i];
      size += cells != 0 ? 1 : 0;
    }
    if (!has_misses) size = end;
  } while (open_ > 0 && size + (open_ / 2) < batch_rows && budget > 0);
}

/// Copies the earlier streams of the first `count` of `result_rows_` into the results.
void HashProbe::take_earlier(std::size_t count) {
  const std::uint16_t* rows = result_rows_.data();
  for (std::size_t stream = 0; stream < input_.stream; ++stream) {
    gather(results_.joined.cells(stream), earlier_->joined.cells(stream), rows, count);
    if (plan_.keeps_times) gather(results_.joined.times(stream), earlier_->joined.times(stream), rows, count);
  }
  if (!is_last_) {
    gather(results_.keys.data(), earlier_->keys.data(), rows, count);
    gather(results_.hashes.data(), earlier_->hashes.data(), rows, count);
  }
  results_.size = count;
  results_.rows.assign(first_rows(count));
  results_.padded = earlier_->padded;
}

void HashProbe::finish_matches() {
  take_earlier(results_.size);
  if (plan_.keeps_times) {
    gather(results_.joined.times(input_.stream), table_.times(), result_entries_.data(), results_.size);
  }
  if (input_.condition) {
    evaluator_.begin(results_.frame(), results_.rows);
    evaluator_.keep(input_.condition);
    results_.rows.assign(evaluator_.selection());
  }
  const auto note = [this](std::uint64_t* matched, const auto& indexes) {
    each_row(results_.rows, [&](std::size_t i) { matched[indexes[i]] |= has_masks_ ? results_.masks[i] : 1; });
  };
  if (notes_earlier_) note(earlier_matched_.data(), result_rows_);
  if (keeps_right(input_.kind)) note(own_matched_.data(), result_entries_);
}

void HashProbe::pad_earlier() {
  const auto mask_of = [this](std::size_t row) { return has_masks_ ? earlier_->masks[row] : 1; };
  // Its earlier rows are made anew for each step, so a later join counts them once for each window.
  if (plan_.is_later && !plan_.has_index) {
    // A correction counts its change, which may be negative.
    const auto windows_in = [this](std::uint64_t mask) {
      return corrects_ ? (2 * std::popcount(mask >> Step::half)) - std::popcount(mask) : std::popcount(mask);
    };
    for (const std::size_t row : earlier_->rows) {
      counts_[input_.join].add(windows_in(mask_of(row)), windows_in(earlier_matched_[row]));
    }
  }
  std::size_t count = 0;
  for (const std::uint16_t row : keeps_left(input_.kind) ? earlier_->rows : RowNumbers()) {
    const std::uint64_t unmatched = results_.masks[count] = mask_of(row) & ~earlier_matched_[row];
    result_rows_[count] = row;
    count += unmatched != 0 ? 1 : 0;
  }
  take_earlier(count);
  std::fill_n(results_.joined.cells(input_.stream), count, 0);
  results_.padded |= JoinedRows::Streams{1} << input_.stream;
}

void HashProbe::list_unmatched() noexcept {
  listed_ = 1;
  phase_ = keeps_right(input_.kind) ? Phase::listing : Phase::done;
}

void HashProbe::list_some() {
  std::size_t count = 0;
  for (const std::size_t end = std::min(table_.end(), listed_ + batch_rows); listed_ < end; ++listed_) {
    const char* cells = row_at(table_.cells()[listed_]);
    const std::uint64_t matched = !plan_.within                   ? own_matched_[listed_]
                                  : has_flag(cells, matched_ever) ? ~std::uint64_t{0}
                                                                  : 0;
    results_.masks[count] = (has_masks_ ? table_.masks()[listed_] : 1) & ~matched;
    if (results_.masks[count] == 0) continue;
    results_.joined.set(count, input_.stream, cells, table_.times()[listed_]);
    results_.keys[count] = word_of_row(cells);
    results_.hashes[count++] = is_last_ ? 0 : step_hash(cells, plan_.key_cells);
  }
  for (std::size_t stream = 0; stream < input_.stream; ++stream) std::fill_n(results_.joined.cells(stream), count, 0);
  results_.size = count;
  results_.rows.assign(first_rows(count));
  results_.padded = (JoinedRows::Streams{1} << input_.stream) - 1;
}

bool HashProbe::next(Work& budget) {
  if (phase_ == Phase::matching && open_ == 0 && plan_.within && ++stretches_searched_ == 1) open_chains();
  if (phase_ == Phase::matching && open_ == 0) phase_ = notes_earlier_ ? Phase::padding : Phase::done;
  switch (phase_) {
    case Phase::done: return false;
    case Phase::matching:
      walk_chains(budget);
      finish_matches();
      break;
    case Phase::padding:
      pad_earlier();
      phase_ = Phase::done;
      break;
    case Phase::listing:
      list_some();
      if (listed_ == table_.end()) phase_ = Phase::done;
      budget -= batch_rows / 4;
      break;
  }
  return true;
}

}  // namespace weir
