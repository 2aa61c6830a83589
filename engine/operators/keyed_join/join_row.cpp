#include "operators/keyed_join/join_row.hpp"

#include <algorithm>
#include <utility>

namespace weir {

/// Many windows have only a row or two, so slabs start small.
void JoinSlabs::add_slab(std::size_t row_bytes) {
  const std::size_t usual = last_ == nullptr ? 192 : std::min(2 * last_->size_bytes, Pool::whole_block);
  const std::size_t size_bytes = Pool::piece_bytes(std::max(usual, sizeof(Slab) + row_bytes + cell_padding));
  auto* const slab = new (account_.take(size_bytes)) Slab{nullptr, size_bytes, sizeof(Slab)};
  (last_ != nullptr ? last_->next : first_) = slab;
  last_ = slab;
}

bool JoinSlabs::clear(Work& budget) noexcept {
  last_ = nullptr;
  size_ = 0;
  for (; first_ != nullptr && budget > 0; --budget) {
    Slab* const slab = std::exchange(first_, first_->next);
    account_.give(slab, slab->size_bytes);
  }
  return first_ == nullptr;
}

void JoinSlabs::clear() noexcept {
  Work budget = unlimited_work;
  clear(budget);
}

}  // namespace weir
