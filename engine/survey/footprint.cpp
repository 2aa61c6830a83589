#include "survey/footprint.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "state/join_index.hpp"
#include "state/key_map.hpp"
#include "state/sizes.hpp"
#include "vector/selection.hpp"

namespace weir {
namespace {

constexpr double whole_block = Pool::whole_block;
constexpr double slab_overhead = sizes::slab_overhead_bytes + wide_copy_bytes;
constexpr double keys_in_a_byte = sizes::highest_load_eighths / 8.0 / sizes::key_slot_bytes;

/// A row table has an array of hashes, and these of words.
constexpr std::size_t word_arrays = sizes::table_row_bytes / sizeof(std::int64_t);

double table_room(double rows) {
  return static_cast<double>(sizes::table_room(static_cast<std::size_t>(rows) + 1 + batch_rows));
}

double piece_bytes(double size_bytes) {
  return static_cast<double>(Pool::piece_bytes(static_cast<std::size_t>(std::ceil(size_bytes))));
}

double slab_bytes(std::uint32_t slabs_so_far, double row_bytes) {
  const double needed = row_bytes + slab_overhead;
  const auto usual = static_cast<double>(sizes::usual_slab_bytes(slabs_so_far));
  return piece_bytes(std::max({usual, std::min(needed * (slabs_so_far + 1), whole_block), needed}));
}

/// Segments split at `limit` keys. Hashes spread evenly, so all segments of one depth get there at about the same time,
/// each with the scatter of a Poisson count. One that counts its keys only now and then splits `late_by` keys later,
/// give or take twice that.
double segments_for(double keys, double limit, double late_by = 0) {
  double segments = 1;
  for (double of_depth = 1; keys / of_depth > limit / 2; of_depth *= 2) {
    const double mean = keys / of_depth;
    segments += of_depth *
                std::erfc((limit + late_by - mean) / std::sqrt(mean + (4 * late_by * late_by)) / std::numbers::sqrt2) /
                2;
  }
  return segments;
}

}  // namespace

double Footprint::add_pieces(double count, double size_bytes) {
  const double size = piece_bytes(size_bytes);
  if (size > whole_block) {
    large_bytes_ += count * size;
  } else {
    pieces_[std::ranges::lower_bound(Pool::piece_sizes, size) - Pool::piece_sizes.begin()] += count;
  }
  return count * size;
}

double Footprint::add_panes(double panes, double rows, double row_bytes, double partitions) {
  panes = std::min(panes, rows);
  if (panes <= 0) return 0;
  double bytes = add_pieces(panes, sizes::pane_bytes) + add_pieces(panes, partitions * sizes::run_bytes);
  panes = std::min(panes * partitions, rows);
  double left = rows / panes;
  // Keys fall on partitions at random, so some runs need a slab more than others.
  const double scatter = partitions > 1 ? std::sqrt(left) : 0;
  for (std::uint32_t slab = 0; left > -3 * scatter; ++slab) {
    const double size = slab_bytes(std::min(slab, sizes::growing_slabs - 1), row_bytes);
    const double fit = std::max(1.0, std::floor((size - slab_overhead) / row_bytes));
    // The last slab of a pane is half full on average.
    if (slab == sizes::growing_slabs) return bytes + add_pieces(panes * std::max(0.0, (left / fit) + 0.5), size);
    bytes += add_pieces(panes * (scatter > 0 ? std::erfc(-left / scatter / std::numbers::sqrt2) / 2 : 1), size);
    left -= fit;
  }
  return bytes;
}

double Footprint::add_row_table(double rows) {
  if (rows <= 0) return 0;
  const double room = table_room(rows);
  return add_pieces(word_arrays, room * sizeof(std::int64_t)) + add_pieces(1, room * sizeof(std::uint32_t)) +
         add_pieces(
             1, static_cast<double>(sizes::table_slots(static_cast<std::size_t>(rows) + 1) * sizeof(std::uint32_t)));
}

void Footprint::add_row_table_growth(double rows_before, double rows) {
  const double old_bytes = table_room(rows_before) * sizeof(std::int64_t);
  const double new_bytes = table_room(rows) * sizeof(std::int64_t);
  if (new_bytes <= old_bytes) return;
  // On their way to a size of their own, all its arrays take a block, and so does the one that is being copied.
  old_bytes <= whole_block&& new_bytes > whole_block ? add_pieces(word_arrays + 2, whole_block)
                                                     : add_pieces(1, old_bytes);
}

double Footprint::add_index_entries(double entries) {
  const double pages = (entries / JoinIndex::entries_in_page) + 1;
  return add_pieces(pages, JoinIndex::entries_in_page * sizeof(JoinIndex::Entry)) +
         add_pieces(1, std::exp2(std::ceil(std::log2(pages))) * 2 * sizeof(void*));
}

double Footprint::add_index_segments(double keys) {
  const double segments = segments_for(keys, JoinIndex::keys_in_segment, sizes::inserts_for_one_tally);
  return add_pieces(segments, whole_block) + add_pieces(1, segments * sizeof(void*));
}

double Footprint::add_key_maps(double maps, double items, double content_bytes) {
  if (items <= 0 || maps <= 0) return 0;
  return add_pieces(maps * items, sizeof(KeyMap::Item) + std::round(content_bytes) + cell_padding) +
         add_key_slots(maps, items);
}

double Footprint::add_key_slots(double maps, double items) {
  const double bytes = add_pieces(maps, sizeof(void*));
  for (std::size_t size = sizes::first_segment_bytes; size < Pool::whole_block;
       size = Pool::piece_bytes(size * sizes::segment_growth)) {
    const auto segment_bytes = static_cast<double>(size);
    if (items <= segment_bytes * keys_in_a_byte) return bytes + add_pieces(maps, segment_bytes);
  }
  return bytes + add_pieces(maps * segments_for(items, whole_block * keys_in_a_byte), whole_block);
}

double Footprint::held_bytes() const noexcept {
  double blocks = 0;
  for (std::size_t size_class = 0; size_class < pieces_.size(); ++size_class) {
    const double exact = pieces_[size_class] / std::floor(whole_block / Pool::piece_sizes[size_class]);
    // A small fraction above a whole number is the chance of one more block.
    blocks += exact > 1 ? std::ceil(exact - 0.05) : std::ceil(exact);
  }
  return (blocks * Ledger::block_bytes) + large_bytes_;
}

}  // namespace weir
