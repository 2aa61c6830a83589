#include "runtime/recovery/migration.hpp"

#include <cstring>
#include <string>

#include "operators/aggregate/final_aggregate.hpp"

namespace weir {
namespace {

void add_state(Bytes& to, const std::string& id, std::string_view state) {
  save_text(to, id);
  save_numbers(to, state.size());
  to.append(state);
}

/// An aggregate's state does not say where it ends, so this reads it into one that is thrown away.
std::string_view take_aggregate(const Plan& plan, const OutputPlan& output, Saved& saved) {
  Ledger ledger;
  Pool pool(ledger);
  const Tables tables;
  const Timeline timeline(plan);
  const GroupingPlan grouping = grouping_of(plan, output, !plan.scans_windows(output));
  const std::unique_ptr<Operator> aggregate =
      FinalAggregate::make(grouping, {{plan.nodes, tables}, timeline, pool, {}});
  const std::string_view before = saved.rest();
  aggregate->restore(saved, std::array{aggregate.get()});
  return before.substr(0, before.size() - saved.rest().size());
}

/// A slab is followed by its pane's start. A row in it is its size, its time in the pane, its flags and its cells.
void add_stream_rows(Bytes& to, Saved& saved) {
  const auto time_bytes = saved.number<std::size_t>();
  const auto prefix_bytes = saved.number<std::size_t>();
  Saved::require(time_bytes <= sizeof(std::int64_t) && time_bytes <= prefix_bytes);
  Bytes rows;
  std::size_t count = 0;
  for (std::string_view slab = saved.text(); !slab.empty(); slab = saved.text()) {
    for (const std::int64_t pane_start = saved.number(); !slab.empty(); ++count) {
      const std::string_view sized = cell_text(slab.data());
      const auto start = static_cast<std::size_t>(sized.data() - slab.data());
      Saved::require(start + prefix_bytes + sized.size() <= slab.size());
      std::int64_t offset = 0;
      std::memcpy(&offset, sized.data(), time_bytes);
      save_numbers(rows, pane_start + offset);
      save_text(rows, slab.substr(start + time_bytes, prefix_bytes - time_bytes));
      save_text(rows, slab.substr(start + prefix_bytes, sized.size()));
      slab.remove_prefix(start + prefix_bytes + sized.size());
    }
  }
  save_numbers(to, count);
  to.append(rows.view());
}

void copy_numbers(Bytes& to, Saved& saved, std::size_t count) {
  for (; count > 0; --count) save_numbers(to, saved.number());
}

}  // namespace

Bytes migrate_to_operators(const Plan& plan, Saved saved) {
  Bytes migrated;
  Bytes operators;
  copy_numbers(migrated, saved, 1);  // The windows closed.
  for (std::size_t index = 0; index < plan.outputs.size(); ++index) {
    copy_numbers(migrated, saved, 1);  // The rows written.
    if (plan.outputs[index].shape != Shape::grouped) continue;
    add_state(operators, "output " + std::to_string(index) + "/final",
              take_aggregate(plan, plan.outputs[index], saved));
  }
  migrated.append(operators.view());
  for (auto shards = saved.number(); shards > 0; --shards) {
    Bytes join;
    Bytes counts;
    copy_numbers(join, saved, 3);  // The joiner's cursor.
    copy_numbers(counts, saved, 2 * plan.spec.joins.size());
    for (std::size_t stream = 0; stream < plan.streams.size(); ++stream) add_stream_rows(join, saved);
    add_state(migrated, "sources", counts.view());
    if (plan.stores_rows()) add_state(migrated, "join 0", join.view());
  }
  Saved::require(saved.empty());
  return migrated;
}

}  // namespace weir
