#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weir {

/// Where one field's cells lie in padded text. Row r's lies between the offsets `bounds[r * stride]` and the next, both
/// left out. The offset before the text's first byte is -1, which wraps.
struct CellSpans {
  const char* text = nullptr;
  const std::uint32_t* bounds = nullptr;
  std::size_t stride = 0;
  std::size_t rows = 0;
  /// 1 if a CR stands behind each cell, and before its second bound.
  std::uint32_t return_bytes = 0;

  [[nodiscard, gnu::always_inline]] std::string_view operator[](std::size_t row) const noexcept {
    const std::uint32_t begin = bounds[row * stride] + 1;
    return {text + begin, bounds[(row * stride) + 1] - return_bytes - begin};
  }
};

}  // namespace weir
