#include "io/csv/csv_scan.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "types/numbers.hpp"

namespace weir {
namespace {

constexpr std::size_t block_bytes = 64;

/// One bit for each byte of a block.
struct Block {
  std::uint64_t separators = 0;
  std::uint64_t line_feeds = 0;
  std::uint64_t returns = 0;
  std::uint64_t quotes = 0;
  /// With the other control characters.
  std::uint64_t blanks = 0;
  // Not by position: 0 if there are none.
  std::uint64_t backslashes = 0;
  std::uint64_t non_ascii = 0;

  [[nodiscard]] Block first(std::size_t bytes) const noexcept {
    const std::uint64_t kept = (std::uint64_t{1} << bytes) - 1;
    return {separators & kept, line_feeds & kept, returns & kept, quotes & kept, blanks & kept, backslashes, non_ascii};
  }
};

/// Follows quotes, blanks and carriage returns from block to block. Each `_carry` is the bit shifted out of the block
/// before.
template <typename Processor>
class Grammar {
 public:
  explicit Grammar(bool starts_cell) noexcept : mark_carry_(starts_cell ? 1 : 0) {}

  /// Returns the block's marks.
  std::uint64_t read(const Block& block) noexcept {
    std::uint64_t marks = block.separators | block.line_feeds;
    if ((block.returns | return_carry_) != 0) read_returns(block);
    if ((block.quotes | inside_carry_ | closed_carry_) != 0) marks &= ~read_quotes(block, marks);
    const std::uint64_t blanks = block.blanks & ~(block.separators | block.line_feeds | block.returns);
    padding_ |= (blanks & ((marks << 1U) | mark_carry_)) | (((blanks << 1U) | blank_carry_) & (marks | block.returns));
    blank_carry_ = blanks >> 63U;
    mark_carry_ = marks >> 63U;
    return marks;
  }

  [[nodiscard]] bool is_regular(std::size_t lines) const noexcept {
    return (flaws_ | return_carry_) == 0 && (returns_ == 0 || returns_ == lines);
  }
  [[nodiscard]] bool has_returns() const noexcept { return returns_ != 0; }
  [[nodiscard]] bool has_padding() const noexcept { return padding_ != 0; }
  [[nodiscard]] bool has_quotes() const noexcept { return has_quotes_; }
  [[nodiscard]] bool has_doubled_quotes() const noexcept { return doubled_quotes_ != 0; }

 private:
  void read_returns(const Block& block) noexcept {
    flaws_ |= ((block.returns << 1U) | return_carry_) & ~block.line_feeds;
    return_carry_ = block.returns >> 63U;
    returns_ += std::popcount(block.returns);
  }

  /// Returns the bytes inside quotes. A doubled quote counts as one that closes and one that opens.
  std::uint64_t read_quotes(const Block& block, std::uint64_t marks) noexcept {
    const std::uint64_t inside = Processor::running_parity(block.quotes) ^ (0 - inside_carry_);
    const std::uint64_t closing = block.quotes & ~inside;
    const std::uint64_t after_closing = (closing << 1U) | closed_carry_;
    flaws_ |= block.quotes & inside & ~((marks << 1U) | mark_carry_ | after_closing);
    flaws_ |= after_closing & ~(marks | block.returns | block.quotes);
    flaws_ |= inside & block.line_feeds;
    has_quotes_ = true;
    doubled_quotes_ |= block.quotes & after_closing;
    inside_carry_ = inside >> 63U;
    closed_carry_ = closing >> 63U;
    return inside;
  }

