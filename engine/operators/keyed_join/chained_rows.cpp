#include "operators/keyed_join/chained_rows.hpp"

namespace weir {
namespace {

/// An item's payload ends in the `JoinRow`, so its key is the row's cells.
constexpr std::size_t mapped_row_bytes = JoinRow::with_back + sizeof(JoinRow);

JoinRow* row_in_item(KeyMap::Item& item) noexcept {
  return reinterpret_cast<JoinRow*>(&item.payload<char>() + JoinRow::with_back);
}

}  // namespace

ChainedRows::ChainedRows(Account& account, Leave leave, bool has_words)
    : account_(account),
      leave_(leave),
      prefix_bytes_(has_words ? JoinRow::with_word : JoinRow::with_next),
      slabs_(account, prefix_bytes_),
      by_cells_(account, mapped_row_bytes) {}

JoinRow* ChainedRows::add_to_map(JoinRow::Link& chain, std::string_view cells) {
  const std::uint64_t hash = hash_key(cells);
  KeyMap::Item* const equal = by_cells_.find(cells, hash);
  KeyMap::Item* const item = equal != nullptr ? by_cells_.make(cells, hash) : by_cells_.insert(cells, hash);
  JoinRow* const row = JoinRow::at(&item->payload<char>() + mapped_row_bytes, cells.size());
  row->is_copy = equal != nullptr;
  JoinRow::Link& link = equal != nullptr ? row_in_item(*equal)->next() : chain;
  row->next() = link;
  row->back().link = &link;
  if (link.row != nullptr) link.row->back().link = &row->next();
  link.row = row;
  return row;
}

JoinRow::Link* ChainedRows::find(std::string_view cells) const noexcept {
  KeyMap::Item* const item = by_cells_.find(cells);
  if (item == nullptr) return nullptr;
  JoinRow& row = *row_in_item(*item);
  // Copies go first, so that the map finds the row for as long as one is left.
  return row.next().row != nullptr && row.next().row->is_copy ? &row.next() : row.back().link;
}

JoinRow* ChainedRows::remove(JoinRow::Link& link) noexcept {
  JoinRow* const row = link.row;
  link = row->next();
  account_.retire_to(&removed_);
  if (leave_ == Leave::with_key) row->give(account_, prefix_bytes_);
  if (leave_ == Leave::taken_back) {
    if (link.row != nullptr) link.row->back().link = &link;
    auto* const item = reinterpret_cast<KeyMap::Item*>(row->before(JoinRow::with_back + sizeof(KeyMap::Item)));
    row->is_copy ? by_cells_.free(item) : by_cells_.erase(item);
  }
  account_.retire_to(nullptr);
  return row;
}

void ChainedRows::free_removed() noexcept {
  for (const auto [bytes, size_bytes] : removed_) account_.give(bytes, size_bytes);
  removed_.clear();
}

void ChainedRows::clear() noexcept {
  free_removed();
  slabs_.clear();
  by_cells_.clear();
}

}  // namespace weir
