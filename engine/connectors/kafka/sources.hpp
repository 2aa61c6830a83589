#pragma once

#include "runtime/driver.hpp"

namespace weir::kafka {

/// See `Driver::open_topics`.
[[nodiscard]] Topics open_topics(const Plan& plan, const Surroundings& surroundings);

}  // namespace weir::kafka
