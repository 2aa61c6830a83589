#include "operators/lookup/ask_store.hpp"

#include <algorithm>
#include <utility>

#include "operators/keyed_rows.hpp"

namespace weir {

AskStore::AskStore(const AskStorePlan& plan, const OperatorContext& context, std::unique_ptr<LookupStore> store,
                   Clock clock)
    : plan_(plan),
      counts_(context.join_counts[plan.join]),
      store_(std::move(store)),
      clock_(std::move(clock)),
      account_(context.pool) {}

bool AskStore::is_too_old(const Answer& answer, TimePoint now) const noexcept {
  const CacheSpec& cache = plan_.cache;
  const Duration life =
      std::min(*(answer.is_miss ? cache.expire_misses : cache.expire), cache.refresh.value_or(Duration::max()));
  return !plan_.has_changes && !answer.is_open && now - answer.time >= life;
}

void AskStore::push(const Batch& batch) {
  while (!plan_.has_changes && answers_.size() > plan_.cache.size) answers_.erase(answers_.oldest());
  batch_ = batch;
  keys_.pack(batch.columns.first(plan_.key_columns), batch.rows);
  unknown_.clear();
  keys_sent_ = 0;
  const TimePoint now = clock_();
  for (std::size_t i = 0; i < batch.rows.size(); ++i) {
    if (has_null_cell(keys_.key(i))) continue;
    KeyMap::Item* item = answers_.find(keys_.key(i), keys_.hash(i));
    if (item == nullptr || is_too_old(item->payload<Answer>(), now)) {
      if (item == nullptr) item = answers_.insert(keys_.key(i), keys_.hash(i));
      item->payload<Answer>().is_open = true;
      unknown_.push_back(keys_.key(i));
    }
    answers_.make_newest(item);
  }
}

void AskStore::put(std::string_view key, std::optional<std::string_view> row, TimePoint now) {
  if (KeyMap::Item* earlier = answers_.find(key)) answers_.erase(earlier);
  answers_.insert(key, hash_key(key), row.value_or(""))->payload<Answer>() = {now, false, !row};
}

bool AskStore::exchange_with_store() {
  const auto take = [this](std::string_view key, std::optional<std::string_view> row) { put(key, row, clock_()); };
  while (requests_ > 0 && store_->take(take)) --requests_;
  for (; keys_sent_ < unknown_.size() && requests_ < LookupStore::most_requests; ++requests_) {
    const std::size_t count = std::min(plan_.keys_in_request, unknown_.size() - keys_sent_);
    store_->ask(std::span(unknown_).subspan(keys_sent_, count));
    keys_sent_ += count;
  }
  return requests_ == 0;
}

void AskStore::pass_on() {
  Batch batch = *std::exchange(batch_, std::nullopt);
  found_.clear();
  std::uint64_t hits = 0;
  for (std::size_t i = 0; KeyMap::Item * item : keys_.find_in(answers_)) {
    const bool is_hit = item != nullptr && !item->payload<Answer>().is_miss;
    found_.set(batch.rows[i++], is_hit ? Value(item->tail()) : Value());
    hits += is_hit ? 1 : 0;
  }
  if (batch.sign > 0) counts_.add(batch.rows.size(), hits);
  columns_.assign(batch.columns.begin(), batch.columns.end());
  columns_.push_back(found_.view());
  batch.columns = columns_;
  emit(batch);
}

bool AskStore::work(Work& budget) {
  if (batch_) {
    if (!exchange_with_store() || !can_emit(budget)) return false;
    budget -= std::ssize(batch_->rows);
    pass_on();
  }
  return work_outputs(budget);
}

void AskStore::save(Bytes& to) const {
  for (KeyMap::Item* item = answers_.oldest(); plan_.has_changes && item != nullptr; item = item->newer) {
    save_text(to, item->key());
    save_numbers(to, item->payload<Answer>().is_miss);
    save_text(to, item->tail());
  }
}

void AskStore::restore(Saved& saved, std::span<Operator* const> instances) {
  while (!saved.empty()) {
    const std::string_view key = saved.text();
    const bool is_miss = saved.number<bool>();
    const std::string_view row = saved.text();
    static_cast<AskStore*>(instances[KeyedRows::shard_of_key(key, instances.size())])
        ->put(key, is_miss ? std::nullopt : std::optional(row), {});
  }
}

}  // namespace weir
