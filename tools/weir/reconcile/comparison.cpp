#include "reconcile/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <weir/error.hpp>

#include "reconcile/packing.hpp"

// A written row's record is its identity, two nulls, its other columns and a byte for its sign. An offline row has its
// rank, negated, in place of the nulls, so it comes after the written rows, and the latest first.

namespace weir::reconcile {
namespace {

/// Float sums depend on the order of their terms, by this share of the result or, where the terms cancel, of theirs.
constexpr long double rounding = 1e-9L;
constexpr long double cancelling = 1e-12L;

}  // namespace

/// A row in the order of its columns.
class Comparison::Unpacked {
 public:
  Unpacked(const Columns& columns, const std::string& identity, const std::string& rest)
      : bytes_(identity + rest), values_(columns.fields.size()) {
    for (const std::size_t column : columns.order) values_[column] = bytes_.take(columns.fields[column].type);
  }

  [[nodiscard]] std::span<const Value> values() const noexcept { return values_; }

 private:
  Unpacker bytes_;
  std::vector<Value> values_;
};

Comparison::Comparison(const Columns& columns, Tolerance tolerance, const Workspace& workspace,
                       const Coverage* coverage)
    : columns_(columns),
      tolerance_(tolerance),
      coverage_(coverage),
      sorter_(workspace),
      largest_(columns.fields.size()) {}

void Comparison::add_record(std::span<const Value> row, const std::array<Value, 2>& side, int sign) {
  record_.clear();
  const std::span order(columns_.order);
  for (const std::size_t column : order.first(columns_.identity_size)) pack(record_, row[column]);
  for (const Value& part : side) pack(record_, part);
  for (const std::size_t column : order.subspan(columns_.identity_size)) pack(record_, row[column]);
  record_ += sign > 0 ? '+' : '-';
  sorter_.add(record_);
}

void Comparison::add_written(std::span<const Value> row, int sign) { add_record(row, {}, sign); }

void Comparison::add_offline(std::span<const Value> row, Rank rank, int sign) {
  if (!columns_.keeps_latest) rank = {};
  add_record(row, {-rank.time, -rank.window}, sign);
  for (const std::size_t column : columns_.aggregates) {
    if (row[column].type() == Type::floating)
      largest_[column] = std::max(largest_[column], std::abs(row[column].as_float()));
  }
}

Report Comparison::finish(const WrittenCallback& on_correction) {
  Report report(columns_);
  sorter_.drain([&](std::string_view record) {
    const std::string_view identity = record.substr(0, packed_size(record, columns_.identity_size));
    if (identity != identity_) {
      settle(report, on_correction);
      identity_ = identity;
    }
    take(record.substr(identity.size()));
  });
  settle(report, on_correction);
  return report;
}

void Comparison::take(std::string_view record) {
  const std::string_view side = record.substr(0, packed_size(record, 2));
  const std::string_view rest = record.substr(side.size(), record.size() - side.size() - 1);
  const bool is_offline = side.front() != 0;
  if (is_offline && offline_.empty()) offline_rank_ = side;
  if (is_offline && side != offline_rank_) return;
  std::vector<Rows>& net = is_offline ? offline_ : written_;
  if (net.empty() || net.back().rest != rest) net.push_back({std::string(rest)});
  net.back().count += record.back() == '+' ? 1 : -1;
  if (net.back().count == 0) net.pop_back();
}

/// Null if no such row was written.
Comparison::Rows* Comparison::find_written(const std::string& rest) {
  const auto found = std::ranges::lower_bound(written_, rest, {}, &Rows::rest);
  return found != written_.end() && found->rest == rest && found->count > 0 ? &*found : nullptr;
}

void Comparison::keep_one_offline_row() {
  if (offline_.size() > 1 && !columns_.keeps_latest) {
    throw Error(
        ErrorKind::data,
        "Two different rows of the offline answer have one key, and the table can hold only one. Add a column "
        "that tells them apart to database.key, or set database.latest = true to keep the latest by event time.");
  }
  // Of rows that tie, any will do.
  const auto written = std::ranges::find_if(offline_, [&](const Rows& rows) { return find_written(rows.rest); });
  offline_ = {{(written != offline_.end() ? *written : offline_.front()).rest, 1}};
}

std::vector<Verdict> Comparison::judge(std::span<const Value> written, std::span<const Value> offline) const {
  std::vector<Verdict> verdicts(written.size(), Verdict::equal);
  for (std::size_t column = 0; column < written.size(); ++column) {
    if (are_equal(written[column], offline[column])) continue;
    verdicts[column] = Verdict::wrong;
    if (!columns_.is_measured(column) || written[column].is_null() || offline[column].is_null()) continue;
    const long double error = distance(written[column], offline[column]);
    const long double size = std::abs(number_of(offline[column]));
    // The tolerance is a decimal fraction that was itself rounded, and an error of just that much is within it.
    const long double allowed =
        std::max<long double>(tolerance_.absolute, tolerance_.relative * size) * (1 + cancelling);
    const long double noise = std::max(rounding * size, std::min(rounding, cancelling * largest_[column]));
    if (offline[column].type() == Type::floating && error <= noise) {
      verdicts[column] = Verdict::equal;
    } else if (error <= allowed) {
      verdicts[column] = Verdict::tolerated;
    }
  }
  return verdicts;
}

/// A table has at most one row of an identity.
bool Comparison::is_beyond_input() const {
  if (coverage_ == nullptr) return false;
  std::optional<Unpacked> written;
  std::optional<Unpacked> offline;
  if (!written_.empty()) written.emplace(columns_, identity_, written_.front().rest);
  if (!offline_.empty()) offline.emplace(columns_, identity_, offline_.front().rest);
  const auto values = [](const std::optional<Unpacked>& row) { return row ? row->values() : std::span<const Value>(); };
  if (coverage_->may_correct(values(written), values(offline))) return false;
  return !written || !offline || std::ranges::max(judge(values(written), values(offline))) == Verdict::wrong;
}

void Comparison::pair_up(Rows& written, Rows& offline, Report& report) {
  const Unpacked written_row(columns_, identity_, written.rest);
  const Unpacked offline_row(columns_, identity_, offline.rest);
  const std::vector<Verdict> verdicts = judge(written_row.values(), offline_row.values());
  const std::int64_t pairs = std::min(written.count, offline.count);
  report.add_pairs(written_row.values(), offline_row.values(), verdicts, pairs);
  written.count -= pairs;
  offline.count -= pairs;
  if (std::ranges::count(verdicts, Verdict::wrong) == 0) return;
  written.wrong += pairs;
  offline.wrong += pairs;
}

void Comparison::settle(Report& report, const WrittenCallback& on_correction) {
  if (offline_.empty() && written_.empty()) return;
  if (columns_.has_one_row_a_key && !offline_.empty()) keep_one_offline_row();
  if (is_beyond_input()) {
    report.count_left_alone();
    written_.clear();
    offline_.clear();
    return;
  }
  report.enter_window(std::string_view(identity_).substr(0, packed_size(identity_, columns_.window_size)));
  // Equal rows are set against each other first, and then the others in their order.
  for (Rows& offline : offline_) {
    if (Rows* equal = find_written(offline.rest)) pair_up(*equal, offline, report);
  }
  auto next = written_.begin();
  for (Rows& offline : offline_) {
    while (offline.count > 0 && next != written_.end())
      next->count > 0 ? pair_up(*next, offline, report) : void(++next);
    if (offline.count > 0) report.add_missing(Unpacked(columns_, identity_, offline.rest).values(), offline.count);
  }
  for (const Rows& rows : written_) {
    if (rows.count != 0) report.add_extra(Unpacked(columns_, identity_, rows.rest).values(), rows.count);
    correct(rows, -1, report, on_correction);
  }
  for (const Rows& rows : offline_) correct(rows, 1, report, on_correction);
  written_.clear();
  offline_.clear();
}

/// A count below zero is of rows that were taken back more often than written. They are put in again.
void Comparison::correct(const Rows& rows, int sign, Report& report, const WrittenCallback& on_correction) const {
  const std::int64_t count = rows.count + rows.wrong;
  if (count == 0) return;
  const Unpacked row(columns_, identity_, rows.rest);
  for (std::int64_t left = std::abs(count); left > 0; --left) {
    on_correction(row.values(), count > 0 ? sign : -sign);
    report.count_correction();
  }
}

}  // namespace weir::reconcile
