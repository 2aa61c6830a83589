#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <string>
#include <vector>

#include "operators/context.hpp"
#include "operators/join/hash_probe.hpp"
#include "operators/operator.hpp"
#include "operators/window/step_schedule.hpp"
#include "state/fixed_vector.hpp"

namespace weir {

/// Joins the windows that close, a step at a time, and keeps nothing from one step to the next. For each partition, it
/// builds a table of every input but the first, and sends the first input's rows through them.
///
/// In a later join the first input is an earlier join's results for the same step, and a watermark ends them. They come
/// in by the calls of `Operator`, which a first join's never gets.
class WindowJoiner final : public Operator {
 public:
  WindowJoiner(const JoinPlan& plan, const OperatorContext& context, StreamStates& streams, Account& table_account);

  /// Whether closed windows hold a row of this time. Give such a row to `add_late_row` in place of the store.
  [[nodiscard]] bool is_late(std::int64_t time) const noexcept {
    return timeline_.grid().first(time) < schedule_.reached().frontier.first_open;
  }
  void add_late_row(std::size_t input, std::int64_t time, std::string_view cells, std::uint8_t partition);

  /// Of the join's streams. `take_steps` has returned true since the last.
  void close_windows(const Watermark& watermark);
  /// Returns whether it is done with that watermark, and its output is too.
  bool take_steps(Work& budget);
  /// Rows are needed as under this frontier. Null while they all are.
  [[nodiscard]] const Frontier* frontier() const noexcept {
    return schedule_.has_deferred() ? nullptr : &reached_.frontier;
  }
  void resume(const Frontier& frontier) override;

  [[nodiscard]] bool is_ready() const override;
  void push(const Batch& batch) override;
  void advance(const Watermark& /*watermark*/) override { has_all_earlier_rows_ = true; }
  bool work(Work& budget) override;

 private:
  enum class Phase : std::uint8_t { idle, choosing, building, probing, listing, ending_step, ending, partitioning };

  struct LateRow {
    std::size_t input;
    std::int64_t time;
    std::uint8_t partition;
    std::pmr::string cells;
  };

  void store_late_row(std::size_t input, std::int64_t time, std::string_view cells, std::uint8_t partition);
  bool advance_phase(Work& budget);
  bool partition(Work& budget);
  void choose_step();
  void begin_partition();
  bool read_first_input(Work& budget);
  bool finish_partition(Work& budget);
  void end_step();
  bool drain(Work& budget);
  void pass_on(StepRows& rows, std::size_t input);

  const JoinPlan& plan_;
  const Timeline& timeline_;
  std::span<JoinCounts> counts_;
  StreamStates& streams_;
  Evaluator evaluator_;
  StepSchedule schedule_;
  StepReader reader_;
  /// By input, from the second on.
  FixedVector<HashProbe> probes_;
  /// No row is of use whose key one of several tables lacks.
  bool needs_all_keys_;
  unsigned partition_bits_ = 0;

  Phase phase_ = Phase::idle;
  Step step_;
  WindowRun step_windows_;
  /// The window after the last step.
  std::int64_t joined_before_ = lowest_int;
  Watermark reached_;
  std::size_t partition_ = 0;
  /// The probe that is being built, or listed.
  std::size_t probe_ = 0;
  /// So many probes have rows in hand.
  std::size_t depth_ = 0;
  PaneStore::Scan scan_;
  StepRows first_;
  std::array<Range, batch_rows> windows_;
  bool has_all_earlier_rows_ = false;

  /// Those with the flag `uncorrected`, and the partitions that hold them.
  std::pmr::vector<char*> late_rows_;
  std::bitset<std::size_t{1} << PaneStore::most_partition_bits> late_partitions_;
  /// They came in the middle of a step, which may not see them.
  std::pmr::vector<LateRow> waiting_rows_;
};

}  // namespace weir
