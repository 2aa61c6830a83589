#include "runtime/metrics/describe.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "operators/join/joined_rows.hpp"
#include "types/format.hpp"

namespace weir {
namespace {

std::string_view without_spare_zeros(std::string_view text) noexcept {
  const std::size_t point = text.find('.');
  if (point == std::string_view::npos || text.find_first_not_of("0123456789", point + 1) != std::string_view::npos) {
    return text;
  }
  const std::size_t last = text.find_last_not_of('0');
  return text.substr(0, last == point ? point : last + 1);
}

/// The planner splits a number in two where keys of different scales have to match.
std::string number_text(SplitNumber number) {
  for (std::uint8_t scale = 0; scale <= decimal_digits; ++scale) {
    const FieldType type{Type::decimal, scale};
    if (const std::optional<Int128> units = number.units_as(type)) return exact_value(type, *units).to_string();
  }
  return {};
}

}  // namespace

std::string key_text(const Plan& plan, std::span<const NodeId> key, Columns columns, std::size_t row) {
  std::string text;
  for (std::size_t part = 0; part < key.size(); ++part) {
    const Value value = columns[part][row];
    text += part == 0 ? "" : ",";
    const bool is_split = part + 1 < key.size() && plan.nodes[key[part + 1]].op == Op::fraction_part;
    part += is_split ? 1 : 0;
    if (value.is_null()) {
      text += "null";
    } else {
      text += is_split ? number_text({value.raw_units(), columns[part].units(row)}) : value.to_string();
    }
  }
  return text;
}

std::string key_text(const Plan& plan, std::size_t stream, const char* cells) {
  const std::span key = std::span(plan.streams[stream].cells).first(plan.key_cells_of(stream));
  ColumnSet columns;
  for (const NodeId part : key) columns.add(plan.nodes[part].type, 1);
  columns.unpack(0, cells, 0, key.size());
  return key_text(plan, key, columns.view(), 0);
}

bool is_same_key(std::string_view text, std::string_view typed) noexcept {
  return without_spare_zeros(text) == without_spare_zeros(typed);
}

std::string moment_text(const Timeline& timeline, std::int64_t time) {
  return timeline.uses_counts() ? fmt::format("row {}", time) : time_text(time, timeline.resolution());
}

std::string window_text(const Timeline& timeline, const Window& window) {
  const auto [start, end] = timeline.bounds(window);
  if (timeline.uses_counts()) return fmt::format("the window of rows {} to {}", start, end);
  return fmt::format("the window from {} to {} ({} to {})", moment_text(timeline, start), moment_text(timeline, end),
                     start, end);
}

void trace_results(std::string_view traced_key, const OutputPlan& output, const Batch& batch, Bytes& records) {
  for (const std::uint16_t row : batch.rows) {
    const auto has_key = [&](const Column& column) {
      return !column.is_null(row) && is_same_key(column[row].to_string(), traced_key);
    };
    if (std::ranges::none_of(batch.columns, has_key)) continue;
    add_note(records, RecordKind::note,
             fmt::format("trace {}: a row {} output \"{}\".", traced_key,
                         batch.sign < 0 ? "is taken back from" : "goes to", output.name));
  }
}

void trace_joined_rows(const Plan& plan, const Timeline& timeline, std::string_view traced_key, std::size_t output,
                       const Batch& batch, RowNumbers passed, Bytes& records) {
  const std::size_t streams = plan.streams.size();
  for (const std::uint16_t row : batch.rows) {
    int sign = batch.sign;
    if (batch.masks != nullptr) {
      const std::uint64_t before = static_cast<std::uint32_t>(batch.masks[row]);
      if (before == batch.masks[row] >> Step::half) continue;
      sign = before > batch.masks[row] >> Step::half ? -1 : 1;
    }
    bool has_key = false;
    for (std::size_t stream = 0; stream < streams && plan.key_cells > 0; ++stream) {
      const char* cells = row_at(batch.columns[stream].words()[row]);
      has_key = has_key || (cells != nullptr && is_same_key(key_text(plan, stream, cells), traced_key));
    }
    if (!has_key) continue;

    // Such as `orders at 2024-03-01T06:00:00Z with no payments`.
    std::string joined;
    for (std::size_t stream = 0; stream < streams; ++stream) {
      const std::string& name = plan.streams[stream].input.name;
      const Column& times = batch.columns[time_column(streams, stream)];
      joined += stream == 0 ? "" : " with ";
      joined +=
          times.is_null(row) ? "no " + name : fmt::format("{} at {}", name, moment_text(timeline, times.words()[row]));
    }
    const char* fate = !std::ranges::binary_search(passed, row) ? "is filtered out of"
                       : sign < 0                               ? "is taken back from"
                                                                : "goes to";
    const bool is_in_window = batch.step != nullptr && batch.masks == nullptr;
    const std::string window =
        !is_in_window ? ""
                      : " in " + window_text(timeline, batch.step->corrects ? timeline.grid().window(batch.window.first)
                                                                            : batch.step->first);
    add_note(
        records, RecordKind::note,
        fmt::format("trace {}: {} {} output \"{}\"{}.", traced_key, joined, fate, plan.outputs[output].name, window));
  }
}

}  // namespace weir
