#include "operators/aggregate/partials.hpp"

#include <algorithm>
#include <iterator>

namespace weir {

PartialAggregate::PartialAggregate(const GroupingPlan& plan, const OperatorContext& context)
    : plan_(plan),
      timeline_(context.timeline),
      account_(context.pool),
      evaluator_(context.expressions),
      folds_(plan, context.expressions.nodes),
      totals_(account_, folds_.totals_bytes()),
      values_(account_, sizeof(Total)),
      best_(&account_),
      key_columns_(2 + plan.group_by.size()),
      next_record_(context.shards) {
  while (records_.size() < context.shards) records_.emplace_back(Parcel::full_bytes / context.shards);
  key_columns_[0] = spans_.view();
  key_columns_[1] = lasts_.view();
  if (plan_.group_by.size() <= 1 && std::ranges::none_of(folds_.each, &Fold::by_value))
    recent_ = std::make_unique<RecentTotals>();
  if (plan.ranked) ranker_.emplace(context.expressions.nodes[*plan.ranked].type.type, !plan.top.ascending);
}

void PartialAggregate::push(const Batch& batch) {
  if (batch.rows.empty()) return;
  const int sign = batch.sign;
  window_ = batch.window;
  windows_ = batch.windows;
  evaluator_.begin(batch.columns, batch.rows);
  if (plan_.ranked) drop_outranked();
  find_totals(sign);
  for (std::size_t index = 0; index < folds_.each.size(); ++index) {
    const Column arguments = evaluator_.evaluate(folds_.each[index].plan->argument);
    if (folds_.each[index].by_value) {
      fold_values(index, arguments, evaluator_.selection(), sign);
    } else if (arguments.wides != nullptr) {
      fold_wide(index, arguments, evaluator_.selection(), sign);
    } else {
      fold_totals(index, arguments, evaluator_.selection(), sign);
    }
  }
}

/// A row that n better values share all their windows with is in the top of none.
void PartialAggregate::drop_outranked() {
  const Column values = evaluator_.evaluate(*plan_.ranked);
  const auto wanted = static_cast<std::size_t>(plan_.top.n);
  auto ranks = best_.end();
  std::optional<std::uint64_t> worst;
  evaluator_.selection().keep_if([&](std::size_t row) {
    const std::pair range(windows_of(row).first, windows_of(row).last);
    const bool is_null = values[row].is_null();
    const std::uint64_t rank = ranker_->rank(values.words()[row]);  // Wide decimals tie, which drops none too many.
    if (ranks == best_.end() || ranks->first != range) {
      ranks = best_.try_emplace(range).first;
    } else if (worst && (is_null || rank > *worst)) {
      return false;
    }
    std::pmr::set<std::uint64_t>& best = ranks->second;
    const bool outranked = best.size() == wanted && (is_null || rank > *best.rbegin());
    if (!outranked && !is_null) best.insert(rank);
    if (best.size() > wanted) best.erase(std::prev(best.end()));
    worst = best.size() == wanted ? std::optional(*best.rbegin()) : std::nullopt;
    return !outranked;
  });
}

void PartialAggregate::find_totals(int sign) {
  const Selection& selection = evaluator_.selection();
  const Columns groups = evaluator_.evaluate(plan_.group_by);
  if (recent_ && recent_rests_ == 0 && (groups.empty() || groups.front().wides == nullptr)) {
    const auto group_of = [&](std::size_t row) { return groups.empty() ? Value() : groups.front()[row]; };
    RecentTotals& recent = *recent_;
    Selection missed;
    for (const std::uint16_t row : selection) {
      const std::optional<RecentTotals::Key> key = recent.key_of(windows_of(row), group_of(row));
      row_totals_[row] = key ? recent.find(*key) : nullptr;
      if (row_totals_[row] == nullptr) missed.rows[missed.size++] = row;
    }
    look_totals_up(groups, missed);
    for (const std::size_t row : missed) {
      if (const auto key = recent.key_of(windows_of(row), group_of(row))) recent.remember(*key, row_totals_[row]);
    }
    if (missed.size > batch_rows / 2 && totals_.size() > batch_rows) recent_rests_ = 16;
  } else {
    look_totals_up(groups, selection);
    recent_rests_ -= recent_rests_ > 0 ? 1 : 0;
  }
  // Apart, so that no lookup waits for the address of the store before it.
  for (const std::size_t row : selection) row_totals_[row]->count += sign;
}

void PartialAggregate::look_totals_up(Columns groups, const Selection& selection) {
  for (const std::size_t row : selection) {
    spans_.words()[row] = windows_of(row).last - windows_of(row).first;
    lasts_.words()[row] = windows_of(row).last;
  }
  std::ranges::copy(groups, key_columns_.begin() + 2);
  keys_.pack(key_columns_, selection);
  for (std::size_t i = 0; i < selection.size; ++i) {
    keys_.prefetch_ahead(totals_, i);
    row_totals_[selection.rows[i]] = &totals_.find_or_insert(keys_.key(i), keys_.hash(i))->payload<Total>();
  }
}

void PartialAggregate::fold_totals(std::size_t index, const Column& arguments, const Selection& selection, int sign) {
  const auto each = [&](auto fold_in) {
    for (const std::size_t row : selection) {
      if (arguments.is_null(row)) continue;
      Total& total = row_totals_[row][1 + index];
      fold_in(total, arguments.words()[row]);
      total.count += sign;
    }
  };
  const Fold& fold = folds_.each[index];
  if (fold.kind == Fold::Kind::exact_sum) {
    each([sign](Total& total, std::int64_t bits) { total.add_exact(Int128{bits} * sign); });
  } else if (fold.kind == Fold::Kind::float_sum) {
    each([](Total& total, std::int64_t bits) { total.add_real(std::bit_cast<double>(bits)); });
  } else if (fold.kind == Fold::Kind::extreme) {
    each([&fold](Total& total, std::int64_t bits) { total.add_rank(fold.ranker.rank(bits)); });
  } else {
    each([](Total&, std::int64_t) {});
  }
}

void PartialAggregate::fold_values(std::size_t index, const Column& arguments, const Selection& selection, int sign) {
  for (std::size_t i = 0; i < selection.size; ++i) {
    const Value argument = arguments[selection.rows[i]];
    if (argument.is_null()) continue;
    count_value(keys_.key(i), index, argument, sign);
  }
}

void PartialAggregate::count_value(std::string_view totals_key, std::size_t index, const Value& value,
                                   std::int64_t count) {
  value_key_.clear();
  value_key_.append(leading_cells(totals_key.data(), 2));
  append_cell(value_key_, index);
  append_cell(value_key_, value);
  value_key_.append(PartialKey(totals_key).rest);
  values_.find_or_insert(value_key_.view())->payload<Total>().count += count;
}

void PartialAggregate::fold_wide(std::size_t index, const Column& arguments, const Selection& selection, int sign) {
  const Fold& fold = folds_.each[index];
  const auto move_upper_word = [&](std::size_t row) {
    auto upper = static_cast<std::int64_t>(std::exchange(row_totals_[row][1 + index].high, 0));
    const std::string_view key = KeyMap::Item::of_payload(row_totals_[row]).key();
    constexpr std::int64_t base = std::int64_t{1} << upper_digit_bits;
    for (unsigned place = 0; upper != 0; ++place, upper /= base) count_value(key, index, place, upper % base);
  };
  for (const std::size_t row : selection) {
    if (arguments.is_null(row)) continue;
    Total& total = row_totals_[row][1 + index];
    if (fold.kind == Fold::Kind::extreme) total.add_rank(fold.ranker.wide_rank(arguments.units(row)));
    if (fold.kind == Fold::Kind::exact_sum) {
      // Below 2^125, it has room for any decimal.
      if (magnitude_of(total.exact()) >> 125U != 0) move_upper_word(row);
      total.add_exact(arguments.units(row) * sign);
    }
    total.count += sign;
  }
  if (fold.kind != Fold::Kind::exact_sum) return;
  for (const std::size_t row : selection) move_upper_word(row);
}

void PartialAggregate::advance(const Watermark& watermark) {
  const Frontier& frontier = watermark.frontier;
  const bool corrects = plan_.has_grace && timeline_.grid().first(frontier.oldest_row) < frontier.first_open;
  if (watermark.closing.empty() && watermark.barrier() == Barrier::none && !corrects) return forward(watermark);
  watermark_ = watermark;
  is_sending_ = true;
}

bool PartialAggregate::work(Work& budget) {
  for (is_sending_ = is_sending_ || !is_ready(); is_sending_;) {
    while (next_record_ < records_.size() && records_[next_record_].empty()) ++next_record_;
    if (next_record_ == records_.size() && size() == 0) {
      is_sending_ = false;
    } else if (!can_emit(budget)) {
      return false;
    } else if (next_record_ == records_.size()) {
      take_some(budget);
    } else {
      Bytes& partials = records_[next_record_];
      emit({.record = {.kind = kind_, .size = static_cast<std::uint32_t>(partials.size())},
            .content = partials.data(),
            .shard = next_record_++});
      partials.clear();
      --budget;
    }
  }
  if (!work_outputs(budget)) return false;
  if (!watermark_) return true;
  forward(*std::exchange(watermark_, std::nullopt));
  return work_outputs(budget);
}

void PartialAggregate::take_some(Work& budget) {
  if (recent_) recent_->forget_all();
  kind_ = totals_.empty() ? RecordKind::values : RecordKind::totals;
  KeyMap& partials = totals_.empty() ? values_ : totals_;
  std::size_t bytes = 0;
  for (Work count = std::min<Work>(batch_rows, (budget / 4) + 1); count > 0 && !partials.empty(); --count) {
    KeyMap::Item* item = partials.oldest();
    Bytes& out =
        records_[records_.size() > 1 ? shard_of_group(PartialKey(item->key()).group(kind_), records_.size()) : 0];
    append_cell(out, item->key());
    out.append({&item->payload<char>(), item->payload_size});
    bytes += item->key_size;
    partials.erase(item);
    budget -= 4;
    if (bytes > Parcel::full_bytes) break;
  }
  next_record_ = 0;
  if (size() == 0) best_.clear();
}

}  // namespace weir
