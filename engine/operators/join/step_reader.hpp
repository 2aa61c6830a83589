#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "operators/batch.hpp"
#include "operators/join/stream_state.hpp"
#include "state/pane_store.hpp"

namespace weir {

/// Where a step's rows go as they are read.
struct RowArrays {
  std::int64_t* cells = nullptr;
  std::uint32_t* hashes = nullptr;
  std::uint64_t* masks = nullptr;
  std::int64_t* times = nullptr;
};

[[nodiscard, gnu::always_inline]] inline std::uint64_t mix_words(std::uint64_t head, std::uint64_t tail) noexcept {
  return mix(head ^ 0x243F'6A88'85A3'08D3U, tail ^ 0xA409'3822'299F'31D1U);
}

/// For a table that lasts one step. It has nothing in common with the hash that chose the shard and the partition.
/// Sixteen bytes from the row's start are readable.
[[nodiscard, gnu::always_inline]] inline std::uint32_t step_hash(const char* row, std::size_t key_cells) noexcept {
  const std::size_t size = leading_cells(row, key_cells).size();
  if (size <= sizeof(WordPair)) {
    const WordPair words = WordPair::of_padded(row, size);
    return static_cast<std::uint32_t>(mix_words(words.head, words.tail));
  }
  const char* const last = row + size - sizeof(WordPair);
  std::uint64_t hash = 0;
  for (; row < last; row += sizeof(WordPair))
    hash = mix_words(load<std::uint64_t>(row), load<std::uint64_t>(row + 8) + hash);
  return static_cast<std::uint32_t>(mix_words(load<std::uint64_t>(last), load<std::uint64_t>(last + 8) + hash));
}

/// What takes the place of a mask where each match is found once: a row's windows, of which the step's first is 1.
struct WindowSpan {
  /// 0 for an *old* row, which an earlier step has had.
  std::int64_t first;
  /// 0 for a row in none of the step's windows.
  std::int64_t last;

  [[nodiscard]] static WindowSpan of(std::uint64_t mask) noexcept {
    return {static_cast<std::uint32_t>(mask), static_cast<std::uint32_t>(mask >> 32U)};
  }
  [[nodiscard]] std::uint64_t mask() const noexcept { return static_cast<std::uint64_t>(first | (last << 32U)); }
};

/// Reads the stored rows that a step's windows hold, with their masks and the hashes of their keys.
class StepReader {
 public:
  StepReader(const JoinPlan& plan, const Timeline& timeline, const PaneLayout& layout);

  /// Where each match is found once, the rows of the windows before `joined_before` are old.
  void begin(const Step& step, std::int64_t joined_before);
  /// Of the step's windows.
  [[nodiscard]] Range times() const noexcept { return times_; }
  [[nodiscard]] bool corrects() const noexcept { return step_.corrects; }
  /// Otherwise all masks would be 1, and none is written.
  [[nodiscard]] bool writes_masks() const noexcept { return step_.has_masks() || plan_.within || plan_.joins_once; }
  /// Of the last read.
  [[nodiscard]] bool has_read_old_rows() const noexcept { return has_read_old_rows_; }

  /// Only a late row's key can change, so a step that corrects reads little else, once it is told of those keys.
  void add_late_key(const char* cells) noexcept {
    late_keys_.set(step_hash(cells, plan_.key_cells) % late_keys_.size());
  }
  void forget_late_keys() noexcept { late_keys_.reset(); }

  /// Looks at up to `most` rows, and returns how many of them it has kept. Empty at the scan's end. With `keeps_all`,
  /// it also keeps those that are in none of the windows.
  [[nodiscard]] std::optional<std::size_t> read(const PaneStore& store, PaneStore::Scan& scan, std::size_t most,
                                                const RowArrays& to, bool keeps_all = false);

 private:
  [[nodiscard]] std::uint64_t mask_at(std::int64_t time) const noexcept;
  void find_masks(std::int64_t pane_start, std::size_t rows, const RowArrays& to) const noexcept;
  void mark_late_rows(std::size_t rows, const RowArrays& to) const noexcept;

  const JoinPlan& plan_;
  const Timeline& timeline_;
  PaneLayout layout_;
  Step step_;
  Range times_;
  /// Rows before this time are old.
  std::int64_t new_from_ = lowest_int;
  bool has_read_old_rows_ = false;
  /// This step has met a key that is not one short cell.
  bool has_long_keys_ = false;
  /// By unit of time from the start of the first pane on, where those are few.
  std::vector<std::uint64_t> masks_;
  std::int64_t masks_start_ = 0;
  std::bitset<4096> late_keys_;
};

}  // namespace weir
