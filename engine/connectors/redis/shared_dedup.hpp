#pragma once

#include <cstddef>
#include <memory>

#include "runtime/driver.hpp"

namespace weir::redis {

/// Keeps a source's dedup keys in Redis. Throws `Error`.
[[nodiscard]] std::unique_ptr<DedupStore> open_shared_dedup(const Plan& plan, std::size_t stream,
                                                            const EngineContext& context);

}  // namespace weir::redis
