#include "runtime/recovery/partitioning_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <weir/error.hpp>

#include "plan/logical/live_tables.hpp"
#include "plan/physical/physical_plan.hpp"

namespace weir {
namespace {

constexpr std::size_t rows_checked = 65536;
/// A few keys may be sent to every partition on purpose, as heartbeats are.
constexpr std::size_t keys_astray_allowed = 16;

}  // namespace

std::exception_ptr PartitioningCheck::check(const Arrival& arrival, const Feeds& feeds, JudgedRows& judged,
                                            Evaluator& evaluator) {
  const Feed& feed = *arrival.feed;
  const auto key = std::span(plan_.streams[feed.index].cells).first(plan_.key_cells_of(feed.index));
  const auto is_elsewhere = [](const auto& other) { return other->partition_state == PartitionState::elsewhere; };
  const auto takes_matches = [](const Dataflow::Entry& entry) { return !entry.stream; };
  const bool has_join =
      plan_.streams.size() > 1 && (!plan_.dataflow || std::ranges::any_of(plan_.dataflow->entries, takes_matches));
  if (rows_ >= rows_checked || !has_join || std::ranges::none_of(feeds.all(), is_elsewhere)) return {};
  if (std::ranges::any_of(key, [this](NodeId cell) { return needs_table(plan_, cell); })) return {};

  for (std::size_t first = 0; first < judged.rows; first += batch_rows) {
    judged.begin(evaluator, arrival, first, true);
    keys_.pack(evaluator.evaluate(key), evaluator.selection());
    for (std::size_t row = 0; row < evaluator.selection().size; ++row) {
      if (has_null_cell(keys_.key(row))) continue;
      Seen& seen = seen_.try_emplace(keys_.hash(row), Seen{&feed}).first->second;
      if (seen.feed->index == feed.index || seen.feed->partition == feed.partition) continue;
      if (std::exchange(seen.is_astray, true) || ++keys_astray_ <= keys_astray_allowed) continue;
      return std::make_exception_ptr(
          Error(ErrorKind::data,
                fmt::format(
                    "{} and {} have rows with the same join key, so the topics are not partitioned alike by it, and "
                    "processes that share them would miss matches. Partition both by the join key, or run one process.",
                    seen.feed->place, feed.place)));
    }
  }
  rows_ += judged.rows;
  if (rows_ >= rows_checked) decltype(seen_)().swap(seen_);
  return {};
}

}  // namespace weir
