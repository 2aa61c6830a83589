#include "survey/observer.hpp"

#include <algorithm>

#include "plan/input_rules.hpp"
#include "plan/logical/live_tables.hpp"
#include "runtime/sources/feed.hpp"
#include "state/key.hpp"

namespace weir {
namespace {

/// For all shards together, and for each at least.
constexpr std::size_t time_buckets = 65536;
constexpr std::size_t fewest_time_buckets = 2048;

}  // namespace

Observer::Observer(const Plan& plan, std::size_t input, std::size_t shards, Observations& seen)
    : plan_(plan),
      input_(input < plan.streams.size() ? plan.streams[input].input : plan.tables[input - plan.streams.size()].input),
      seen_(seen),
      evaluator_({plan.nodes, no_tables_}),
      frame_(input_.fields, 1) {
  frame_.add({Type::integer}, 1);
  for (std::size_t field = 0; field < input_.fields.size(); ++field) {
    if (input_.used[field]) fields_.push_back(field);
  }
  seen.fields.resize(input_.fields.size());
  seen.times_by_shard.assign(shards, TimeHistogram(std::max(time_buckets / shards, fewest_time_buckets)));
  seen.partitions_by_shard.resize(shards);
  if (input < plan.streams.size()) {
    has_time_ = input_.time_field.has_value();
    if (plan.streams[input].filter) choose_filters(*plan.streams[input].filter);
    choose_key(input);
    return;
  }
  const TablePlan& table = plan.tables[input - plan.streams.size()];
  has_time_ = input_.time_field.has_value();
  key_ = table.key;
  for (const std::size_t field : table.key_fields) seen.key_names.push_back(input_.fields[field].name);
}

void Observer::choose_filters(NodeId condition) {
  if (!needs_table(plan_, condition)) {
    filters_.push_back(condition);
  } else if (plan_.nodes[condition].op == Op::both) {
    for (const NodeId term : plan_.nodes[condition].arguments) choose_filters(term);
  } else {
    seen_.has_unknown_filter = true;
  }
}

void Observer::add_key_part(NodeId part, const std::string& name) {
  if (needs_table(plan_, part) || std::ranges::count(key_, part) > 0) return;
  key_.push_back(part);
  if (std::ranges::count(seen_.key_names, name) == 0) seen_.key_names.push_back(name);
}

void Observer::choose_key(std::size_t stream) {
  const StreamPlan& plan = plan_.streams[stream];
  const std::size_t key_cells = plan_.key_cells_of(stream);
  for (std::size_t cell = 0; cell < key_cells; ++cell) add_key_part(plan.cells[cell], plan.cell_names[cell]);
  goes_by_key_ = !key_.empty();
  if (plan_.joins_streams() && key_.size() == key_cells) seen_.key_sample.emplace();
  if (!key_.empty() || plan_.streams.size() > 1 || plan_.scans_streams) return;
  if (!plan.lookups.empty()) {
    for (const NodeId part : plan_.nodes[plan.lookups.front().lookup].arguments) {
      const Node& node = plan_.nodes[part];
      if (node.op == Op::column && node.index != input_.time_field) add_key_part(part, input_.fields[node.index].name);
    }
  }
  for (const OutputPlan& output : plan_.outputs) {
    if (!key_.empty()) return;
    for (const NodeId group : output.group_by) {
      const Node& node = plan_.nodes[group];
      if (node.op != Op::cell || plan_.nodes[node.arguments[0]].op != Op::column) continue;
      add_key_part(plan.cells[node.index], plan.cell_names[node.index]);
    }
  }
}

void Observer::add(std::span<const Value> values) {
  for (std::size_t i = 0; i < fields_.size(); ++i) frame_[fields_[i]].set(0, values[i]);
  frame_[frame_.size() - 1].set(0, values.back());
  const unsigned line_bits = input_.origin == Origin::file ? Feed::file_line_bits : Feed::line_bits;
  const std::int64_t time = add_time(static_cast<std::uint64_t>(values.back().raw_bits()) >> line_bits);
  evaluator_.begin(frame_.view(), 1);
  for (const NodeId filter : filters_) evaluator_.keep(filter);
  if (evaluator_.selection().size == 0) return;

  ++seen_.kept_rows;
  for (const std::size_t field : fields_) {
    cells_.clear();
    append_cell(cells_, frame_[field][0]);
    seen_.fields[field].bytes += cells_.size();
    seen_.fields[field].values.add(hash_key(cells_.view()));
  }
  const std::uint64_t hash = add_key();
  const std::size_t shards = seen_.times_by_shard.size();
  const std::size_t shard = goes_by_key_ ? shard_of(hash, shards) : seen_.kept_rows % shards;
  seen_.times_by_shard[shard].add(time);
  if (goes_by_key_) seen_.partitions_by_shard[shard].add(partition_byte(hash));
  if (seen_.key_sample) seen_.key_sample->add(hash, time);
}

std::int64_t Observer::add_time(std::size_t partition) {
  const std::int64_t time = has_time_ ? frame_[*input_.time_field].words()[0] : 0;
  ++seen_.rows;
  if (partition >= newest_.size()) newest_.resize(partition + 1);
  NewestTime& newest = newest_[partition];
  // A row that is taken back has its old time, and is never late.
  if (const auto op = op_field_of(input_); op && frame_[*op].words()[0] != 0) return time;
  newest.take(time, input_.longest_step);
  seen_.times = {std::min(seen_.times.first, time), std::max(seen_.times.last, newest.time)};
  seen_.delays.add(static_cast<std::int64_t>(std::clamp<Int128>(Int128{newest.time} - time, 0, highest_int)));
  return time;
}

/// Returns the hash that chooses the row's shard.
std::uint64_t Observer::add_key() {
  if (key_.empty()) return 0;
  cells_.clear();
  for (const NodeId part : key_) append_cell(cells_, evaluator_.evaluate(part)[0]);
  const std::uint64_t hash = hash_key(cells_.view());
  seen_.keys.add(hash);
  seen_.top_key.add(hash);
  return hash;
}

}  // namespace weir