  std::uint64_t flaws_ = 0;
  std::uint64_t doubled_quotes_ = 0;
  std::uint64_t padding_ = 0;
  bool has_quotes_ = false;
  std::size_t returns_ = 0;
  std::uint64_t mark_carry_;
  std::uint64_t blank_carry_ = 0;
  std::uint64_t return_carry_ = 0;
  std::uint64_t inside_carry_ = 0;
  std::uint64_t closed_carry_ = 0;
};

/// The marks of some blocks are found first, and written afterwards. Some processors let no load pass a store whose
/// address is not yet known, so that in one loop each block would wait for the whole of the one before.
template <typename Processor>
[[gnu::always_inline]] inline CsvScan scan(std::string_view text, char separator, std::uint32_t base,
                                           std::uint32_t* marks) noexcept {
  constexpr std::size_t strip_blocks = 32;
  Grammar<Processor> grammar(true);
  Block seen;
  bool is_bare = true;
  std::size_t lines = 0;
  std::uint32_t* to = marks;
  for (std::size_t at = 0; at < text.size();) {
    std::array<std::uint64_t, strip_blocks + 1> found;
    std::uint64_t* next = found.data();
    auto offset = static_cast<std::uint32_t>(base + at);
    const std::size_t end = std::min(text.size(), at + (strip_blocks * block_bytes));
    // Many files hold nothing but bare cells, and their blocks need no grammar.
    for (Block block; is_bare && at < end; at += block_bytes) {
      if (!Processor::classify_bare(text.data() + at, separator, block)) [[unlikely]] {
        is_bare = false;
        grammar = Grammar<Processor>(at == 0 || text[at - 1] == separator || text[at - 1] == '\n');
        break;
      }
      if (end - at < block_bytes) [[unlikely]]
        block = block.first(end - at);
      lines += std::popcount(block.line_feeds);
      *next++ = block.separators | block.line_feeds;
    }
    for (; at < end; at += block_bytes) {
      Block block = Processor::classify(text.data() + at, separator);
      if (end - at < block_bytes) [[unlikely]]
        block = block.first(end - at);
      seen.backslashes |= block.backslashes;
      seen.non_ascii |= block.non_ascii;
      lines += std::popcount(block.line_feeds);
      *next++ = grammar.read(block);
    }
    *next = 0;
    for (const std::uint64_t* bits = found.data(); bits < next; bits += 2, offset += 2 * block_bytes) {
      const std::uint64_t second = bits[1];
      to = Processor::write_offsets(second, offset + block_bytes, Processor::write_offsets(bits[0], offset, to));
    }
  }
  return {.is_regular = grammar.is_regular(lines),
          .has_crlf = grammar.has_returns(),
          .has_quotes = grammar.has_quotes(),
          .has_doubled_quotes = grammar.has_doubled_quotes(),
          .has_padding = grammar.has_padding(),
          .has_backslashes = seen.backslashes != 0,
          .has_non_ascii = seen.non_ascii != 0,
          .lines = lines,
          .marks = static_cast<std::size_t>(to - marks)};
}

/// Eight bytes at a time, in ordinary registers.
struct Portable {
  static constexpr std::uint64_t each_byte = 0x0101010101010101U;

  static std::uint64_t top_bits(std::uint64_t word) noexcept {
    return ((word & (each_byte * 0x80)) * 0x0002040810204081U) >> 56U;
  }
  static std::uint64_t equal_bytes(std::uint64_t word, char wanted) noexcept {
    word ^= each_byte * static_cast<unsigned char>(wanted);
    return top_bits(~(((word & (each_byte * 0x7F)) + (each_byte * 0x7F)) | word));
  }

  /// Here the test would cost more than it saves.
  static bool classify_bare(const char* /*text*/, char /*separator*/, Block& /*block*/) noexcept { return false; }

  static Block classify(const char* text, char separator) noexcept {
    Block block;
    for (unsigned at = 0; at < block_bytes; at += 8) {
      const auto word = load<std::uint64_t>(text + at);
      block.separators |= equal_bytes(word, separator) << at;
      block.line_feeds |= equal_bytes(word, '\n') << at;
      block.returns |= equal_bytes(word, '\r') << at;
      block.quotes |= equal_bytes(word, '"') << at;
      block.blanks |= top_bits(~(((word & (each_byte * 0x7F)) + (each_byte * (0x7F - ' '))) | word)) << at;
      block.backslashes |= equal_bytes(word, '\\');
      block.non_ascii |= word & (each_byte * 0x80);
    }
    return block;
  }

