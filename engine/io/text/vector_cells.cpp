#include "io/text/vector_cells.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <algorithm>
#include <bit>

// Four cells at a time. Their first 16 bytes lie in the lanes of two vectors. What is known of each, such as its size,
// is a word of a third: the first vector's cells have words 0 and 2, the second's 1 and 3.

namespace weir {

#if defined(__x86_64__)

#define WEIR_AVX2 [[gnu::target("avx2"), gnu::always_inline]] inline

namespace {

WEIR_AVX2 __m256i words_of(std::int64_t word) noexcept { return _mm256_set1_epi64x(word); }
WEIR_AVX2 __m256i bytes_of(int byte) noexcept { return _mm256_set1_epi8(static_cast<char>(byte)); }
/// `first`, `first + 1` and so on, in each lane.
WEIR_AVX2 __m256i counting_from(int first) noexcept {
  constexpr std::int64_t low = 0x0706'0504'0302'0100;
  constexpr std::int64_t high = 0x0F0E'0D0C'0B0A'0908;
  return _mm256_add_epi8(_mm256_set_epi64x(high, low, high, low), bytes_of(first));
}
/// Fills each lane of the first or the second vector with the lowest byte of its cell's word.
WEIR_AVX2 __m256i spread(__m256i words, int vector) noexcept {
  return _mm256_shuffle_epi8(words, bytes_of(8 * vector));
}

struct FourCells {
  __m256i first;
  __m256i second;
  __m256i bounds;
  __m256i sizes;
};

WEIR_AVX2 __m128i bytes_behind(const CellSpans& cells, const std::uint32_t* bound) noexcept {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(cells.text + (*bound + 1)));
}

WEIR_AVX2 __m128i bounds_of(const std::uint32_t* low, const std::uint32_t* high) noexcept {
  return _mm_set_epi64x(load<std::int64_t>(reinterpret_cast<const char*>(high)),
                        load<std::int64_t>(reinterpret_cast<const char*>(low)));
}

/// From the bounds of four cells, in the order of their words.
WEIR_AVX2 FourCells load_four(const CellSpans& cells, const std::uint32_t* a, const std::uint32_t* b,
                              const std::uint32_t* c, const std::uint32_t* d) noexcept {
  const __m256i bounds = _mm256_set_m128i(bounds_of(c, d), bounds_of(a, b));
  const __m256i ends = _mm256_sub_epi32(_mm256_srli_epi64(bounds, 32), words_of(cells.return_bytes + 1));
  return {_mm256_set_m128i(bytes_behind(cells, c), bytes_behind(cells, a)),
          _mm256_set_m128i(bytes_behind(cells, d), bytes_behind(cells, b)), bounds,
          _mm256_sub_epi32(ends, bounds) & words_of(0xFFFF'FFFF)};
}

WEIR_AVX2 __m256i short_texts(__m256i letters, __m256i sizes, __m256i size_bytes, int vector) noexcept {
  const __m256i kept = letters & _mm256_cmpgt_epi8(spread(sizes, vector), counting_from(0));
  return _mm256_alignr_epi8(kept, spread(size_bytes, vector), 15);
}

template <bool has_long>
[[gnu::target("avx2")]] bool read_texts_as(const CellSpans cells, Text* texts) {
  __m256i any_empty = _mm256_setzero_si256();
  __m256i all_sizes = _mm256_setzero_si256();
  const std::size_t stride = cells.stride;
  for (std::size_t next = 0; next < cells.rows; next += VectorCells::at_once) {
    // The last four may overlap those before.
    const std::size_t row = std::min(next, cells.rows - VectorCells::at_once);
    const std::uint32_t* const at = cells.bounds + (row * stride);
    const FourCells four = load_four(cells, at, at + (2 * stride), at + stride, at + (3 * stride));
    const __m256i empty = _mm256_cmpeq_epi64(four.sizes, _mm256_setzero_si256());
    const __m256i size_bytes = four.sizes | (empty & words_of(null_cell));
    __m256i first = short_texts(four.first, four.sizes, size_bytes, 0);
    __m256i second = short_texts(four.second, four.sizes, size_bytes, 1);
    if constexpr (has_long) {
      const __m256i is_long = _mm256_cmpgt_epi64(four.sizes, words_of(Text::longest_inline));
      const __m256i heads = _mm256_slli_epi64(four.sizes, 8) | words_of(long_cell);
      const __m256i begins = _mm256_add_epi32(four.bounds, words_of(1)) & words_of(0xFFFF'FFFF);
      const __m256i tails = _mm256_add_epi64(begins, words_of(std::bit_cast<std::int64_t>(cells.text)));
      first = _mm256_blendv_epi8(first, _mm256_unpacklo_epi64(heads, tails), spread(is_long, 0));
      second = _mm256_blendv_epi8(second, _mm256_unpackhi_epi64(heads, tails), spread(is_long, 1));
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(texts + row), first);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(texts + row + 2), second);
    any_empty |= empty;
    all_sizes |= four.sizes;
  }
  if (!has_long && _mm256_testc_si256(words_of(Text::longest_inline), all_sizes) == 0)
    return read_texts_as<true>(cells, texts);
  return _mm256_movemask_epi8(any_empty) != 0;
}

bool read_texts(const CellSpans& cells, Text* texts) {
  return cells[0].size() > Text::longest_inline ? read_texts_as<true>(cells, texts)
                                                : read_texts_as<false>(cells, texts);
}

/// By word: how far the decimal mark stands from its cell's end, or 0. With two marks it is nonsense, but one of them
/// is then read as a digit.
WEIR_AVX2 __m256i mark_distances(const FourCells& four, __m256i marks) noexcept {
  const __m256i first =
      _mm256_subs_epu8(spread(four.sizes, 0), counting_from(0)) & _mm256_cmpeq_epi8(four.first, marks);
  const __m256i second =
      _mm256_subs_epu8(spread(four.sizes, 1), counting_from(0)) & _mm256_cmpeq_epi8(four.second, marks);
  return _mm256_sad_epu8(_mm256_unpacklo_epi64(first, second) | _mm256_unpackhi_epi64(first, second),
                         _mm256_setzero_si256());
}

/// Each cell's number as 16 digits. `sources` says which byte each comes from, counted from the end of the whole part.
WEIR_AVX2 __m256i aligned_digits(__m256i letters, __m256i sizes, __m256i whole_sizes, __m256i sources,
                                 int vector) noexcept {
  const __m256i digits = (letters ^ bytes_of('0')) & _mm256_cmpgt_epi8(spread(sizes, vector), counting_from(0));
  // The shuffle gives 0 for a negative source.
  return _mm256_shuffle_epi8(digits, _mm256_add_epi8(sources, spread(whole_sizes, vector)));
}

/// Adds up neighbours: 16 digits, eight pairs, four fours, two eights, one number.
WEIR_AVX2 __m256i add_up(__m256i first, __m256i second) noexcept {
  first = _mm256_madd_epi16(_mm256_maddubs_epi16(first, _mm256_set1_epi16(0x010A)), _mm256_set1_epi32(0x0001'0064));
  second = _mm256_madd_epi16(_mm256_maddubs_epi16(second, _mm256_set1_epi16(0x010A)), _mm256_set1_epi32(0x0001'0064));
  const __m256i eights = _mm256_madd_epi16(_mm256_packus_epi32(first, second), _mm256_set1_epi32(0x0001'2710));
  return _mm256_add_epi64(_mm256_mul_epu32(eights, words_of(100'000'000)), _mm256_srli_epi64(eights, 32));
}

template <bool has_mark, bool has_sign>
[[gnu::target("avx2")]] bool read_numbers_as(const CellSpans cells, NumberForm form, std::int64_t* numbers,
                                             std::uint32_t*& declined) {
  const int whole_digits = static_cast<int>(VectorCells::most_digits - form.places);
  __m256i sources = counting_from(-whole_digits);
  if constexpr (has_mark) sources = _mm256_sub_epi8(sources, _mm256_cmpgt_epi8(sources, bytes_of(-1)));
  const __m256i marks = bytes_of(form.decimal_mark);
  const __m256i zeros = _mm256_setzero_si256();
  __m256i any_empty = zeros;
  std::uint32_t* next_declined = declined;
  const std::size_t stride = cells.stride;
  for (std::size_t next = 0; next < cells.rows; next += VectorCells::at_once) {
    const std::size_t row = std::min(next, cells.rows - VectorCells::at_once);
    const std::uint32_t* const at = cells.bounds + (row * stride);
    FourCells four = load_four(cells, at, at + stride, at + (2 * stride), at + (3 * stride));
    const __m256i empty = _mm256_cmpeq_epi64(four.sizes, zeros);
    const __m256i distances = has_mark ? mark_distances(four, marks) : zeros;
    const __m256i whole_sizes = _mm256_sub_epi64(four.sizes, distances);
    __m256i flaws = _mm256_cmpgt_epi64(whole_sizes, words_of(whole_digits - (has_mark ? 1 : 0)));
    if constexpr (has_mark) flaws |= _mm256_cmpgt_epi64(distances, words_of(form.places + 1));
    __m256i signs = zeros;
    if constexpr (has_sign) {
      // A minus becomes a leading zero.
      signs = _mm256_cmpeq_epi64(_mm256_unpacklo_epi64(four.first, four.second) & words_of(0xFF), words_of('-'));
      four.first ^= _mm256_unpacklo_epi64(signs & words_of('-' ^ '0'), zeros);
      four.second ^= _mm256_unpackhi_epi64(signs & words_of('-' ^ '0'), zeros);
    }
    if constexpr (has_mark || has_sign)
      flaws |= ~empty & _mm256_cmpgt_epi64(words_of(1), _mm256_add_epi64(whole_sizes, signs));
    const __m256i first = aligned_digits(four.first, four.sizes, whole_sizes, sources, 0);
    const __m256i second = aligned_digits(four.second, four.sizes, whole_sizes, sources, 1);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(numbers + row),
                        _mm256_sub_epi64(add_up(first, second) ^ signs, signs));
    any_empty |= empty;
    const __m256i highest = _mm256_max_epu8(_mm256_unpacklo_epi64(first, second), _mm256_unpackhi_epi64(first, second));
    const auto found =
        static_cast<unsigned>(_mm256_movemask_epi8(flaws | _mm256_adds_epu8(highest, bytes_of(0x80 - 10))));
    if (found == 0) [[likely]]
      continue;
    for (std::size_t odd = next; odd < row + VectorCells::at_once; ++odd) {
      if (((found >> (8 * (odd - row))) & 0xFFU) != 0) *next_declined++ = static_cast<std::uint32_t>(odd);
    }
  }
  declined = next_declined;
  return _mm256_movemask_epi8(any_empty) != 0;
}

bool read_numbers(const CellSpans& cells, NumberForm form, std::int64_t* numbers, std::uint32_t*& declined) {
  const auto with_mark = form.may_be_negative ? read_numbers_as<true, true> : read_numbers_as<true, false>;
  const auto without = form.may_be_negative ? read_numbers_as<false, true> : read_numbers_as<false, false>;
  return (form.decimal_mark != 0 ? with_mark : without)(cells, form, numbers, declined);
}

/// A bit for each of 32 bytes that is the last of a line.
WEIR_AVX2 std::uint64_t line_ends(const char* text) noexcept {
  const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text));
  const __m256i next = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text + 1));
  const __m256i returns = _mm256_cmpeq_epi8(bytes, bytes_of('\r')) & ~_mm256_cmpeq_epi8(next, bytes_of('\n'));
  return static_cast<unsigned>(_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, bytes_of('\n')) | returns));
}

[[gnu::target("avx2,bmi,popcnt")]] std::size_t find_lines(const char* text, std::size_t from, std::size_t stop,
                                                          std::span<std::uint32_t> starts) {
  std::size_t count = 0;
  // Each block is looked at a turn early: see the CSV scanner.
  std::uint64_t ends = 0;
  for (std::size_t at = from; count + 64 <= starts.size(); at += 64) {
    const std::uint64_t next_ends = at < stop ? line_ends(text + at) | (line_ends(text + at + 32) << 32U) : 0;
    const auto base = static_cast<std::uint32_t>(at - 63);
    // Most blocks have one line end or none, and need no branch for that.
    starts[count] = base + static_cast<std::uint32_t>(_tzcnt_u64(ends));
    count += ends != 0 ? 1 : 0;
    while ((ends &= ends - 1) != 0) starts[count++] = base + std::countr_zero(ends);
    if (at >= stop) break;
    ends = next_ends;
  }
  while (count > 0 && starts[count - 1] >= stop) --count;
  return count;
}

}  // namespace

#undef WEIR_AVX2

const VectorCells* vector_cells() noexcept {
  static constexpr VectorCells with_avx2{read_texts, read_numbers, find_lines};
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? &with_avx2 : nullptr;
}

#else

const VectorCells* vector_cells() noexcept { return nullptr; }

#endif

}  // namespace weir
