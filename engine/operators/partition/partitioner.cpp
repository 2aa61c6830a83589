#include "operators/partition/partitioner.hpp"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include <algorithm>
#include <bit>

#include "state/key.hpp"
#include "types/limits.hpp"
#include "types/multiversion.hpp"

namespace weir {
namespace {

static_assert(limits::shards <= 256, "a row's shard is a byte");

struct Places {
  std::size_t shards;
  std::uint8_t* shard;
  std::uint8_t* partition;

  void set(std::size_t row, std::uint64_t hash) const noexcept {
    shard[row] = static_cast<std::uint8_t>(shard_of(hash, shards));
    partition[row] = partition_byte(hash);
  }
};

/// A key of one string is hashed where it lies.
WEIR_MULTIVERSION void place_texts(const Text* texts, RowNumbers rows, const Places places) noexcept {
  if (texts[rows.front()].is_long()) {
    return each_row(rows, [=](std::size_t row) {
      places.set(row, texts[row].is_long() ? hash_long_key(texts[row].view()) : hash_key(texts[row].bytes));
    });
  }
  // The first pass has no call, which leaves it all registers.
  std::uint64_t size_bytes = 0;
  each_row(rows, [=, &size_bytes](std::size_t row) {
    const WordPair cell = texts[row].bytes;
    places.set(row, hash_key(cell));
    size_bytes |= cell.head;
  });
  if (static_cast<std::uint8_t>(size_bytes) != long_cell) return;
  for (const std::size_t row : rows) {
    if (texts[row].is_long()) places.set(row, hash_long_key(texts[row].view()));
  }
}

/// A bit for each of 64 bytes.
std::uint64_t bytes_equal_to(const std::uint8_t* bytes, std::uint8_t wanted) noexcept {
  std::uint64_t bits = 0;
#if defined(__SSE2__)
  for (unsigned at = 0; at < 64; at += 16) {
    const __m128i some = _mm_load_si128(reinterpret_cast<const __m128i*>(bytes + at));
    bits |=
        static_cast<std::uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(some, _mm_set1_epi8(static_cast<char>(wanted)))))
        << at;
  }
#else
  for (unsigned at = 0; at < 64; ++at) bits |= std::uint64_t{bytes[at] == wanted} << at;
#endif
  return bits;
}

/// For each byte, the places of its bits.
constexpr auto bit_places = [] {
  std::array<std::array<std::uint16_t, 8>, 256> places{};
  for (std::size_t byte = 0; byte < places.size(); ++byte) {
    for (std::uint16_t bit = 0, count = 0; bit < 8; ++bit) {
      if ((byte >> bit) % 2 != 0) places[byte][count++] = bit;
    }
  }
  return places;
}();

/// Writes `first` plus the place of each bit. A table in place of a loop, whose end the processor could not predict.
WEIR_MULTIVERSION std::uint16_t* list_bits(std::uint64_t bits, std::size_t first, std::uint16_t* to) noexcept {
  using Eight [[gnu::vector_size(16)]] = std::uint16_t;
  Eight firsts = Eight{} + static_cast<std::uint16_t>(first);
#pragma GCC unroll 8
  for (unsigned shift = 0; shift < 64; shift += 8, firsts += 8) {
    const auto byte = static_cast<std::uint8_t>(bits >> shift);
    store(reinterpret_cast<char*>(to), load<Eight>(reinterpret_cast<const char*>(&bit_places[byte])) + firsts);
    to += std::popcount(byte);
  }
  return to;
}

}  // namespace

void Partitioner::begin_unkeyed(Columns columns, std::size_t shard, RowNumbers rows,
                                const std::int64_t* words) noexcept {
  columns_ = columns;
  words_ = words;
  shard_ = shard;
  rows_ = rows;
}

void Partitioner::begin(Columns columns, std::size_t key_cells, RowNumbers rows, const std::int64_t* words) {
  begin_unkeyed(columns, 0, rows, words);
  if (rows.empty()) return;
  const Places places{shards_, shard_of_.data(), partitions_.data()};
  if (key_cells == 1 && columns[0].is_text()) {
    place_texts(columns[0].texts(), rows, places);
  } else {
    keys_.pack(columns.first(key_cells), rows);
    for (std::size_t i = 0; i < rows.size(); ++i) places.set(rows[i], hash_key(keys_[i]));
  }
  if (shards_ == 1) return;
  if (rows.size() == batch_rows) {
    waiting_.fill(~std::uint64_t{0});
  } else {
    for (const std::size_t row : rows) waiting_[row / 64] |= std::uint64_t{1} << (row % 64);
  }
  select_next_shard();
}

/// Takes the shard of the first row that waits.
void Partitioner::select_next_shard() noexcept {
  const auto* first = std::ranges::find_if(waiting_, [](std::uint64_t bits) { return bits != 0; });
  if (first == waiting_.end()) return;
  const std::uint8_t shard = shard_of_[(64 * (first - waiting_.begin())) + std::countr_zero(*first)];
  std::uint16_t* selected = selection_.rows.data();
  for (std::size_t word = first - waiting_.begin(); word < waiting_.size(); ++word) {
    if (waiting_[word] == 0) continue;
    std::uint64_t bits = bytes_equal_to(shard_of_.data() + (64 * word), shard) & waiting_[word];
    waiting_[word] ^= bits;
    selected = list_bits(bits, 64 * word, selected);
  }
  shard_ = shard;
  rows_ = {selection_.rows.data(), selected};
}

void Partitioner::write(Bytes& to, std::size_t input, std::size_t room_bytes) {
  const std::size_t start = to.size();
  to.commit(to.room(sizeof(Record)) + sizeof(Record));
  std::array<std::uint32_t, batch_rows> ends;
  const RowNumbers rows = rows_.first(pack_rows(columns_, rows_, to, ends.data(), start + room_bytes));

  char* const words = to.room(PackedBatch::array_bytes(rows.size()));
  char* const partitions = words + PackedBatch::array_bytes(rows.size()) - rows.size();
  const std::int64_t* const from = words_;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::size_t row = rows[i];
    store(words + (i * sizeof *from), from[row]);
    store(partitions + i, partitions_[row]);
  }
  copy_bytes(words + (rows.size() * sizeof *from), reinterpret_cast<const char*>(ends.data()),
             rows.size() * sizeof ends[0]);
  to.commit(partitions + rows.size());

  const std::size_t content = start + sizeof(Record);
  store(to.data() + start,
        Record{RecordKind::packed_rows, static_cast<std::uint32_t>(input), static_cast<std::int64_t>(content),
               static_cast<std::uint32_t>(rows.size()), static_cast<std::uint32_t>(to.size() - content)});
  rows_ = rows_.subspan(rows.size());
  if (rows_.empty()) select_next_shard();
}

void PackedRowList::add(std::string_view cells, std::int64_t word, std::uint8_t partition) {
  cells_.commit(copy_bytes(cells_.room(cells.size()), cells.data(), cells.size()));
  words_.push_back(word);
  ends_.push_back(static_cast<std::uint32_t>(cells_.size()));
  partitions_.push_back(partition);
}

void PackedRowList::write(Bytes& to, std::size_t input) {
  const auto move_out = [&to](auto& items) {
    to.append({reinterpret_cast<const char*>(items.data()), items.size() * sizeof *items.data()});
    items.clear();
  };
  add_record(to, {RecordKind::packed_rows, static_cast<std::uint32_t>(input), 0, static_cast<std::uint32_t>(size())},
             [&] {
               move_out(cells_);
               move_out(words_);
               move_out(ends_);
               move_out(partitions_);
             });
}

}  // namespace weir
