#include "reconcile/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "lab/common.hpp"
#include "wording.hpp"

namespace weir::reconcile {
namespace {

constexpr std::size_t most_listed_windows = 20;
constexpr std::size_t most_rows_a_window = 3;
constexpr std::size_t most_named_columns = 8;

std::string shown(const Value& value) {
  if (value.is_null()) return "null";
  return value.type() == Type::string ? cli::quoted_key(value.raw_text()) : value.to_string();
}

std::string amount(long double number) { return fmt::format("{:.12g}", static_cast<double>(number)); }

/// Where the offline value is zero or absent, the whole of the written one is error.
long double share_of(long double error, long double offline) {
  if (offline == 0) return error == 0 ? 0 : 1;
  return error / std::abs(offline);
}

std::string percent(long double share) { return cli::percent(static_cast<double>(share)); }

std::string times(std::int64_t count) { return count == 1 ? "" : fmt::format(" {} times", count); }

}  // namespace

void Report::enter_window(std::string_view bounds) {
  if (windows_ > 0 && bounds == window_) return;
  window_ = bounds;
  window_differs_ = false;
  ++windows_;
}

void Report::measure(std::size_t column, const Value& written, const Value& offline, bool differs) {
  Errors& errors = errors_[column];
  errors.rows += differs ? 1 : 0;
  if (!columns_->is_measured(column)) return;
  errors.offline_sum += std::abs(number_of(offline));
  if (!differs) return;
  const long double error = distance(written, offline);
  errors.sum += error;
  errors.largest = std::max(errors.largest, error);
  errors.largest_share = std::max(errors.largest_share, share_of(error, number_of(offline)));
}

std::string* Report::add_difference(std::span<const Value> row) {
  if (!std::exchange(window_differs_, true) && ++differing_windows_ <= most_listed_windows) {
    std::vector<std::string> bounds;
    for (const std::size_t column : std::span(columns_->order).first(columns_->window_size)) {
      const bool is_time = row[column].type() == Type::timestamp;
      bounds.push_back(is_time ? cli::readable_time(row[column].as_timestamp()) : "row " + shown(row[column]));
    }
    listed_.push_back({bounds.empty() ? "" : fmt::format("window {}\n", fmt::join(bounds, " to "))});
  }
  if (differing_windows_ > most_listed_windows) return nullptr;
  const std::size_t most = columns_->window_size == 0 ? most_listed_windows : most_rows_a_window;
  return ++listed_.back().differences <= most ? &listed_.back().text : nullptr;
}

/// Some of the columns, by their place in `Columns::order`.
std::string Report::named(std::span<const Value> row, std::size_t from, std::size_t before) const {
  std::vector<std::string> parts;
  for (const std::size_t column :
       std::span(columns_->order).subspan(from, std::min(before - from, most_named_columns))) {
    parts.push_back(fmt::format("{} {}", columns_->fields[column].name, shown(row[column])));
  }
  if (before - from > most_named_columns) parts.emplace_back("...");
  return fmt::format("{}", fmt::join(parts, ", "));
}

void Report::add_pairs(std::span<const Value> written, std::span<const Value> offline,
                       std::span<const Verdict> verdicts, std::int64_t count) {
  for (const std::size_t column : columns_->aggregates) {
    measure(column, written[column], offline[column], verdicts[column] != Verdict::equal);
  }
  const Verdict worst = std::ranges::max(verdicts);
  (worst == Verdict::equal ? right_ : worst == Verdict::tolerated ? tolerated_ : wrong_) += count;
  std::string* text = worst == Verdict::wrong ? add_difference(offline) : nullptr;
  if (text == nullptr) return;
  std::vector<std::string> parts;
  for (std::size_t column = 0; column < written.size() && parts.size() < most_named_columns; ++column) {
    if (verdicts[column] == Verdict::equal) continue;
    parts.push_back(fmt::format("{} {} should be {}", columns_->fields[column].name, shown(written[column]),
                                shown(offline[column])));
    if (!columns_->is_measured(column)) continue;
    const long double error = distance(written[column], offline[column]);
    parts.back() +=
        fmt::format(" (off by {}, {})", amount(error), percent(share_of(error, number_of(offline[column]))));
  }
  const std::string group = named(offline, columns_->window_size, columns_->identity_size);
  *text += fmt::format("  wrong: {}{}{}\n", group, group.empty() ? "" : ": ", fmt::join(parts, "; "));
}

void Report::add_missing(std::span<const Value> row, std::int64_t count) {
  missing_ += count;
  for (const std::size_t column : columns_->aggregates) measure(column, {}, row[column], true);
  if (std::string* text = add_difference(row)) {
    *text += fmt::format("  missing{}: {}\n", times(count), named(row, columns_->window_size, row.size()));
  }
}

void Report::add_extra(std::span<const Value> row, std::int64_t count) {
  extra_ += std::abs(count);
  for (const std::size_t column : columns_->aggregates) measure(column, row[column], {}, true);
  if (std::string* text = add_difference(row)) {
    *text += fmt::format("  {}{}: {}\n", count > 0 ? "extra" : "taken back, but not written", times(std::abs(count)),
                         named(row, columns_->window_size, row.size()));
  }
}

std::string Report::listing() const {
  const bool has_windows = columns_->window_size > 0;
  const std::size_t most = has_windows ? most_rows_a_window : most_listed_windows;
  std::string text;
  for (const Listed& window : listed_) {
    text += window.text;
    if (window.differences > most) text += fmt::format("  and {} more\n", window.differences - most);
  }
  if (differing_windows_ > listed_.size()) {
    text += fmt::format("and {}\n", cli::counted(differing_windows_ - listed_.size(), "more window"));
  }
  return text.empty() ? text : text + "\n";
}

std::string Report::error_table() const {
  lab::Table table{{"aggregate", "rows off", "largest absolute error", "largest relative error", "total absolute",
                    "total relative"}};
  for (const std::size_t column : columns_->aggregates) {
    const Errors& errors = errors_[column];
    table.push_back({columns_->fields[column].name, fmt::to_string(errors.rows), amount(errors.largest),
                     percent(errors.largest_share), amount(errors.sum),
                     percent(share_of(errors.sum, errors.offline_sum))});
    if (!columns_->is_measured(column)) std::fill(table.back().begin() + 2, table.back().end(), "-");
  }
  return table.size() > 1 ? lab::aligned(table) + "\n" : "";
}

std::string Report::text() const {
  std::string text = listing() + error_table();
  if (columns_->window_size > 0) text += fmt::format("windows: {} of {} differ\n", differing_windows_, windows_);
  text += fmt::format("rows: {} right, ", right_);
  if (tolerated_ > 0) text += fmt::format("{} within the tolerance, ", tolerated_);
  text += fmt::format("{} wrong, {} missing, {} extra\n", wrong_, missing_, extra_);
  if (left_alone_ == 0) return text;
  return text + fmt::format(
                    "left alone: {} that this input does not cover. If it is all that the table was made from, "
                    "add --whole-input.\n",
                    cli::counted(left_alone_, "row"));
}

}  // namespace weir::reconcile
