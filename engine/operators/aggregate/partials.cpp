#include "operators/aggregate/partials.hpp"

#include <algorithm>
#include <iterator>

namespace weir {

Partials::Partials(const Plan& plan, std::size_t output, Account& account)
    : output_(plan.outputs[output]),
      output_index_(static_cast<std::uint32_t>(output)),
      folds_(plan, output_),
      totals_(account, folds_.totals_bytes()),
      values_(account, sizeof(Total)),
      best_(&account),
      key_columns_(2 + output_.group_by.size()) {
  key_columns_[0] = spans_.view();
  key_columns_[1] = lasts_.view();
  if (output_.group_by.size() <= 1 && std::ranges::none_of(folds_.each, &Fold::by_value))
    recent_ = std::make_unique<RecentTotals>();
  if (!output_.top || output_.having || !output_.aggregates.empty()) return;
  const Node& by = plan.nodes[output_.values[output_.top->column]];
  if (by.op != Op::column || by.index < 2 || by.type.type == Type::string) return;
  ranked_ = output_.group_by[by.index - 2];
  ranker_.emplace(by.type.type, !output_.top->ascending);
}

void Partials::add(Evaluator& evaluator, const RowWindows& windows, int sign) {
  if (ranked_) drop_outranked(evaluator, windows);
  find_totals(evaluator, windows, sign);
  for (std::size_t index = 0; index < folds_.each.size(); ++index) {
    const Column arguments = evaluator.evaluate(folds_.each[index].plan->argument);
    if (folds_.each[index].by_value) {
      fold_values(index, arguments, evaluator.selection(), sign);
    } else if (arguments.wides != nullptr) {
      fold_wide(index, arguments, evaluator.selection(), sign);
    } else {
      fold_totals(index, arguments, evaluator.selection(), sign);
    }
  }
}

/// A row that n better values share all their windows with is in the top of none.
void Partials::drop_outranked(Evaluator& evaluator, const RowWindows& windows) {
  const Column values = evaluator.evaluate(*ranked_);
  const auto wanted = static_cast<std::size_t>(output_.top->n);
  auto ranks = best_.end();
  std::optional<std::uint64_t> worst;
  evaluator.selection().keep_if([&](std::size_t row) {
    const std::pair range(windows[row].first, windows[row].last);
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

void Partials::find_totals(Evaluator& evaluator, const RowWindows& windows, int sign) {
  const Selection& selection = evaluator.selection();
  const Columns groups = evaluator.evaluate(output_.group_by);
  if (recent_ && recent_rests_ == 0 && (groups.empty() || groups.front().wides == nullptr)) {
    const auto group_of = [&](std::size_t row) { return groups.empty() ? Value() : groups.front()[row]; };
    RecentTotals& recent = *recent_;
    Selection missed;
    for (const std::uint16_t row : selection) {
      const std::optional<RecentTotals::Key> key = recent.key_of(windows[row], group_of(row));
      row_totals_[row] = key ? recent.find(*key) : nullptr;
      if (row_totals_[row] == nullptr) missed.rows[missed.size++] = row;
    }
    look_totals_up(groups, missed, windows);
    for (const std::size_t row : missed) {
      if (const auto key = recent.key_of(windows[row], group_of(row))) recent.remember(*key, row_totals_[row]);
    }
    if (missed.size > batch_rows / 2 && totals_.size() > batch_rows) recent_rests_ = 16;
  } else {
    look_totals_up(groups, selection, windows);
    recent_rests_ -= recent_rests_ > 0 ? 1 : 0;
  }
  // Apart, so that no lookup waits for the address of the store before it.
  for (const std::size_t row : selection) row_totals_[row]->count += sign;
}

void Partials::look_totals_up(Columns groups, const Selection& selection, const RowWindows& windows) {
  for (const std::size_t row : selection) {
    spans_.words()[row] = windows[row].last - windows[row].first;
    lasts_.words()[row] = windows[row].last;
  }
  std::ranges::copy(groups, key_columns_.begin() + 2);
  keys_.pack(key_columns_, selection);
  for (std::size_t i = 0; i < selection.size; ++i) {
    keys_.prefetch_ahead(totals_, i);
    row_totals_[selection.rows[i]] = &totals_.find_or_insert(keys_.key(i), keys_.hash(i))->payload<Total>();
  }
}

void Partials::fold_totals(std::size_t index, const Column& arguments, const Selection& selection, int sign) {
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

void Partials::fold_values(std::size_t index, const Column& arguments, const Selection& selection, int sign) {
  for (std::size_t i = 0; i < selection.size; ++i) {
    const Value argument = arguments[selection.rows[i]];
    if (argument.is_null()) continue;
    count_value(keys_.key(i), index, argument, sign);
  }
}

void Partials::count_value(std::string_view totals_key, std::size_t index, const Value& value, std::int64_t count) {
  value_key_.clear();
  value_key_.append(leading_cells(totals_key.data(), 2));
  append_cell(value_key_, index);
  append_cell(value_key_, value);
  value_key_.append(PartialKey(totals_key).rest);
  values_.find_or_insert(value_key_.view())->payload<Total>().count += count;
}

void Partials::fold_wide(std::size_t index, const Column& arguments, const Selection& selection, int sign) {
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

void Partials::send_some(Bytes& out, Work& budget) {
  if (recent_) recent_->forget_all();
  const bool sends_totals = !totals_.empty();
  KeyMap& partials = sends_totals ? totals_ : values_;
  add_record(out, {sends_totals ? RecordKind::totals : RecordKind::values, output_index_}, [&] {
    for (Work count = std::min<Work>(batch_rows, (budget / 4) + 1); count > 0 && !partials.empty(); --count) {
      KeyMap::Item* item = partials.oldest();
      append_cell(out, item->key());
      out.append({&item->payload<char>(), item->payload_size});
      partials.erase(item);
      budget -= 2;
    }
  });
  if (size() == 0) best_.clear();
}

}  // namespace weir
