#include "sql/batch.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace weir::batch {
namespace {

constexpr std::size_t most_joined_rows = 2500;

Row concatenated(Row left, const Row& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

std::map<Row, Rows> partitions(const Rows& rows, const Formulas& keys) {
  std::map<Row, Rows> all;
  for (const Row& row : rows) all[cells_of(row, keys)].push_back(row);
  return all;
}

bool comes_before(const Row& left, const Row& right, const std::vector<Order>& order) {
  for (const Order& by : order) {
    const Cell a = by.key(left);
    const Cell b = by.key(right);
    if (a == b) continue;
    if (is_null(a) || is_null(b)) return is_null(a) == by.nulls_first;
    return (a < b) != by.descending;
  }
  return false;
}

Row with_folds(Row row, const Rows& rows, const std::vector<Fold>& folds) {
  for (const Fold& fold : folds) row.push_back(fold(rows));
  return row;
}

Row in_window(const Row& row, std::int64_t start, std::int64_t end) { return concatenated(row, {start, end, end - 1}); }

}  // namespace

Row cells_of(const Row& row, const Formulas& formulas) {
  Row cells;
  for (const Formula& formula : formulas) cells.push_back(formula(row));
  return cells;
}

Rows filtered(Rows rows, const Formula& condition) {
  std::erase_if(rows, [&](const Row& row) { return !is_true(condition(row)); });
  return rows;
}

Rows sorted(Rows rows, const std::vector<Order>& order) {
  std::ranges::sort(rows, [&](const Row& left, const Row& right) { return comes_before(left, right, order); });
  return rows;
}

Rows distinct(Rows rows) {
  std::sort(rows.begin(), rows.end());
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  return rows;
}

Rows grouped(const Rows& rows, const Formulas& keys, const std::vector<Fold>& folds) {
  if (keys.empty()) return {with_folds({}, rows, folds)};
  Rows result;
  for (const auto& [key, group] : partitions(rows, keys)) result.push_back(with_folds(key, group, folds));
  return result;
}

Cell aggregate(const std::string& function, Row values, bool is_distinct) {
  std::erase_if(values, is_null);
  if (is_distinct) {
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
  }
  const auto count = static_cast<std::int64_t>(values.size());
  if (function == "COUNT") return count;
  if (values.empty()) return {};
  if (function == "FIRST_VALUE") return values.front();
  if (function == "LAST_VALUE") return values.back();
  if (function == "MIN") return *std::min_element(values.begin(), values.end());
  if (function == "MAX") return *std::max_element(values.begin(), values.end());
  std::int64_t sum = 0;
  for (const Cell& value : values) sum += number(value);
  return function == "AVG" ? sum / count : sum;
}

Rows matches(const Row& left, const Rows& right, const Formula& condition) {
  Rows found;
  Row both = left;
  for (const Row& other : right) {
    both.resize(left.size());
    both.insert(both.end(), other.begin(), other.end());
    if (is_true(condition(both))) found.push_back(both);
  }
  return found;
}

Rows joined(const Rows& left, const Rows& right, const Formula& condition, std::optional<std::size_t> pad_right,
            std::optional<std::size_t> pad_left) {
  Rows result;
  for (const Row& row : left) {
    const Rows found = matches(row, right, condition);
    result.insert(result.end(), found.begin(), found.end());
    if (found.empty() && pad_right) result.push_back(concatenated(row, Row(*pad_right)));
    if (result.size() > most_joined_rows) throw TooLarge();
  }
  if (!pad_left) return result;
  for (const Row& row : right) {
    const auto meets = [&](const Row& other) { return is_true(condition(concatenated(other, row))); };
    if (std::ranges::none_of(left, meets)) result.push_back(concatenated(Row(*pad_left), row));
  }
  return result;
}

Rows ranked(const Rows& rows, const Formulas& keys, const std::vector<Order>& order, const std::string& function) {
  Rows result;
  for (const auto& [key, group] : partitions(rows, keys)) {
    const Rows run = sorted(group, order);
    std::int64_t place = 0;
    for (std::size_t i = 0; i < run.size(); ++i) {
      if (i == 0 || function == "ROW_NUMBER" || comes_before(run[i - 1], run[i], order)) {
        place = function == "DENSE_RANK" ? place + 1 : static_cast<std::int64_t>(i + 1);
      }
      result.push_back(concatenated(run[i], {place}));
    }
  }
  return result;
}

Rows over(const Rows& rows, const Formulas& keys, const std::vector<Order>& order, Frame frame,
          const std::vector<Fold>& folds) {
  Rows result;
  for (const auto& [key, group] : partitions(rows, keys)) {
    const Rows run = sorted(group, order);
    const auto place_of = [&](std::size_t i) {
      return frame.counts_rows ? static_cast<std::int64_t>(i) : number(order.front().key(run[i]));
    };
    for (std::size_t current = 0; current < run.size(); ++current) {
      Rows inside;
      for (std::size_t i = 0; i < run.size(); ++i) {
        const std::int64_t distance = place_of(current) - place_of(i);
        if (distance >= 0 && distance <= frame.preceding.value_or(distance)) inside.push_back(run[i]);
      }
      result.push_back(with_folds(run[current], inside, folds));
    }
  }
  return result;
}

Rows in_windows(const Rows& rows, const Formula& time, Grid grid) {
  Rows result;
  const std::int64_t period = grid.grows ? grid.size : grid.step;
  for (const Row& row : rows) {
    const std::int64_t at = number(time(row));
    const std::int64_t latest = at - ((((at - grid.offset) % period) + period) % period);
    if (grid.grows) {
      for (std::int64_t end = latest + grid.size; end > at; end -= grid.step)
        result.push_back(in_window(row, latest, end));
    } else {
      for (std::int64_t start = latest; start + grid.size > at; start -= grid.step) {
        result.push_back(in_window(row, start, start + grid.size));
      }
    }
  }
  return result;
}

Rows in_sessions(const Rows& rows, const Formulas& keys, const Formula& time, std::int64_t gap) {
  Rows result;
  for (const auto& [key, group] : partitions(rows, keys)) {
    const Rows run = sorted(group, {{time}});
    const auto at = [&](std::size_t i) { return number(time(run[i])); };
    for (std::size_t first = 0, last = 0; first < run.size(); first = ++last) {
      while (last + 1 < run.size() && at(last + 1) <= at(last) + gap) ++last;
      for (std::size_t i = first; i <= last; ++i) result.push_back(in_window(run[i], at(first), at(last) + gap));
    }
  }
  return result;
}

}  // namespace weir::batch
