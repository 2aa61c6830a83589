#pragma once

#include <cstddef>
#include <memory>

#include "runtime/driver.hpp"

namespace weir::redis {

/// Serves a table whose rows are hashes. Throws `Error`.
[[nodiscard]] std::unique_ptr<LookupStore> open_hash_lookup(const Plan& plan, std::size_t table,
                                                            const EngineContext& context);

}  // namespace weir::redis
