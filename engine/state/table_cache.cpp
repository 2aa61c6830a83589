#include "state/table_cache.hpp"

#include <algorithm>

#include "vector/column.hpp"

namespace weir {

TableCache::TableCache(Account& account, std::size_t most_keys)
    : most_keys_(std::max<std::size_t>(most_keys, 1)), answers_(account, sizeof(Note)), aside_(account, sizeof(Note)) {
  findings_.stale_keys.reserve(batch_rows);
}

void TableCache::begin(const Ages& ages, std::uint64_t first_awaited) noexcept {
  ages_ = ages;
  first_awaited_ = first_awaited;
  fresh_after_ = std::max(ages.expired, ages.stale);
  findings_.hits = 0;
  findings_.has_unknown = false;
  findings_.stale_keys.clear();
}

bool TableCache::is_usable(KeyMap::Item* item) const noexcept {
  if (item == nullptr) return false;
  const Note& note = item->payload<Note>();
  return note.time > (note.is_miss ? ages_.expired_miss : ages_.expired);
}

bool TableCache::knows(std::string_view key, std::uint64_t hash) const noexcept {
  KeyMap::Item* item = answers_.find(key, hash);
  return is_usable(item != nullptr ? item : aside_.find(key, hash));
}

Value TableCache::find_slowly(KeyMap::Item* item) noexcept {
  if (!is_usable(item)) {
    findings_.has_unknown = true;
    return {};
  }
  Note& note = item->payload<Note>();
  ++findings_.hits;
  // A key that comes only once must not earn a second chance, or it would push out those that are in use.
  note.was_found = note.was_found || note.number < first_awaited_;
  const bool is_stale = ages_.stale != TimePoint::min() && note.time <= ages_.stale;
  if (is_stale && !note.was_told_stale) findings_.stale_keys.push_back(item->key());
  note.was_told_stale = note.was_told_stale || is_stale;
  return note.is_miss ? Value() : Value(item->tail());
}

void TableCache::put(std::string_view key, std::uint64_t hash, std::optional<std::string_view> row, Stamp stamp,
                     std::uint64_t first_needed) {
  for (KeyMap* map : {&answers_, &aside_}) {
    if (KeyMap::Item* earlier = map->find(key, hash)) map->erase(earlier);
  }
  if (answers_.size() == most_keys_) evict_one(first_needed);
  answers_.insert(key, hash, row.value_or(""))->payload<Note>() = {
      stamp.time, stamp.number & ((std::uint64_t{1} << 56U) - 1), !row, false, false};
}

void TableCache::evict_one(std::uint64_t first_needed) {
  for (; answers_.oldest()->payload<Note>().was_found; answers_.make_newest(answers_.oldest())) {
    answers_.oldest()->payload<Note>().was_found = false;
  }
  KeyMap::Item* item = answers_.oldest();
  const Note& note = item->payload<Note>();
  if (note.number >= first_needed) aside_.insert(item->key(), item->hash, item->tail())->payload<Note>() = note;
  answers_.erase(item);
}

void TableCache::release(std::uint64_t first_needed) noexcept {
  while (!aside_.empty() && aside_.oldest()->payload<Note>().number < first_needed) aside_.erase(aside_.oldest());
}

}  // namespace weir
