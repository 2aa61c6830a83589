#pragma once

#include <string_view>

namespace weir::cli {

/// The files of page/ as one document. The build makes its definition.
[[nodiscard]] std::string_view status_page() noexcept;

}  // namespace weir::cli
