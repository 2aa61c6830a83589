#include "io/csv/csv_numbers.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <algorithm>
#include <array>
#include <vector>

namespace weir {

#if defined(__x86_64__)

namespace {

constexpr unsigned lane_bytes = 16;
/// Stands for every size that does not fit a lane.
constexpr unsigned too_long = lane_bytes + 1;

/// For each of a number's 16 digits, the byte of the cell that it comes from.
using Shuffle = std::array<std::uint8_t, lane_bytes>;
constexpr std::uint8_t zero_digit = 0x80;
/// A bit that the shuffle instruction ignores. It marks a cell of a shape that is not handled here.
constexpr std::uint8_t misfit = 0x10;

/// By the cell's size, then by how many bytes stand before its decimal mark: all of them, if it has none.
using Shuffles = std::array<std::array<Shuffle, too_long + 1>, too_long + 1>;

Shuffle make_shuffle(unsigned size, unsigned whole, unsigned places) {
  Shuffle shuffle{};
  const bool fits = size < too_long && whole > 0 && whole + places <= lane_bytes && size <= whole + 1 + places;
  shuffle.fill(fits ? zero_digit : misfit);
  for (unsigned from = 0, to = lane_bytes - places - whole; fits && from < size; ++from) {
    if (from != whole) shuffle[to++] = static_cast<std::uint8_t>(from);
  }
  return shuffle;
}

const Shuffles& shuffles_for(unsigned places) {
  static const std::vector<Shuffles> by_places = [] {
    std::vector<Shuffles> all(most_number_places + 1);
    for (unsigned i = 0; i < all.size(); ++i) {
      for (unsigned size = 0; size <= too_long; ++size) {
        for (unsigned whole = 0; whole <= size; ++whole) all[i][size][whole] = make_shuffle(size, whole, i);
      }
    }
    return all;
  }();
  return by_places[places];
}

[[gnu::target("avx2")]] inline __m256i load_lanes(const void* low, const void* high) noexcept {
  return _mm256_loadu2_m128i(static_cast<const __m128i*>(high), static_cast<const __m128i*>(low));
}

/// Each lane's 16 digits as a number in its low half: pairs, fours, eights, then the whole.
[[gnu::target("avx2")]] inline __m256i add_up(__m256i digits) noexcept {
  const __m256i pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(0x010A));
  const __m256i fours = _mm256_madd_epi16(pairs, _mm256_set1_epi32(0x0001'0064));
  const __m256i eights = _mm256_madd_epi16(_mm256_packus_epi32(fours, fours), _mm256_set1_epi32(0x0001'2710));
  return _mm256_add_epi64(_mm256_mul_epu32(eights, _mm256_set1_epi64x(100'000'000)), _mm256_srli_epi64(eights, 32));
}

/// Two rows at a time, one to a lane.
template <bool has_mark>
[[gnu::target("avx2,bmi,bmi2")]] std::size_t convert_pairs(const NumberCells cells, std::int64_t* values,
                                                           std::uint32_t* declined) {
  const Shuffles& shuffles = shuffles_for(cells.places);
  const __m256i marks = _mm256_set1_epi8(cells.decimal_mark);
  const std::uint32_t* bounds = cells.bounds;
  std::uint32_t* next_declined = declined;
  std::uint32_t row = 0;
  for (; row + 1 < cells.rows; row += 2, bounds += 2 * cells.stride) {
    const std::uint32_t begin = bounds[0] + 1;
    const std::uint32_t next_begin = bounds[cells.stride] + 1;
    const std::uint32_t size = std::min(bounds[1] - cells.return_bytes - begin, too_long);
    const std::uint32_t next_size = std::min(bounds[cells.stride + 1] - cells.return_bytes - next_begin, too_long);
    const __m256i text = load_lanes(cells.text + begin, cells.text + next_begin);
    std::uint32_t whole = size;
    std::uint32_t next_whole = next_size;
    if constexpr (has_mark) {
      const auto found = static_cast<std::uint32_t>(_mm256_movemask_epi8(_mm256_cmpeq_epi8(text, marks)));
      whole = _tzcnt_u32(found | (1U << size));
      next_whole = _tzcnt_u32((found >> lane_bytes) | (1U << next_size));
    }
    const __m256i shuffle = load_lanes(&shuffles[size][whole], &shuffles[next_size][next_whole]);
    const __m256i digits = _mm256_shuffle_epi8(_mm256_xor_si256(text, _mm256_set1_epi8('0')), shuffle);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(values + row),
                     _mm256_castsi256_si128(_mm256_permute4x64_epi64(add_up(digits), 0x08)));

    const __m256i checked = _mm256_or_si256(digits, _mm256_and_si256(shuffle, _mm256_set1_epi8(misfit)));
    const auto strays =
        static_cast<std::uint32_t>(_mm256_movemask_epi8(_mm256_adds_epu8(checked, _mm256_set1_epi8(0x80 - 10))));
    if (strays != 0) [[unlikely]] {
      if ((strays & 0xFFFFU) != 0) *next_declined++ = row;
      if ((strays >> lane_bytes) != 0) *next_declined++ = row + 1;
    }
  }
  if (row < cells.rows) *next_declined++ = row;
  return static_cast<std::size_t>(next_declined - declined);
}

std::size_t convert_avx2(const NumberCells& cells, std::int64_t* values, std::uint32_t* declined) {
  return cells.decimal_mark != 0 ? convert_pairs<true>(cells, values, declined)
                                 : convert_pairs<false>(cells, values, declined);
}

}  // namespace

NumberConverter vector_number_converter() noexcept {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? convert_avx2 : nullptr;
}

#else

NumberConverter vector_number_converter() noexcept { return nullptr; }

#endif

}  // namespace weir
