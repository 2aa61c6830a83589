#include <fmt/core.h>

#include <cstdint>
#include <weir/error.hpp>

#include "types/code_point.hpp"

namespace weir {
namespace {

/// C0, DEL and C1; the marks, embeddings and isolates of bidirectional text; the separators of lines and paragraphs.
constexpr bool steers_terminal(char32_t letter) noexcept {
  if (letter < 0xA0) return letter >= 0x7F || (letter < ' ' && letter != '\n' && letter != '\t');
  return letter == 0x061C || letter == 0x200E || letter == 0x200F || (letter >= 0x2028 && letter <= 0x202E) ||
         (letter >= 0x2066 && letter <= 0x206F);
}

}  // namespace

std::string escape_controls(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const CodePoint point = first_code_point(text);
    const auto code = static_cast<std::uint32_t>(point.value);
    if (point.is_valid && !steers_terminal(point.value)) {
      shown += text.substr(0, point.size);
    } else {
      shown += point.size == 1 ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code);
    }
    text.remove_prefix(point.size);
  }
  return shown;
}

}  // namespace weir
