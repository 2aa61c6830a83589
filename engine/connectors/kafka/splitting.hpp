#pragma once

#include <string>

#include "plan/plan.hpp"

namespace weir::kafka {

/// Whether the members of a group can each take some partitions, and together write what one process would.
struct Splitting {
  /// Why they cannot, as a clause. Empty if they can.
  std::string obstacle{};
  /// They can only because the rows that belong together have the same message key.
  bool relies_on_keys = false;
  /// With an obstacle, a further process is refused. Otherwise it stands by.
  bool refuses_others = false;
};

/// For a plan whose sources are all topics.
[[nodiscard]] Splitting splitting_of(const Plan& plan);

}  // namespace weir::kafka
