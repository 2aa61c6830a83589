#pragma once

#include <cstddef>
#include <weir/pipeline.hpp>

namespace weir {

[[nodiscard]] OutputLayout output_layout(const Plan& plan, std::size_t output);

}  // namespace weir
