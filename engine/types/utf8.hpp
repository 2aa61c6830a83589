#pragma once

#include <string>
#include <string_view>

namespace weir {

[[nodiscard]] bool is_utf8(std::string_view text) noexcept;

/// A key under which texts that differ only in letter case are equal.
[[nodiscard]] std::u32string fold_case(std::string_view text);

/// A user's text for a message: in quotes, on one line, cut short if long, and with stray bytes as `\xE9`.
[[nodiscard]] std::string quoted_excerpt(std::string_view text);

}  // namespace weir
