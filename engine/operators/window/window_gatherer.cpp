#include "operators/window/window_gatherer.hpp"

#include <algorithm>

namespace weir {

WindowGatherer::WindowGatherer(std::span<const Field> columns, Account& account)
    : columns_(columns), windows_{KeyMap(account, 0), KeyMap(account, 0)}, values_(&account), rows_(&account) {}

void WindowGatherer::add(std::string_view rows) {
  for (const char* at = rows.data(); at != rows.data() + rows.size();) {
    const std::string_view identity = leading_cells(at, 1);
    const std::string_view row = leading_cells(at + identity.size(), columns_.size());
    windows_[current_].insert(identity, hash_key(identity), row);
    at = row.data() + row.size();
  }
}

void WindowGatherer::view(const KeyMap::Item& row) {
  Value* values = values_.data() + (rows_.size() * columns_.size());
  read_row(row.tail().data(), columns_, values);
  rows_.emplace_back(columns_, std::span(values, columns_.size()));
}

void WindowGatherer::close(WindowBounds bounds, const WindowCallback& callback) {
  const KeyMap& now = windows_[current_];
  KeyMap& before = windows_[1 - current_];
  if (now.empty()) return;
  values_.resize(std::max(values_.size(), (now.size() + before.size()) * columns_.size()));
  rows_.clear();
  const auto view_rows = [this](const KeyMap& window, const KeyMap& other, bool shared) {
    for (const KeyMap::Item* row = window.oldest(); row != nullptr; row = row->newer) {
      if ((other.find(row->key(), row->hash) != nullptr) == shared) view(*row);
    }
    return rows_.size();
  };
  const std::size_t kept = view_rows(now, before, true);
  const std::size_t held = view_rows(now, before, false);
  view_rows(before, now, false);
  const std::span<const RowView> rows = rows_;
  callback({bounds, rows.first(held), rows.subspan(kept, held - kept), rows.subspan(held)});
  before.clear();
  current_ = 1 - current_;
}

}  // namespace weir
