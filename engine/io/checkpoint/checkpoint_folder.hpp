#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <weir/options.hpp>

#include "plan/plan.hpp"
#include "runtime/recovery/checkpoint_store.hpp"

namespace weir {

/// Keeps checkpoints as files in a folder, which it creates, and holds against other engines until it is destroyed.
/// Throws `Error` if the folder is taken or the plan cannot be resumed; `load` throws if the pipeline or its input
/// files have changed. `log` may be empty, and is called only from this call and from `load`.
[[nodiscard]] std::unique_ptr<CheckpointStore> open_checkpoint_folder(
    const std::string& path, const Plan& plan, std::function<void(LogLevel, std::string_view)> log);

}  // namespace weir
