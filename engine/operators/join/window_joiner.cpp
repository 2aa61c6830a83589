#include "operators/join/window_joiner.hpp"

#include <algorithm>

#include "operators/join/frame_codec.hpp"
#include "operators/join/join_layout.hpp"
#include "operators/join/match_counts.hpp"

namespace weir {

WindowJoiner::WindowJoiner(const JoinPlan& plan, const OperatorContext& context, StreamStates& streams,
                           Account& table_account)
    : plan_(plan),
      timeline_(context.timeline),
      counts_(context.join_counts),
      streams_(streams),
      evaluator_(context.expressions),
      schedule_(timeline_, plan.windows_in_step, plan.has_grace),
      reader_(plan, timeline_, streams[0].rows.layout()),
      probes_(plan.inputs.size() - 1),
      needs_all_keys_(plan.inputs.size() > 2 &&
                      std::ranges::count(plan.inputs, JoinKind::inner, &JoinInput::kind) == std::ssize(plan.inputs)),
      first_(plan.row_cells.size()),
      late_rows_(&table_account),
      waiting_rows_(&table_account) {
  for (std::size_t input = 1; input < plan.inputs.size(); ++input)
    probes_.emplace_back(plan, input, context, table_account);
}

void WindowJoiner::add_late_row(std::size_t input, std::int64_t time, std::string_view cells, std::uint8_t partition) {
  if (phase_ == Phase::idle) return store_late_row(input, time, cells, partition);
  waiting_rows_.push_back(
      {input, time, partition, {cells.data(), cells.size() + wide_copy_bytes, waiting_rows_.get_allocator()}});
}

void WindowJoiner::store_late_row(std::size_t input, std::int64_t time, std::string_view cells,
                                  std::uint8_t partition) {
  char* stored = late_rows_.emplace_back(streams_[input].rows.append(time, cells, partition).cells);
  set_flag(stored, uncorrected);
  late_partitions_.set(partition >> (PaneStore::most_partition_bits - partition_bits_));
  // With several keys, a late row of one join changes other keys of the next.
  if (!plan_.is_later && plan_.is_last) reader_.add_late_key(stored);
}

void WindowJoiner::close_windows(const Watermark& watermark) {
  for (const auto& [input, time, partition, cells] : waiting_rows_) {
    store_late_row(input, time, {cells.data(), cells.size() - wide_copy_bytes}, partition);
  }
  waiting_rows_.clear();
  schedule_.advance(watermark);
  reached_ = schedule_.reached();
  phase_ = Phase::choosing;
}

void WindowJoiner::resume(const Frontier& frontier) {
  schedule_.restart(frontier);
  joined_before_ = lowest_int;
}

bool WindowJoiner::take_steps(Work& budget) {
  while (phase_ != Phase::idle) {
    if (!advance_phase(budget)) return false;
  }
  return work_outputs(budget);
}

/// Returns false if it has to wait.
bool WindowJoiner::advance_phase(Work& budget) {
  switch (phase_) {
    case Phase::idle: break;
    case Phase::choosing:
      // The last step's watermark stays in place until the output has finished with it.
      if (!work_outputs(budget)) return false;
      choose_step();
      break;
    case Phase::building:
      for (; probe_ < probes_.size(); ++probe_) {
        if (!probes_[probe_].build(streams_[probe_ + 1].rows, reader_, budget)) return false;
      }
      probe_ = 0;
      phase_ = Phase::probing;
      break;
    case Phase::probing:
      if (!(plan_.is_later ? drain(budget) && has_all_earlier_rows_ : read_first_input(budget))) return false;
      has_all_earlier_rows_ = false;
      phase_ = Phase::listing;
      break;
    case Phase::listing: return finish_partition(budget);
    case Phase::ending_step:
      if (!work_outputs(budget)) return false;
      end_step();
      break;
    case Phase::ending:
      // A later join has the turn's watermark from its own streams.
      if (plan_.is_last) outputs_.front()->advance(reached_);
      phase_ = Phase::partitioning;
      break;
    case Phase::partitioning:
      if (!partition(budget)) return false;
      phase_ = Phase::idle;
      break;
  }
  return true;
}

/// The partitions grow in number with the rows, so that a table stays in the cache.
bool WindowJoiner::partition(Work& budget) {
  if (!late_rows_.empty()) return true;
  std::uint64_t pane_rows = 0;
  for (const StreamState& stream : streams_) pane_rows = std::max(pane_rows, stream.rows.fullest_pane_rows());
  const unsigned bits = partition_bits(plan_, timeline_, pane_rows);
  if (bits <= partition_bits_) return true;
  const auto partition_of = [this](const char* cells) {
    return partition_byte(JoinKey::of(cells, plan_.key_cells).hash);
  };
  for (StreamState& stream : streams_) {
    if (!stream.rows.partition(bits, partition_of, budget)) return false;
  }
  partition_bits_ = bits;
  return true;
}

void WindowJoiner::choose_step() {
  std::optional<Step> step = schedule_.next();
  while (step && step->corrects && late_rows_.empty() && !plan_.is_later && plan_.is_last) step = schedule_.next();
  if (!(step && step->corrects) && !late_rows_.empty() && !schedule_.has_deferred()) {
    for (char* row : late_rows_) set_flag(row, uncorrected, false);
    late_rows_.clear();
    late_partitions_.reset();
    reader_.forget_late_keys();
  }
  if (!step) {
    phase_ = Phase::ending;
    return;
  }
  step_ = *step;
  reader_.begin(step_, joined_before_);
  partition_ = 0;
  begin_partition();
}

void WindowJoiner::begin_partition() {
  const std::size_t partitions = std::size_t{1} << partition_bits_;
  while (step_.corrects && plan_.is_last && !plan_.is_later && partition_ < partitions &&
         !late_partitions_[partition_]) {
    ++partition_;
  }
  phase_ = partition_ == partitions ? Phase::ending_step : Phase::building;
  if (partition_ == partitions) return;
  for (std::size_t probe = 0; probe < probes_.size(); ++probe)
    probes_[probe].begin(streams_[probe + 1].rows, reader_, partition_);
  scan_ = streams_[0].rows.scan(reader_.times().first, reader_.times().last, partition_);
  probe_ = 0;
}

bool WindowJoiner::read_first_input(Work& budget) {
  while (drain(budget)) {
    const RowArrays to{first_.joined.cells(0), first_.hashes.data(), first_.masks.data(), first_.joined.times(0)};
    const std::optional<std::size_t> rows = reader_.read(streams_[0].rows, scan_, batch_rows, to);
    budget -= 4 + static_cast<Work>(rows.value_or(0) / 2);
    if (!rows) return true;
    first_.size = *rows;
    first_.rows.assign(first_rows(*rows));
    std::copy_n(to.cells, *rows, first_.keys.begin());
    // Without this, a key that one stream lacks would still cost the product of the others' rows.
    for (std::size_t probe = 1; needs_all_keys_ && probe < probes_.size(); ++probe) {
      first_.rows.keep_if([&](std::size_t row) { return probes_[probe].may_hold(first_.hashes[row]); });
    }
    pass_on(first_, 0);
  }
  return false;
}

bool WindowJoiner::finish_partition(Work& budget) {
  while (drain(budget)) {
    if (probe_ == probes_.size()) {
      emit({.step = &step_, .ends_keys = true});
      ++partition_;
      begin_partition();
      return true;
    }
    probes_[probe_].list_unmatched();
    depth_ = ++probe_;
  }
  return false;
}

void WindowJoiner::end_step() {
  phase_ = Phase::choosing;
  if (step_.corrects && plan_.is_last) return;
  step_windows_ = {step_.first, step_.count};
  joined_before_ = step_.first.number + step_.count;
  outputs_.front()->advance({{.first_open = joined_before_}, {&step_windows_, 1}, false});
}

/// Sends the rows that the probes have in hand all the way through. Returns whether more may follow now.
bool WindowJoiner::drain(Work& budget) {
  while (can_emit(budget)) {
    if (depth_ == 0) return true;
    HashProbe& probe = probes_[depth_ - 1];
    probe.next(budget) ? pass_on(probe.results(), depth_) : static_cast<void>(--depth_);
  }
  return false;
}

/// `rows` have been joined up to this input.
void WindowJoiner::pass_on(StepRows& rows, std::size_t input) {
  if (const std::optional<NodeId>& after = plan_.inputs[input].after; after && rows.rows.size > 0) {
    evaluator_.begin(rows.frame(), rows.rows);
    evaluator_.keep(after);
    rows.rows.assign(evaluator_.selection());
  }
  if (rows.rows.size == 0) return;
  if (input < probes_.size()) {
    probes_[input].probe(rows, input == 0 && reader_.has_read_old_rows());
    depth_ = input + 1;
    return;
  }
  if (!plan_.has_index && !plan_.is_later) count_matches(plan_, rows.joined, rows.rows, rows.padded, counts_);
  if (plan_.joins_once) {
    each_row(rows.rows, [&, before = step_.first.number - 1](std::size_t row) {
      const WindowSpan span = WindowSpan::of(rows.masks[row]);
      windows_[row] = {before + span.first, before + span.last};
    });
    return emit({.columns = rows.frame(), .rows = rows.rows, .windows = windows_.data(), .step = &step_});
  }
  emit({.columns = rows.frame(),
        .rows = rows.rows,
        .window = {step_.first.number, step_.first.number},
        .masks = step_.has_masks() ? rows.masks.data() : nullptr,
        .step = &step_});
}

bool WindowJoiner::is_ready() const {
  return phase_ == Phase::probing && depth_ == 0 && !has_all_earlier_rows_ && outputs_are_ready();
}

void WindowJoiner::push(const Batch& batch) {
  const PackedBatch packed = batch.packed();
  first_.padded = 0;
  for (std::size_t row = 0; row < packed.size(); ++row) {
    const char* cells = packed.cells(row).data();
    first_.keys[row] = word_of_row(cells);
    first_.hashes[row] = step_hash(cells, plan_.key_cells);
    first_.masks[row] = static_cast<std::uint64_t>(packed.word(row));
    first_.padded |= FrameCodec::unpack(skip_cells(cells, plan_.key_cells), plan_.inputs[1].stream, first_.joined, row);
  }
  first_.size = packed.size();
  first_.rows.assign(first_rows(packed.size()));
  pass_on(first_, 0);
}

bool WindowJoiner::work(Work& budget) {
  if (phase_ != Phase::idle) take_steps(budget);
  return !has_all_earlier_rows_ && (phase_ != Phase::probing || is_ready());
}

}  // namespace weir
