#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "operators/context.hpp"
#include "operators/join/joined_rows.hpp"
#include "operators/operator.hpp"
#include "operators/window/row_windows.hpp"
#include "plan/physical/physical_plan.hpp"

namespace weir {

/// Counts the rows that an index has joined, and makes a batch of them with their windows.
class MatchWriter {
 public:
  MatchWriter(const JoinPlan& plan, const OperatorContext& context);

  /// Null where the matches only set their rows' flags.
  Operator* output = nullptr;

  [[nodiscard]] bool can_write(Work& budget) const {
    return output != nullptr ? can_push(*output, budget) : budget > 0;
  }
  /// `joined` is by input. A padded input has the time of the row beside it.
  void write(JoinedRows& joined, std::size_t rows, JoinedRows::Streams padded, int sign);

 private:
  void unpack_earlier(JoinedRows& joined, std::size_t rows);
  void find_windows(JoinedRows& joined, Batch& batch);

  const JoinPlan& plan_;
  std::span<JoinCounts> counts_;
  Evaluator evaluator_;
  RowWindows windows_;
  /// For a later join.
  JoinedRows whole_;
  std::array<std::int64_t, batch_rows> earliest_;
  std::array<std::int64_t, batch_rows> latest_;
};

}  // namespace weir
