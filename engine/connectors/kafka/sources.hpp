#pragma once

#include "runtime/driver.hpp"

namespace weir::kafka {

/// See `Driver::open_topics`.
[[nodiscard]] Topics open_topics(const Plan& plan, const EngineContext& context);

}  // namespace weir::kafka