  /// Each bit becomes the parity of the bits up to it.
  static std::uint64_t running_parity(std::uint64_t bits) noexcept {
    for (unsigned shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
    return bits;
  }

  static std::uint32_t* write_offsets(std::uint64_t bits, std::uint32_t base, std::uint32_t* to) noexcept {
    for (; bits != 0; bits &= bits - 1) *to++ = base + std::countr_zero(bits);
    return to;
  }
};

CsvScan scan_portable(std::string_view text, char separator, std::uint32_t base, std::uint32_t* marks) {
  return scan<Portable>(text, separator, base, marks);
}

#if defined(__x86_64__)

/// For each byte, the offsets of its bits, one to a byte.
constexpr std::array<std::uint64_t, 256> bit_offsets = [] {
  std::array<std::uint64_t, 256> offsets{};
  for (unsigned byte = 0; byte < offsets.size(); ++byte) {
    for (unsigned bit = 8; bit-- > 0;) {
      if (((byte >> bit) & 1U) != 0) offsets[byte] = (offsets[byte] << 8U) | bit;
    }
  }
  return offsets;
}();

struct Avx2 {
  [[gnu::target("avx2")]] static std::uint64_t top_bits(__m256i low, __m256i high) noexcept {
    return static_cast<std::uint32_t>(_mm256_movemask_epi8(low)) |
           (static_cast<std::uint64_t>(_mm256_movemask_epi8(high)) << 32U);
  }
  [[gnu::target("avx2")]] static std::uint64_t equal_bytes(__m256i low, __m256i high, char wanted) noexcept {
    const __m256i all = _mm256_set1_epi8(wanted);
    return top_bits(_mm256_cmpeq_epi8(low, all), _mm256_cmpeq_epi8(high, all));
  }

  [[gnu::target("pclmul")]] static std::uint64_t running_parity(std::uint64_t bits) noexcept {
    return _mm_cvtsi128_si64(
        _mm_clmulepi64_si128(_mm_cvtsi64_si128(static_cast<std::int64_t>(bits)), _mm_set1_epi8(-1), 0));
  }

  /// False if the block has a backslash, or a blank, a CR, a quote or a byte outside ASCII, which as signed bytes are
  /// all at most a quote.
  [[gnu::target("avx2")]] static bool classify_bare(const char* text, char separator, Block& block) noexcept {
    __m256i others = _mm256_setzero_si256();
    block = {};
    for (unsigned at = 0; at < block_bytes; at += 32) {
      const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text + at));
      const __m256i separators = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(separator));
      const __m256i line_feeds = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\n'));
      const __m256i low = _mm256_or_si256(_mm256_cmpgt_epi8(_mm256_set1_epi8('"' + 1), bytes),
                                          _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\')));
      others = _mm256_or_si256(others, _mm256_andnot_si256(_mm256_or_si256(separators, line_feeds), low));
      block.separators |= std::uint64_t{static_cast<std::uint32_t>(_mm256_movemask_epi8(separators))} << at;
      block.line_feeds |= std::uint64_t{static_cast<std::uint32_t>(_mm256_movemask_epi8(line_feeds))} << at;
    }
    return _mm256_movemask_epi8(others) == 0;
  }

  [[gnu::target("avx2")]] static Block classify(const char* text, char separator) noexcept {
    const __m256i low = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text));
    const __m256i high = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text + 32));
    const __m256i spaces = _mm256_set1_epi8(' ');
    return {equal_bytes(low, high, separator),
            equal_bytes(low, high, '\n'),
            equal_bytes(low, high, '\r'),
            equal_bytes(low, high, '"'),
            equal_bytes(_mm256_max_epu8(low, spaces), _mm256_max_epu8(high, spaces), ' '),
            equal_bytes(low, high, '\\'),
            static_cast<std::uint32_t>(_mm256_movemask_epi8(_mm256_or_si256(low, high)))};
  }

  /// A table in place of a loop over the bits, whose end the processor could not predict.
  [[gnu::target("avx2,popcnt")]] static std::uint32_t* write_offsets(std::uint64_t bits, std::uint32_t base,
                                                                     std::uint32_t* to) noexcept {
    __m256i bases = _mm256_set1_epi32(static_cast<int>(base));
#pragma GCC unroll 8
    for (unsigned shift = 0; shift < 64; shift += 8) {
      const std::uint64_t byte = (bits >> shift) & 0xFFU;
      const __m128i offsets = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(&bit_offsets[byte]));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_add_epi32(_mm256_cvtepu8_epi32(offsets), bases));
      to += std::popcount(byte);
      bases = _mm256_add_epi32(bases, _mm256_set1_epi32(8));
    }
    return to;
  }
};

