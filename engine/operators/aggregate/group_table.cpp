#include "operators/aggregate/group_table.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iterator>
#include <numeric>
#include <utility>

#include "expr/kernels.hpp"

namespace weir {
namespace {

std::string_view rank_bytes(Int128 rank, Int128& storage) noexcept {
  const bool is_word = rank >> 64U == 0;
  storage = is_word ? __builtin_bswap64(static_cast<std::uint64_t>(rank)) : rank;
  return {reinterpret_cast<const char*>(&storage), is_word ? sizeof(std::uint64_t) : sizeof storage};
}

template <typename Box>
Box* box_of(const Total& total) noexcept {
  return std::bit_cast<Box*>(total.low);
}

Value checked_float(const Fold& fold, double number) {
  if (!std::isfinite(number)) refuse_overflow(fold.plan->text, fold.plan->result);
  return number;
}

}  // namespace

std::string_view sort_bytes(const Value& value, const Ranker& ranker, Int128& storage) noexcept {
  return value.type() == Type::string ? value.raw_text() : rank_bytes(ranker.wide_rank(value.raw_units()), storage);
}

GroupTable::GroupTable(const Folds& folds, Account& account)
    : folds_(folds),
      allocator_(&account),
      groups_(account, folds.totals_bytes()),
      distinct_(account, sizeof(std::int64_t)) {}

GroupTable::~GroupTable() {
  Work budget = unlimited_work / 8;
  clear(budget);
}

void GroupTable::add_totals(Group& group, const Total* totals, std::int64_t last, int sign) {
  Total* into = &group.payload<Total>();
  into->count += totals->count * sign;
  for (const Fold& fold : folds_.each) {
    Total& total = *++into;
    const Total& from = *++totals;
    if (fold.by_value) continue;
    if (fold.kind == Fold::Kind::exact_sum) {
      total.add_exact(sign > 0 ? from.exact() : -from.exact());
    } else if (fold.kind == Fold::Kind::float_sum) {
      fold.boxed ? add_term(total, from.real() * sign) : total.add_real(from.real());
    } else if (fold.kind == Fold::Kind::extreme && from.count != 0 && sign > 0) {
      // It goes by itself, once `extreme` is past its last window.
      fold.boxed ? add_rank(fold, total, from.exact(), last) : total.add_rank(from.exact());
    }
    total.count += from.count * sign;
  }
}

void GroupTable::add_value(std::string_view key, std::uint32_t hash, std::int64_t count, std::int64_t last) {
  const auto aggregate = static_cast<std::size_t>(cell_number(key.data()));
  const Fold& fold = folds_.each[aggregate];
  const Value value = read_cell(skip_cell(key.data()), fold.argument);
  Group& group = *groups_.find_or_insert({skip_cells(key.data(), 2), key.data() + key.size()});
  Total& total = (&group.payload<Total>())[1 + aggregate];

  if (fold.kind == Fold::Kind::distinct || fold.kind == Fold::Kind::exact_sum) {
    KeyMap::Item* item = distinct_.find_or_insert(key, hash);
    auto& occurrences = item->payload<std::int64_t>();
    if (fold.kind == Fold::Kind::distinct)
      total.count += (occurrences + count != 0 ? 1 : 0) - (occurrences != 0 ? 1 : 0);
    if ((occurrences += count) == 0) distinct_.erase(item);
    return;
  }
  if (fold.kind == Fold::Kind::float_sum) {
    const auto term = std::bit_cast<double>(value.raw_bits());
    const double product = term * static_cast<double>(count);
    add_term(total, product);
    add_term(total, std::fma(term, static_cast<double>(count), -product));  // What the product rounded away.
  } else {
    Int128 storage = 0;
    add_extreme(fold, total, sort_bytes(value, fold.ranker, storage), count, last);
  }
  total.count += count;
}

GroupTable::Terms& GroupTable::terms_of(Total& total) {
  if (total.low == 0) total.low = std::bit_cast<std::uint64_t>(allocator_.new_object<Terms>());
  return *box_of<Terms>(total);
}

GroupTable::Extremes& GroupTable::extremes_of(const Fold& fold, Total& total) {
  if (total.low == 0) {
    const BestFirst order(fold.argument.type, fold.plan->function == Function::max);
    total.low = std::bit_cast<std::uint64_t>(allocator_.new_object<Extremes>(order, allocator_));
  }
  return *box_of<Extremes>(total);
}

/// Shewchuk's exact addition: each step keeps what rounding would lose.
void GroupTable::add_term(Total& total, double term) {
  Terms& terms = terms_of(total);
  std::size_t kept = 0;
  for (double other : terms) {
    if (std::abs(term) < std::abs(other)) std::swap(term, other);
    const double sum = term + other;
    const double lost = other - (sum - term);
    if (lost != 0 && std::isfinite(sum)) terms[kept++] = lost;
    term = sum;
  }
  terms.resize(kept);
  terms.push_back(term);
}

void GroupTable::add_rank(const Fold& fold, Total& total, Int128 rank, std::int64_t last) {
  Extremes& extremes = extremes_of(fold, total);
  auto& queue = extremes.queue;
  if (rank >> 64U != 0 || (!queue.empty() && last < queue.back().last)) {
    Int128 storage = 0;
    return add_extreme(fold, total, rank_bytes(rank, storage), 1, last);
  }
  const auto word = static_cast<std::uint64_t>(rank);
  while (queue.size() > extremes.front && queue.back().rank >= word) queue.pop_back();
  if (queue.size() > extremes.front && queue.back().last == last) return;
  if (extremes.front * 2 > queue.size()) {
    queue.erase(queue.begin(), queue.begin() + static_cast<std::ptrdiff_t>(std::exchange(extremes.front, 0)));
  }
  queue.push_back({word, last});
}

void GroupTable::add_extreme(const Fold& fold, Total& total, std::string_view value, std::int64_t count,
                             std::int64_t last) {
  auto& extremes = extremes_of(fold, total).sorted;
  if (folds_.retracts) {
    const auto entry = extremes.emplace(value, 0).first;
    if ((entry->second += count) == 0) extremes.erase(entry);
    return;
  }
  if (count <= 0) return;  // It goes by itself, once `extreme` is past its last window.
  if (!folds_.slides) last = 0;

  // Values that only get worse go straight to the end, which keeps the cost of a row free of the window's length.
  const bool is_worst = extremes.empty() || !extremes.key_comp()(value, extremes.rbegin()->first);
  auto worse = is_worst ? extremes.end() : extremes.upper_bound(value);
  if (worse != extremes.begin() && std::prev(worse)->second >= last) return;
  while (worse != extremes.end() && worse->second <= last) worse = extremes.erase(worse);
  extremes.emplace_hint(worse, value, last)->second = last;
}

Value GroupTable::extreme(const Fold& fold, Total& total, std::int64_t first_kept) {
  if (!fold.boxed) return exact_value(fold.argument, result_units_ = fold.ranker.units(total.exact()));
  auto& [sorted, queue, front] = *box_of<Extremes>(total);
  while (!sorted.empty() && sorted.begin()->second < first_kept) sorted.erase(sorted.begin());
  if (fold.argument.type == Type::string) return std::string_view(sorted.begin()->first);
  while (front < queue.size() && queue[front].last < first_kept) ++front;
  Int128 best = sorted.empty() ? queue[front].rank : BestFirst::rank_in(sorted.begin()->first);
  if (front < queue.size()) best = std::min<Int128>(best, queue[front].rank);
  return exact_value(fold.argument, result_units_ = fold.ranker.units(best));
}

/// What shards have moved out of a sum, in units of 2^64.
Int128 GroupTable::upper_sum(const Group& group, std::size_t aggregate) {
  Int128 sum = 0;
  if (distinct_.empty() || folds_.each[aggregate].argument.type != Type::decimal) return sum;
  for (unsigned place = 0; place < upper_digits; ++place) {
    key_.clear();
    save_numbers(key_, aggregate, place);
    key_.append(group.key());
    if (KeyMap::Item* digit = distinct_.find(key_.view())) {
      sum += Int128{digit->payload<std::int64_t>()} << (place * upper_digit_bits);
    }
  }
  return sum;
}

Value GroupTable::exact_result(const Fold& fold, const Total& total, Int128 upper) {
  upper += total.exact() >> 64U;
  const bool fits = fits_64_bits(upper);
  result_units_ = fits ? (upper << 64U) | total.low : decimal_bound;
  if (fold.plan->function == Function::avg) {
    const unsigned scale = fold.argument.type == Type::decimal ? fold.argument.scale : 0;
    // Beyond 128 bits, the low word is too small to show in a float.
    const double sum = fits ? to_float(result_units_, scale) : std::ldexp(to_float(upper, scale), 64);
    return sum / static_cast<double>(total.count);
  }
  if (!fits_type(result_units_, fold.plan->result)) refuse_overflow(fold.plan->text, fold.plan->result);
  return exact_value(fold.plan->result, result_units_);
}

Value GroupTable::result(Group& group, std::size_t aggregate, std::int64_t first_kept) {
  const Fold& fold = folds_.each[aggregate];
  Total& total = (&group.payload<Total>())[1 + aggregate];
  if (fold.kind == Fold::Kind::count || fold.kind == Fold::Kind::distinct) return total.count;
  if (total.count == 0) return {};
  if (fold.kind == Fold::Kind::exact_sum) return exact_result(fold, total, upper_sum(group, aggregate));
  if (fold.kind == Fold::Kind::extreme) return extreme(fold, total, folds_.slides ? first_kept : lowest_int);

  const Terms* terms = fold.boxed ? box_of<Terms>(total) : nullptr;
  const double sum = terms != nullptr ? std::accumulate(terms->begin(), terms->end(), 0.0) : total.real();
  return checked_float(fold, fold.plan->function == Function::avg ? sum / static_cast<double>(total.count) : sum);
}

void GroupTable::read_results(std::span<Group* const> groups, std::size_t aggregate, std::int64_t first_kept,
                              ColumnBuffer& to, std::size_t first_row) {
  const Fold& fold = folds_.each[aggregate];
  const bool is_count = fold.kind == Fold::Kind::count || fold.kind == Fold::Kind::distinct;
  const bool is_plain_sum =
      fold.kind == Fold::Kind::exact_sum && fold.plan->function == Function::sum && distinct_.empty();
  std::int64_t* words = to.words();
  for (std::size_t row = first_row; Group * group : groups) {
    const Total& total = (&group->payload<Total>())[1 + aggregate];
    if (is_count) {
      words[row] = total.count;
    } else if (is_plain_sum && total.count != 0 && fits_64_bits(total.exact())) {
      words[row] = static_cast<std::int64_t>(total.low);
    } else {
      to.set(row, result(*group, aggregate, first_kept));
    }
    ++row;
  }
}

void GroupTable::erase(Group& group) noexcept {
  const Total* total = &group.payload<Total>();
  for (const Fold& fold : folds_.each) {
    ++total;
    if (!fold.boxed || total->low == 0) continue;
    fold.kind == Fold::Kind::float_sum ? allocator_.delete_object(box_of<Terms>(*total))
                                       : allocator_.delete_object(box_of<Extremes>(*total));
  }
  groups_.erase(&group);
}

bool GroupTable::clear(Work& budget) noexcept {
  if (std::ranges::any_of(folds_.each, &Fold::boxed)) {
    for (; budget > 0 && !groups_.empty(); --budget) erase(*groups_.oldest());
    if (!groups_.empty()) return false;
  }
  return groups_.clear(budget) && distinct_.clear(budget);
}

void GroupTable::save(Bytes& to) const {
  save_numbers(to, groups_.size());
  for (Group* group = groups_.oldest(); group != nullptr; group = group->newer) {
    save_text(to, group->key());
    const Total* total = &group->payload<Total>();
    save_numbers(to, total->count);
    for (const Fold& fold : folds_.each) {
      ++total;
      save_numbers(to, total->count);
      fold.boxed ? save_box(to, fold, *total) : save_numbers(to, total->low, total->high);
    }
  }
  save_items(to, distinct_);
}

void GroupTable::restore(Saved& saved, std::span<GroupTable* const> tables) {
  for (auto count = saved.number(); count > 0; --count) {
    const std::string_view group = saved.text();
    GroupTable& table = *tables[shard_of_group(group, tables.size())];
    Total* total = &table.groups_.find_or_insert(group)->payload<Total>();
    saved.read(total->count);
    for (const Fold& fold : table.folds_.each) {
      ++total;
      saved.read(total->count);
      fold.boxed ? table.restore_box(saved, fold, *total) : saved.read(total->low, total->high);
    }
  }
  for (auto count = saved.number(); count > 0; --count) {
    const std::string_view key = saved.text();
    KeyMap& distinct = tables[shard_of_group(group_in(key, RecordKind::values), tables.size())]->distinct_;
    saved.read_bytes(&distinct.find_or_insert(key)->payload<char>(), sizeof(std::int64_t));
  }
}

void GroupTable::save_box(Bytes& to, const Fold& fold, const Total& total) {
  if (total.low == 0) return save_numbers(to, 0);
  if (fold.kind == Fold::Kind::float_sum) {
    save_numbers(to, box_of<Terms>(total)->size());
    for (const double term : *box_of<Terms>(total)) save_numbers(to, std::bit_cast<std::int64_t>(term));
    return;
  }
  const auto& [sorted, queue, front] = *box_of<Extremes>(total);
  save_numbers(to, sorted.size() + queue.size() - front);
  for (const auto& [value, number] : sorted) {
    save_text(to, value);
    save_numbers(to, number);
  }
  for (const auto& [rank, last] : std::span(queue).subspan(front)) {
    Int128 storage = 0;
    save_text(to, rank_bytes(rank, storage));
    save_numbers(to, last);
  }
}

void GroupTable::restore_box(Saved& saved, const Fold& fold, Total& total) {
  for (auto count = saved.number(); count > 0; --count) {
    if (fold.kind == Fold::Kind::float_sum) {
      terms_of(total).push_back(std::bit_cast<double>(saved.number()));
    } else {
      const std::string_view value = saved.text();
      const std::int64_t number = saved.number();
      add_extreme(fold, total, value, folds_.retracts ? number : 1, number);
    }
  }
}

}  // namespace weir
