#include "reconcile/coverage.hpp"

#include <algorithm>
#include <cctype>
#include <chrono>
#include <string>
#include <string_view>
#include <variant>

namespace weir::reconcile {
namespace {

/// In lower case, with no spaces and no quotes.
std::string bare(std::string_view text) {
  std::string letters;
  for (const unsigned char letter : text) {
    if (std::isspace(letter) == 0 && letter != '"' && letter != '`') letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

/// Whether the column is this field as it is, under its own name or another.
bool shows_field(const OutputSpec& output, const std::string& column, const std::string& field) {
  for (const std::string& entry : output.select) {
    const std::string text = bare(entry);
    if (text.ends_with("as" + bare(column))) return text == bare(field + "as" + column);
  }
  return field == column || field.ends_with("." + column);
}

std::int64_t in_ticks(Duration duration, TimeUnit resolution) {
  const std::int64_t tick_ns = resolution == TimeUnit::ns ? 1 : resolution == TimeUnit::us ? 1'000 : 1'000'000;
  return std::chrono::nanoseconds(duration).count() / tick_ns;
}

int trend_of(const std::string& aggregate) {
  const std::string call = bare(aggregate);
  if (call.starts_with("count") || call.starts_with("sum(") || call.starts_with("max(")) return 1;
  return call.starts_with("min(") ? -1 : 0;
}

}  // namespace

void Coverage::Span::widen(Span other) noexcept {
  first = std::min(first, other.first);
  last = std::max(last, other.last);
}

Coverage::Coverage(const Pipeline& pipeline, std::size_t output, const Columns& columns)
    : columns_(columns), sources_(pipeline.spec().sources.size()) {
  const PipelineSpec& spec = pipeline.spec();
  const auto ticks = [&](Duration duration) { return in_ticks(duration, spec.time.resolution); };
  // Nothing is known of which input a SQL job's row was made from, so none counts as covered.
  if (!spec.sql.empty()) return;
  find_columns(spec, spec.outputs[output]);
  for (const std::string& aggregate : spec.outputs[output].aggregate) trends_.push_back(trend_of(aggregate));
  const std::vector<std::string>& aggregates = spec.outputs[output].aggregate;
  const auto counts = std::ranges::find_if(aggregates, [](const std::string& text) {
    return bare(text) == "count(*)" || bare(text).starts_with("count(*)as");
  });
  if (counts != aggregates.end()) count_column_ = columns.aggregates[counts - aggregates.begin()];
  for (const JoinSpec& join : spec.joins) {
    if (join.within)
      reach_ = ticks(std::max(std::chrono::abs(join.within->lower), std::chrono::abs(join.within->upper)));
  }
  if (spec.window) {
    const Extent& length = spec.window->length;
    counts_rows_ =
        std::holds_alternative<Count>(length) || std::holds_alternative<Count>(spec.window->slide.value_or(length));
    if (const auto* duration = std::get_if<Duration>(&length)) length_ = ticks(spec.window->gap.value_or(*duration));
    if (const auto* months = std::get_if<Months>(&length)) length_ = ticks(std::chrono::days(31) * months->months);
    bound_shift_ = spec.window->closed == Closed::right ? 1 : 0;
  }
  const bool has_bounds = start_column_ || end_column_;
  if (!has_bounds && spec.sources.size() > 1) reach_ = std::max(reach_, length_);
  // A result with no bounds has the time of an input row, which lies in a run however they are cut.
  longest_pause_ = has_bounds && !counts_rows_ ? length_ : std::max(reach_, ticks(std::chrono::minutes(1)));
}

void Coverage::find_columns(const PipelineSpec& spec, const OutputSpec& output) {
  for (std::size_t column = 0; column < columns_.fields.size(); ++column) {
    if (columns_.is_aggregate(column)) continue;
    const auto shows = [&](const std::string& field) {
      return shows_field(output, columns_.fields[column].name, field);
    };
    if (spec.window && output.emit != Emit::once) {
      if (shows("windowStart")) start_column_ = column;
      if (shows("windowEnd")) end_column_ = column;
    }
    const auto is_its_time = [&](const SourceSpec& source) {
      return shows(source.time) || shows(source.name + "." + source.time);
    };
    if (columns_.fields[column].type.type == Type::timestamp && std::ranges::any_of(spec.sources, is_its_time)) {
      time_columns_.push_back(column);
    }
  }
}

void Coverage::add_input(std::size_t source, std::int64_t time, std::int64_t arrival) {
  Source& own = sources_[source];
  own.span.widen({time, time});
  if (arrival < own.first_arrival) own = {own.span, arrival, time};
  if (runs_.empty() || time > runs_.back().last + longest_pause_) {
    runs_.emplace_back();
    others_.emplace_back();
  }
  runs_.back().widen({time, time});
  if (length_ == 0 || counts_rows_) return;
  if (slices_.empty() || time - slices_.back().first > length_ / 16) slices_.push_back({time, 0});
  ++slices_.back().rows;
}

void Coverage::end_input(std::uint64_t rows) {
  input_rows_ = static_cast<std::int64_t>(rows);
  // By slice: the rows within a window's length from it.
  std::vector<std::uint64_t> ahead;
  std::uint64_t sum = 0;
  for (std::size_t first = 0, end = 0; first < slices_.size(); sum -= slices_[first++].rows) {
    for (; end < slices_.size() && slices_[end].first < slices_[first].first + length_; ++end) sum += slices_[end].rows;
    ahead.push_back(sum);
  }
  if (ahead.empty()) return;
  const std::uint64_t most = std::ranges::max(ahead);
  const auto is_busy = [most](std::uint64_t count) { return 2 * count > most; };
  bulk_begins_ = slices_[std::ranges::find_if(ahead, is_busy) - ahead.begin()].first;
}

Coverage::Span Coverage::span_of(std::span<const Value> row) const {
  // A table can hold anything, and the sums below must not overflow.
  const auto number = [&](std::size_t column) {
    constexpr std::int64_t most = 8'000'000'000'000'000'000;
    return std::clamp(row[column].raw_bits(), -most, most);
  };
  if (const std::optional<std::size_t> bound = end_column_ ? end_column_ : start_column_) {
    if (row[*bound].is_null()) return {};
    if (counts_rows_) return {number(*bound), number(*bound)};
    // Sessions, local days and months differ in length.
    if (start_column_ && !row[*start_column_].is_null() && end_column_)
      return {number(*start_column_) + bound_shift_, number(*end_column_) + bound_shift_ - 1};
    const std::int64_t first = number(*bound) - (end_column_ ? length_ : 0) + bound_shift_;
    return {first, first + length_ - 1};
  }
  Span span;
  for (const std::size_t column : time_columns_) {
    if (!row[column].is_null()) span.widen({number(column), number(column)});
  }
  return span;
}

std::size_t Coverage::run_from(std::int64_t time) const {
  return static_cast<std::size_t>(std::ranges::lower_bound(runs_, time, {}, &Span::last) - runs_.begin());
}

bool Coverage::holds_input(Span span) const {
  const std::size_t run = run_from(span.first);
  return run < runs_.size() && runs_[run].first <= span.last;
}

bool Coverage::is_before_bulk(Span window) const noexcept {
  return bulk_begins_ && (start_column_ || end_column_) && window.first + (length_ / 2) < *bulk_begins_;
}

bool Coverage::lacks_earlier_input(Span window) const {
  if (!is_before_bulk(window)) return false;
  if (!trends_.empty() && !count_column_) return true;
  const auto written = early_rows_.find(window.first);
  double input_rows = 0;
  auto slice = std::ranges::lower_bound(slices_, window.first - (length_ / 16), {}, &Slice::first);
  for (; slice != slices_.end() && slice->first <= window.last; ++slice) input_rows += static_cast<double>(slice->rows);
  return written != early_rows_.end() && written->second > input_rows;
}

void Coverage::add_written(std::span<const Value> row) {
  const Span span = span_of(row);
  if (span.is_empty()) return;
  if (counts_rows_ && (start_column_ || end_column_)) {
    has_higher_numbers_ = has_higher_numbers_ || span.last > input_rows_;
    return;
  }
  if (is_before_bulk(span)) early_rows_[span.first] += count_column_ ? number_of(row[*count_column_]) : 1;
  // As `empty_windows` writes for a pause in this very input.
  const auto is_nothing = [](const Value& value) {
    return value.is_null() || (value.type() == Type::integer && value.raw_bits() == 0);
  };
  const bool is_empty_window = !trends_.empty() && std::ranges::all_of(row.last(trends_.size()), is_nothing);
  if (holds_input(span) || is_empty_window) return;
  others_[run_from(span.first)].widen(span);
  all_others_.widen(span);
}

Coverage::Cover Coverage::cover_of(std::span<const Value> row) const {
  if (counts_rows_ && (start_column_ || end_column_)) return has_higher_numbers_ ? Cover::part : Cover::whole;
  const Span span = span_of(row);
  if (span.is_empty() || !holds_input(span)) return Cover::none;

  const Span reach{span.first - reach_, span.last + reach_};
  const std::int64_t first_read = std::ranges::min(sources_, {}, &Source::begins).begins;
  const std::int64_t begins = std::min(first_read, bulk_begins_.value_or(first_read));
  const bool follows_others = all_others_.first < begins;
  if (span.last < begins) return follows_others ? Cover::part : Cover::unsure;
  Cover cover = lacks_earlier_input(span) || (follows_others && reach.first < begins) ? Cover::unsure : Cover::whole;
  // The pauses that it reaches into.
  for (std::size_t pause = run_from(reach.first - 1); pause <= runs_.size(); ++pause) {
    if (pause > 0 && runs_[pause - 1].last >= reach.last) break;
    const Span others = others_[pause];
    if (others.is_empty() || (pause < runs_.size() && runs_[pause].first <= reach.first)) continue;
    if (others.first <= reach.last && others.last >= reach.first) return Cover::part;
    cover = Cover::unsure;
  }
  // One source may cover fewer days than another, as when topics drop old messages at different ages.
  const auto is_absent = [&](const Source& source) {
    return source.span.first > reach.last || source.span.last < reach.first;
  };
  return std::ranges::any_of(sources_, is_absent) ? Cover::unsure : cover;
}

/// Whether the aggregates have moved as they do when rows are added, and none as when rows are lost.
bool Coverage::only_gains(std::span<const Value> written, std::span<const Value> offline) const {
  // The count of rows says it outright.
  if (count_column_ && !written[*count_column_].is_null())
    return number_of(offline[*count_column_]) >= number_of(written[*count_column_]);
  bool gains = false;
  for (std::size_t aggregate = 0; aggregate < trends_.size(); ++aggregate) {
    const std::size_t column = columns_.aggregates[aggregate];
    const Value& before = written[column];
    const Value& after = offline[column];
    if (trends_[aggregate] == 0 || are_equal(before, after)) continue;
    if (after.is_null()) return false;
    const bool rises =
        after.type() == Type::string ? after.raw_text() > before.raw_text() : number_of(after) > number_of(before);
    if (!before.is_null() && rises != (trends_[aggregate] > 0)) return false;
    gains = true;
  }
  return gains;
}

bool Coverage::may_correct(std::span<const Value> written, std::span<const Value> offline) const {
  if (written.empty()) return cover_of(offline) != Cover::part;
  const Cover cover = cover_of(written);
  if (cover == Cover::whole) return true;
  if (offline.empty()) return false;
  // A key that leaves the time out holds its latest row.
  const Span before = span_of(written);
  const Span after = span_of(offline);
  if (before.is_empty() || after.is_empty()) return cover == Cover::none;
  if (before.first != after.first) return before.first < after.first && cover_of(offline) != Cover::part;
  if (cover == Cover::none) return !start_column_ && !end_column_;
  return cover == Cover::unsure && only_gains(written, offline);
}

}  // namespace weir::reconcile
