#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>
#include <weir/pipeline.hpp>
#include <weir/stats.hpp>

#include "reconcile/coverage.hpp"
#include "reconcile/sorter.hpp"

namespace weir::reconcile {

/// Takes a row without `op`, and 1 or, for one that is taken back, -1.
using ResultCallback = std::function<void(std::span<const Value> row, Rank rank, int sign)>;

/// Throws a wrong call if the pipeline's answer depends on when rows arrive.
void refuse_processing_time(const PipelineSpec& spec);

/// Computes one output as if no row had been late, and writes nothing. Returns what became of each source's rows.
/// A `coverage` is told of the input.
[[nodiscard]] std::vector<SourceStats> compute_offline(const Pipeline& pipeline, std::size_t output,
                                                       const Workspace& workspace, const ResultCallback& on_result,
                                                       Coverage* coverage);

}  // namespace weir::reconcile
