#pragma once

#include "plan/plan.hpp"

namespace weir {

/// The planner's last step. Behind the `values` of each output to a topic, it puts further values that tell its rows
/// apart and come out the same when the input is read again. The encoder gets them as columns behind the visible ones.
void add_message_keys(Plan& plan);

}  // namespace weir
