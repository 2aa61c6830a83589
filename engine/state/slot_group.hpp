#pragma once

#include <array>
#include <cstdint>

#include "state/counter.hpp"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace weir {

/// The numbers of the entries that a join index still holds. Numbers count up and wrap around.
struct LiveRange {
  std::uint32_t first = 0;
  std::uint32_t count = 0;

  [[nodiscard]] bool holds(std::uint32_t number) const noexcept { return number - first < count; }
  /// Both are live.
  [[nodiscard]] bool is_newer(std::uint32_t number, std::uint32_t than) const noexcept {
    return number - first > than - first;
  }
  [[nodiscard]] std::uint32_t end() const noexcept { return first + count; }
  [[nodiscard]] std::uint32_t dead_number() const noexcept { return first - 1; }
};

/// One cache line of a join index. A slot is free once its entry has expired, so nothing is ever erased.
struct alignas(cache_line) SlotGroup {
  static constexpr unsigned slots = 12;
  static constexpr unsigned all_slots = (1U << slots) - 1;

  std::array<std::uint8_t, slots> tags;
  /// The newest entry that passed this group for a later one. A search goes on only while that entry lives.
  std::uint32_t passed_by;
  std::array<std::uint32_t, slots> entries;

  // A bit for each slot.
  [[nodiscard]] unsigned portable_tagged(std::uint8_t tag) const noexcept {
    unsigned bits = 0;
    for (unsigned i = 0; i < slots; ++i) bits |= (tags[i] == tag ? 1U : 0U) << i;
    return bits;
  }
  [[nodiscard]] unsigned portable_live(LiveRange range) const noexcept {
    unsigned bits = 0;
    for (unsigned i = 0; i < slots; ++i) bits |= (range.holds(entries[i]) ? 1U : 0U) << i;
    return bits;
  }

#if defined(__SSE2__)  // Part of every x86-64 processor.
  /// The tag is `tag ^ flip`. In that form, two searches with one `tag` share most of their work.
  [[nodiscard]] unsigned tagged(std::uint8_t tag, std::uint8_t flip = 0) const noexcept {
    const __m128i apart = _mm_xor_si128(quarter(0), _mm_set1_epi32(static_cast<int>(tag * 0x0101'0101U)));
    const __m128i equal = _mm_cmpeq_epi8(apart, _mm_set1_epi8(static_cast<char>(flip)));
    return static_cast<unsigned>(_mm_movemask_epi8(equal)) & all_slots;
  }
  [[nodiscard]] unsigned live(LiveRange range) const noexcept {
    // SSE2 compares signed numbers only, so both sides are moved by half the range.
    constexpr std::uint32_t half = 1U << 31U;
    const __m128i first = _mm_set1_epi32(static_cast<int>(range.first ^ half));
    const __m128i count = _mm_set1_epi32(static_cast<int>(range.count ^ half));
    const auto held = [&](int i) { return _mm_cmplt_epi32(_mm_sub_epi32(quarter(i), first), count); };
    const __m128i bytes =
        _mm_packs_epi16(_mm_packs_epi32(held(1), held(2)), _mm_packs_epi32(held(3), _mm_setzero_si128()));
    return static_cast<unsigned>(_mm_movemask_epi8(bytes));
  }
  [[nodiscard]] __m128i quarter(int i) const noexcept {
    return _mm_load_si128(reinterpret_cast<const __m128i*>(this) + i);
  }
#else
  [[nodiscard]] unsigned tagged(std::uint8_t tag, std::uint8_t flip = 0) const noexcept {
    return portable_tagged(tag ^ flip);
  }
  [[nodiscard]] unsigned live(LiveRange range) const noexcept { return portable_live(range); }
#endif
};

static_assert(sizeof(SlotGroup) == cache_line);

}  // namespace weir
