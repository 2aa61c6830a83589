#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "operators/window/timeline.hpp"
#include "runtime/dedup_store.hpp"
#include "runtime/sources/gate/prepared_rows.hpp"
#include "state/key_map.hpp"

namespace weir {

/// Tells which of a source's rows repeat a key, by a feed's own map or by a store. Only whoever has the turn calls it.
class Duplicates {
 public:
  /// The calls below are about these rows. `answered` is the store that has been asked about them, if any.
  void begin(const PreparedRows& rows, DedupStore* answered);

  /// `seen` holds the time of each key's last accepted row. This drops a few keys from before the `needed` times.
  static void forget_keys(KeyMap& seen, Range needed) noexcept;
  [[nodiscard]] bool is_in(KeyMap& seen, std::size_t row, std::int64_t expired_before);
  /// After `is_in`, for the same row.
  void remember(KeyMap& seen, std::size_t row, std::int64_t time);

  // The files of a set are read a chunk at a time, so the last row of a key can be from far ahead. These two keep one
  // time for each key and stretch of `ttl`, and look only near the row.
  [[nodiscard]] bool is_near(const KeyMap& seen, std::size_t row, std::int64_t time, std::int64_t ttl);
  void remember_near(KeyMap& seen, std::size_t row, std::int64_t time, std::int64_t ttl);

  // With a store, a batch is judged twice: first to gather the questions, and then with the answers.
  /// The question's key is filled in here.
  void add_question(std::size_t row, DedupStore::Question question);
  /// Returns false if there was nothing to ask.
  bool ask(DedupStore& store, std::size_t partition);
  /// For each row of `add_question` in turn.
  [[nodiscard]] bool next_answer(std::size_t row) noexcept {
    return !has_null_cell(keys_->key(row)) && answers_[answers_used_++] != 0;
  }

 private:
  [[nodiscard]] std::string_view key_in_stretch(std::size_t row, std::int64_t stretch);

  const PreparedRows* keys_ = nullptr;
  Bytes stretch_key_;
  KeyMap::Item* last_found_ = nullptr;
  std::vector<DedupStore::Question> questions_;
  std::span<const std::uint8_t> answers_;
  std::size_t answers_used_ = 0;
};

}  // namespace weir
