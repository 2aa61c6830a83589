#include "runtime/sources/gate/duplicates.hpp"

namespace weir {

void Duplicates::begin(const PreparedRows& rows, DedupStore* answered) {
  keys_ = &rows;
  questions_.clear();
  if (answered != nullptr) answers_ = answered->answers();
  answers_used_ = 0;
}

void Duplicates::forget_keys(KeyMap& seen, Range needed) noexcept {
  // Faster than keys come, so that a burst's keys go too.
  for (int i = 0; i < 8 && !seen.empty(); ++i) {
    const std::int64_t time = seen.oldest()->payload<std::int64_t>();
    if (needed.holds(time)) return;
    // The key of a row far ahead may not stand in the way of all that came after it.
    time < needed.first ? seen.erase(seen.oldest()) : seen.make_newest(seen.oldest());
  }
}

bool Duplicates::is_in(KeyMap& seen, std::size_t row, std::int64_t expired_before) {
  keys_->prefetch_ahead(seen, row);
  last_found_ = seen.find(keys_->key(row), keys_->hash(row));
  return last_found_ != nullptr && last_found_->payload<std::int64_t>() >= expired_before;
}

void Duplicates::remember(KeyMap& seen, std::size_t row, std::int64_t time) {
  if (has_null_cell(keys_->key(row))) return;
  if (last_found_ == nullptr) last_found_ = seen.insert(keys_->key(row), keys_->hash(row));
  seen.make_newest(last_found_);
  last_found_->payload<std::int64_t>() = time;
}

std::string_view Duplicates::key_in_stretch(std::size_t row, std::int64_t stretch) {
  stretch_key_.clear();
  stretch_key_.append(keys_->key(row));
  append_cell(stretch_key_, stretch);
  return stretch_key_.view();
}

bool Duplicates::is_near(const KeyMap& seen, std::size_t row, std::int64_t time, std::int64_t ttl) {
  const Range near{time - ttl, time + ttl};
  for (std::int64_t stretch = floor_divide(near.first, ttl + 1); stretch <= floor_divide(near.last, ttl + 1);
       ++stretch) {
    KeyMap::Item* item = seen.find(key_in_stretch(row, stretch));
    if (item != nullptr && near.holds(item->payload<std::int64_t>())) return true;
  }
  return false;
}

void Duplicates::remember_near(KeyMap& seen, std::size_t row, std::int64_t time, std::int64_t ttl) {
  if (has_null_cell(keys_->key(row))) return;
  KeyMap::Item* item = seen.find_or_insert(key_in_stretch(row, floor_divide(time, ttl + 1)));
  seen.make_newest(item);
  item->payload<std::int64_t>() = time;
}

void Duplicates::add_question(std::size_t row, DedupStore::Question question) {
  question.key = keys_->key(row);
  if (!has_null_cell(question.key)) questions_.push_back(question);
}

bool Duplicates::ask(DedupStore& store, std::size_t partition) {
  if (!questions_.empty()) store.ask(partition, questions_);
  return !questions_.empty();
}

}  // namespace weir
