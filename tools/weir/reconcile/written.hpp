#pragma once

#include <functional>
#include <span>
#include <weir/spec.hpp>

#include "reconcile/columns.hpp"
#include "reconcile/sorter.hpp"

namespace weir::reconcile {

/// Takes a row without `op`, and 1 or, for one that is taken back, -1.
using WrittenCallback = std::function<void(std::span<const Value> row, int sign)>;

/// Passes on what a run wrote to a file or a folder, with or without an `op` column. Throws `Error`.
void read_written(const FileSpec& file, const Pipeline& pipeline, std::size_t output, const Columns& columns,
                  const Workspace& workspace, const WrittenCallback& on_row);

}  // namespace weir::reconcile