[[gnu::target("avx2,bmi,bmi2,pclmul,popcnt"), gnu::flatten]] CsvScan scan_avx2(std::string_view text, char separator,
                                                                               std::uint32_t base,
                                                                               std::uint32_t* marks) {
  return scan<Avx2>(text, separator, base, marks);
}

struct Avx512 : Avx2 {
  [[gnu::target("avx512bw")]] static std::uint64_t equal_bytes(__m512i bytes, char wanted) noexcept {
    return _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(wanted));
  }

  [[gnu::target("avx512bw")]] static bool classify_bare(const char* text, char separator, Block& block) noexcept {
    const __m512i bytes = _mm512_loadu_si512(text);
    block = {equal_bytes(bytes, separator), equal_bytes(bytes, '\n')};
    const std::uint64_t plain = _mm512_mask_cmpneq_epi8_mask(_mm512_cmpgt_epi8_mask(bytes, _mm512_set1_epi8('"')),
                                                             bytes, _mm512_set1_epi8('\\'));
    return ~(plain | block.separators | block.line_feeds) == 0;
  }

  [[gnu::target("avx512bw")]] static Block classify(const char* text, char separator) noexcept {
    const __m512i bytes = _mm512_loadu_si512(text);
    return {equal_bytes(bytes, separator),
            equal_bytes(bytes, '\n'),
            equal_bytes(bytes, '\r'),
            equal_bytes(bytes, '"'),
            _mm512_cmple_epu8_mask(bytes, _mm512_set1_epi8(' ')),
            equal_bytes(bytes, '\\'),
            _mm512_movepi8_mask(bytes)};
  }

  [[gnu::target("avx512bw,avx512vbmi2,popcnt")]] static std::uint32_t* write_offsets(std::uint64_t bits,
                                                                                     std::uint32_t base,
                                                                                     std::uint32_t* to) noexcept {
    static constexpr auto all_offsets = [] {
      std::array<std::uint8_t, block_bytes> offsets{};
      std::iota(offsets.begin(), offsets.end(), std::uint8_t{0});
      return offsets;
    }();
    const __m512i bases = _mm512_set1_epi32(static_cast<int>(base));
    __m512i offsets = _mm512_loadu_si512(all_offsets.data());
    offsets = _mm512_mask_compress_epi8(offsets, bits, offsets);
    std::uint32_t* const end = to + std::popcount(bits);
    for (;; to += 16, offsets = _mm512_alignr_epi32(offsets, offsets, 4)) {
      _mm512_storeu_si512(to, _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(offsets)), bases));
      if (end - to <= 16) [[likely]]
        break;
    }
    return end;
  }
};

[[gnu::target("avx512bw,avx512vbmi2,bmi,bmi2,pclmul,popcnt"), gnu::flatten]] CsvScan scan_avx512(std::string_view text,
                                                                                                 char separator,
                                                                                                 std::uint32_t base,
                                                                                                 std::uint32_t* marks) {
  return scan<Avx512>(text, separator, base, marks);
}

#endif

}  // namespace

CsvScanner portable_csv_scanner() noexcept { return {scan_portable}; }

std::vector<CsvScanner> csv_scanners() {
  std::vector scanners{portable_csv_scanner()};
#if defined(__x86_64__)
  const VectorCells* with_avx2 = vector_cells();
  if (with_avx2 == nullptr || !__builtin_cpu_supports("pclmul")) return scanners;
  scanners.push_back({scan_avx2, with_avx2});
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi2"))
    scanners.push_back({scan_avx512, with_avx2});
#endif
  return scanners;
}

CsvScanner best_csv_scanner() { return csv_scanners().back(); }

}  // namespace weir
