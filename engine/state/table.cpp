#include "state/table.hpp"

#include <iterator>

namespace weir {

Table::~Table() {
  while (timed_ && !keys_.empty()) erase(keys_.oldest());
}

void Table::upsert(std::string_view key, std::uint64_t hash, std::string_view row, std::int64_t time,
                   std::int64_t horizon) {
  if (!timed_) {
    erase(key, hash);
    keys_.insert(key, hash, row);
    return;
  }
  add_version(*keys_.find_or_insert(key, hash), row, time, horizon);
}

void Table::add_version(KeyMap::Item& item, std::optional<std::string_view> row, std::int64_t time,
                        std::int64_t horizon) {
  Versions*& versions = item.payload<Versions*>();
  if (versions == nullptr) versions = std::pmr::polymorphic_allocator<>(&account_).new_object<Versions>();
  std::pmr::string& version = (*versions)[time];
  version.clear();
  if (row) {
    version.reserve(row->size() + cell_padding);
    version.append(*row).append(cell_padding, '\0');
  }
  if (const auto next = truncations_.upper_bound(time); next != truncations_.end()) versions->try_emplace(*next);
  while (versions->size() > 1 && std::next(versions->begin())->first <= horizon) versions->erase(versions->begin());
}

void Table::erase_from(std::string_view key, std::uint64_t hash, std::int64_t time, std::int64_t horizon) {
  timed_ ? add_version(*keys_.find_or_insert(key, hash), std::nullopt, time, horizon) : erase(key, hash);
}

void Table::erase_all_from(std::int64_t time, std::int64_t horizon) {
  while (!timed_ && !keys_.empty()) erase(keys_.oldest());
  if (timed_) truncations_.insert(time);
  for (KeyMap::Item* item = keys_.oldest(); item != nullptr; item = item->newer) {
    if (!version_at(*item->payload<Versions*>(), time).is_null()) add_version(*item, std::nullopt, time, horizon);
  }
}

void Table::erase(std::string_view key, std::uint64_t hash) {
  if (KeyMap::Item* item = keys_.find(key, hash)) erase(item);
}

void Table::erase(KeyMap::Item* item) noexcept {
  if (timed_ && item->payload<Versions*>() != nullptr) {
    std::pmr::polymorphic_allocator<>(&account_).delete_object(item->payload<Versions*>());
  }
  keys_.erase(item);
}

Value Table::version_at(const Versions& versions, std::int64_t time) noexcept {
  const auto later = versions.upper_bound(time);
  if (later == versions.begin()) return {};
  const std::string_view padded = std::prev(later)->second;
  if (padded.empty()) return {};
  return padded.substr(0, padded.size() - cell_padding);
}

}  // namespace weir
