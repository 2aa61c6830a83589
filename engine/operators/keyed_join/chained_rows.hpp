#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "operators/keyed_join/join_row.hpp"
#include "state/key_map.hpp"

namespace weir {

/// The rows of one input of a join with no time bound, each in the chain of its key. An input pays only for the ways in
/// which its rows can leave.
class ChainedRows {
 public:
  enum class Leave : std::uint8_t {
    /// They lie side by side in slabs.
    never,
    /// Each has a piece of its own.
    with_key,
    /// Each is an item of a map by all its cells, and its chain is linked both ways.
    taken_back,
  };

  ChainedRows(Account& account, Leave leave, bool has_words);
  ChainedRows(const ChainedRows&) = delete;
  ChainedRows& operator=(const ChainedRows&) = delete;
  ~ChainedRows() { clear(); }

  /// Otherwise `clear` frees them.
  [[nodiscard]] bool are_removed_singly() const noexcept { return leave_ != Leave::never; }
  [[nodiscard]] const KeyMap& by_cells() const noexcept { return by_cells_; }

  /// Its word, if it has one, is 0.
  JoinRow* add(JoinRow::Link& chain, std::string_view cells) {
    if (leave_ == Leave::taken_back) return add_to_map(chain, cells);
    JoinRow* const row = leave_ == Leave::never ? slabs_.add(cells) : JoinRow::take(account_, prefix_bytes_, cells);
    if (prefix_bytes_ >= JoinRow::with_word) row->word().value = 0;
    row->next() = chain;
    chain.row = row;
    return row;
  }
  /// The link to a row with these cells, or null. Rows can be taken back.
  [[nodiscard]] JoinRow::Link* find(std::string_view cells) const noexcept;
  /// The row can still be read until `free_removed`.
  JoinRow* remove(JoinRow::Link& link) noexcept;
  void free_removed() noexcept;
  /// Those that are removed singly have been.
  void clear() noexcept;

 private:
  JoinRow* add_to_map(JoinRow::Link& chain, std::string_view cells);

  Account& account_;
  Leave leave_;
  std::size_t prefix_bytes_;
  JoinSlabs slabs_;
  /// Of equal rows it has the first. The others are items of no map, and follow that one in the chain.
  KeyMap by_cells_;
  std::vector<Account::Piece> removed_;
};

}  // namespace weir
