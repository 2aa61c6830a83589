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

void Comparison::add_offline(std::span<const Value> row, Rank rank) {
  if (!columns_.keeps_latest) rank = {};
  add_record(row, {-rank.time, -rank.window}, 1);
  for (std::size_t column = columns_.first_aggregate; column < row.size(); ++column) {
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
  if (side.front() != 0) return take_offline(side, rest);
  if (written_.empty() || written_.back().rest != rest) written_.push_back({std::string(rest)});
  written_.back().count += record.back() == '+' ? 1 : -1;
  if (written_.back().count == 0) written_.pop_back();
}

void Comparison::take_offline(std::string_view rank, std::string_view rest) {
  if (offline_.count == 0) {
    offline_ = {std::string(rest), 1};
    offline_rank_ = rank;
  } else if (!columns_.has_one_row_a_key) {
    ++offline_.count;
  } else if (!columns_.keeps_latest && rest != offline_.rest) {
    throw Error(
        ErrorKind::data,
        "Two different rows of the offline answer have one key, and the table can hold only one. Add a column "
        "that tells them apart to database.key, or set database.latest = true to keep the latest by event time.");
  } else if (rank == offline_rank_ && std::ranges::count(written_, rest, &Rows::rest) > 0) {
    // Of rows that tie, any will do.
    offline_.rest = rest;
  }
}

/// The written rows that the offline ones are set against: equal ones if there are any. Null if none were written.
Comparison::Rows* Comparison::partner_of_offline() {
  Rows* partner = nullptr;
  for (Rows& rows : written_) {
    if (rows.count > 0 && (partner == nullptr || rows.rest == offline_.rest)) partner = &rows;
  }
  return offline_.count > 0 ? partner : nullptr;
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
  if (offline_.count > 0) offline.emplace(columns_, identity_, offline_.rest);
  const auto values = [](const std::optional<Unpacked>& row) { return row ? row->values() : std::span<const Value>(); };
  if (coverage_->may_correct(values(written), values(offline))) return false;
  return !written || !offline || std::ranges::max(judge(values(written), values(offline))) == Verdict::wrong;
}

void Comparison::settle(Report& report, const WrittenCallback& on_correction) {
  if (offline_.count == 0 && written_.empty()) return;
  if (is_beyond_input()) {
    report.count_left_alone();
    written_.clear();
    offline_.count = 0;
    return;
  }
  report.enter_window(std::string_view(identity_).substr(0, packed_size(identity_, columns_.window_size)));
  // Of these, what is left in the end is taken back and added.
  Rows surplus;
  Rows lacking = offline_;
  if (Rows* partner = partner_of_offline()) {
    const Unpacked written(columns_, identity_, partner->rest);
    const Unpacked offline(columns_, identity_, offline_.rest);
    const std::vector<Verdict> verdicts = judge(written.values(), offline.values());
    const std::int64_t pairs = std::min(partner->count, offline_.count);
    report.add_pairs(written.values(), offline.values(), verdicts, pairs);
    partner->count -= pairs;
    offline_.count -= pairs;
    if (std::ranges::count(verdicts, Verdict::wrong) > 0) {
      surplus = {partner->rest, pairs};
    } else {
      lacking.count -= pairs;
    }
  }
  if (offline_.count > 0) report.add_missing(Unpacked(columns_, identity_, offline_.rest).values(), offline_.count);
  for (const Rows& rows : written_) {
    if (rows.count != 0) report.add_extra(Unpacked(columns_, identity_, rows.rest).values(), rows.count);
    correct(rows, -1, report, on_correction);
  }
  correct(surplus, -1, report, on_correction);
  correct(lacking, 1, report, on_correction);
  written_.clear();
  offline_.count = 0;
}

/// A count below zero is of rows that were taken back more often than written. They are put in again.
void Comparison::correct(const Rows& rows, int sign, Report& report, const WrittenCallback& on_correction) const {
  if (rows.count == 0) return;
  const Unpacked row(columns_, identity_, rows.rest);
  for (std::int64_t left = std::abs(rows.count); left > 0; --left) {
    on_correction(row.values(), rows.count > 0 ? sign : -sign);
    report.count_correction();
  }
}

}  // namespace weir::reconcile
