#pragma once

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "types/numbers.hpp"

// Finds and checks JSON's scalars in a padded line that ends in a line end.

namespace weir {

enum class JsonKind : std::uint8_t {
  null,
  boolean,
  number,
  /// ASCII with no escapes.
  string,
  /// No escapes, but bytes that are yet to be checked as UTF-8.
  wide_string,
  escaped_string,
};

struct JsonToken {
  /// A string's text is without its quotes.
  const char* begin = nullptr;
  std::uint32_t size = 0;
  JsonKind kind = JsonKind::null;

  [[nodiscard]] std::string_view text() const noexcept { return {begin, size}; }
};

/// The rest of a string that is more than plain ASCII, from `at` on. Returns as `scan_json_scalar` does.
[[nodiscard]] const char* scan_rare_json_string(const char* at, JsonToken& token) noexcept;

/// The same for a bare `NaN` or `Infinity`, which Python and others write for a float that JSON lacks. It is null.
[[nodiscard]] const char* scan_json_non_number(const char* at, JsonToken& token) noexcept;

/// The compiler turns these into the vectors that every processor of its target has.
using Bytes16 [[gnu::vector_size(16)]] = signed char;

/// The first lane of a comparison that is true, or 16.
template <typename Lanes>
[[nodiscard, gnu::always_inline]] inline unsigned first_true(Lanes lanes) noexcept {
#if defined(__SSE2__)
  return std::countr_zero(static_cast<unsigned>(_mm_movemask_epi8(std::bit_cast<__m128i>(lanes))) | 0x10000U);
#else
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2> >(lanes);
  return halves[0] != 0 ? std::countr_zero(halves[0]) / 8 : 8 + (std::countr_zero(halves[1]) / 8);
#endif
}

[[nodiscard, gnu::always_inline]] inline const char* skip_digits(const char* at) noexcept {
  for (;; at += sizeof(Bytes16)) {
    const auto bytes = load<Bytes16>(at);
    const unsigned size = first_true((bytes < '0') | (bytes > '9'));
    if (size < sizeof(Bytes16)) return at + size;
  }
}

/// Stops at a quote, a backslash, a control character or a byte outside ASCII, which is negative here.
[[nodiscard, gnu::always_inline]] inline const char* skip_plain_text(const char* at) noexcept {
  for (;; at += sizeof(Bytes16)) {
    const auto bytes = load<Bytes16>(at);
    const unsigned size = first_true((bytes == '"') | (bytes == '\\') | (bytes < ' '));
    if (size < sizeof(Bytes16)) return at + size;
  }
}

[[nodiscard, gnu::always_inline]] inline const char* skip_json_number(const char* at) noexcept {
  if (*at == '-') ++at;
  const char* end = skip_digits(at);
  if (end == at || (*at == '0' && end != at + 1)) return nullptr;
  if (*end == '.') {
    at = end + 1;
    end = skip_digits(at);
  }
  if (end != at && (*end | 0x20) == 'e') [[unlikely]] {
    at = end + (end[1] == '+' || end[1] == '-' ? 2 : 1);
    end = skip_digits(at);
  }
  return end == at ? nullptr : end;
}

/// Returns the end of the scalar that starts here, or null if none does.
[[nodiscard, gnu::always_inline]] inline const char* scan_json_scalar(const char* at, JsonToken& token) noexcept {
  if (*at == '"') {
    const char* const end = skip_plain_text(at + 1);
    token = {at + 1, static_cast<std::uint32_t>(end - at - 1), JsonKind::string};
    return *end == '"' ? end + 1 : scan_rare_json_string(end, token);
  }
  if (*at <= '9') {
    const char* const end = skip_json_number(at);
    if (end == nullptr) [[unlikely]]
      return scan_json_non_number(at, token);
    token = {at, static_cast<std::uint32_t>(end - at), JsonKind::number};
    return end;
  }
  const std::string_view word(at, *at == 'f' ? 5 : 4);
  if (word != "null" && word != "true" && word != "false") return scan_json_non_number(at, token);
  token = {at, static_cast<std::uint32_t>(word.size()), *at == 'n' ? JsonKind::null : JsonKind::boolean};
  return at + word.size();
}

}  // namespace weir
