#include "runtime/sources/tables/lookups.hpp"

#include <algorithm>
#include <string_view>
#include <tuple>
#include <utility>

#include "plan/logical/outside.hpp"

namespace weir {
namespace {

/// An answer that came as a round began is never too old for it.
TimePoint before(TimePoint began, std::optional<Duration> age) noexcept {
  return age ? began - std::max(*age, Duration(1)) : TimePoint::min();
}

}  // namespace

/// One table's cache, and its keys that have no answer yet. They are numbered, and answered, in the order of asking.
class Lookups::Asker {
 public:
  Asker(const TableSpec& spec, Table& table, Account& account)
      : settings(cache_in_effect(spec)),
        cache(table.make_cache(settings.size)),
        batch_(std::max<std::size_t>(spec.lookup->batch, 1)),
        open_keys_(account, sizeof(std::uint64_t)) {}

  /// Returns the key's number. A key that is open already is not asked for again.
  std::uint64_t want(std::string_view key, std::uint64_t hash) {
    KeyMap::Item* item = open_keys_.find_or_insert(key, hash);
    auto& number = item->payload<std::uint64_t>();
    if (number != 0) return number;
    if (first_unsent_ == nullptr) first_unsent_ = item;
    return number = ++wanted_;
  }

  /// A request that is not full waits for those before it, and grows meanwhile.
  void send() {
    while (first_unsent_ != nullptr && requests_ < LookupStore::most_requests &&
           (requests_ == 0 || wanted_ - sent.get() >= batch_)) {
      request_.clear();
      for (; first_unsent_ != nullptr && request_.size() < batch_; first_unsent_ = first_unsent_->newer) {
        request_.push_back(first_unsent_->key());
      }
      store->ask(request_);
      sent.add(request_.size());
      ++requests_;
    }
  }

  template <typename OnAnswer>
  void receive(OnAnswer on_answer) {
    if (requests_ == 0) return;
    const auto close_key = [this, &on_answer](std::string_view key, std::optional<std::string_view> row) {
      on_answer(key, row);
      open_keys_.erase(open_keys_.oldest());
    };
    while (requests_ > 0 && store->take(close_key)) --requests_;
  }

  [[nodiscard]] std::uint64_t answered() const noexcept { return wanted_ - open_keys_.size(); }

  const CacheSpec settings;
  TableCache& cache;
  std::unique_ptr<LookupStore> store;
  Counter hits;
  Counter misses;
  Counter sent;

 private:
  std::size_t batch_;
  KeyMap open_keys_;
  KeyMap::Item* first_unsent_ = nullptr;
  std::uint64_t wanted_ = 0;
  std::size_t requests_ = 0;
  std::vector<std::string_view> request_;
};

Lookups::Lookups(const Plan& plan, Tables& tables, WaitingRoom& waiting, Account& account)
    : plan_(plan), tables_(tables), waiting_(waiting), account_(account), askers_(plan.tables.size()) {}

Lookups::~Lookups() = default;

void Lookups::open(std::size_t table, std::unique_ptr<LookupStore> store, TimePoint now) {
  askers_[table] = std::make_unique<Asker>(plan_.spec.tables[table], tables_[table], account_);
  Asker& asker = *askers_[table];
  asker.store = std::move(store);
  if (!asker.settings.prewarm) return;
  asker.store->prewarm(asker.settings.size, [&](std::string_view key, std::optional<std::string_view> row) {
    asker.cache.put(key, hash_key(key), row, {now, 0}, next_answer_);
  });
}

void Lookups::hold_unknown(std::size_t stream, Evaluator& evaluator, Columns frame, const std::int64_t* times,
                           WaitingRoom::Since since, TimePoint now) {
  if (!since.round) since.round = {now, next_answer_};
  const TimePoint began = since.round->began;
  const std::vector<LookupTally>& tallies = plan_.streams[stream].lookups;
  for (std::size_t step = 0; step < tallies.size(); ++step) {
    const LookupTally& tally = tallies[step];
    Asker* asker = askers_[plan_.nodes[tally.lookup].index].get();
    if (asker == nullptr) continue;
    const Duration miss_life = *asker->settings.expire_misses;
    asker->cache.begin(
        {.expired = before(began, asker->settings.expire),
         .expired_miss = before(began, tally.wait ? std::min(miss_life, recheck_interval(*tally.wait)) : miss_life),
         .stale = before(began, asker->settings.refresh)},
        since.round->first_answer);
    std::ignore = evaluator.evaluate(tally.lookup);
    const TableCache::Findings& findings = asker->cache.findings();

    Selection unknown;
    WaitingRoom::Awaited awaited;
    if (findings.has_unknown) awaited = take_unknown(tally.lookup, evaluator, unknown);
    for (const std::string_view key : findings.stale_keys) asker->want(key, hash_key(key));
    if (step >= since.lookups_counted) {
      since.lookups_counted = step + 1;
      asker->hits.add(findings.hits);
      asker->misses.add(unknown.size);
    }
    if (unknown.size > 0) waiting_.hold_for_answer(stream, frame, unknown, times, since, awaited);
  }
}

WaitingRoom::Awaited Lookups::take_unknown(NodeId lookup, Evaluator& evaluator, Selection& unknown) {
  const Node& node = plan_.nodes[lookup];
  Asker& asker = *askers_[node.index];
  const Column found = evaluator.evaluate(lookup);
  Selection not_found = evaluator.selection();
  not_found.keep_if([found](std::size_t row) { return found[row].is_null(); });
  keys_.pack(evaluator.evaluate(node.arguments), not_found);

  WaitingRoom::Awaited awaited{node.index};
  std::size_t next = 0;
  evaluator.selection().keep_if([&](std::uint16_t row) {
    if (!found[row].is_null()) return true;
    const std::string_view key = keys_.key(next);
    const std::uint64_t hash = keys_.hash(next++);
    if (has_null_cell(key) || asker.cache.knows(key, hash)) return true;
    awaited.key_number = std::max(awaited.key_number, asker.want(key, hash));
    unknown.rows[unknown.size++] = row;
    return false;
  });
  return awaited;
}

void Lookups::take_answers(TimePoint now) {
  const std::uint64_t first_needed = waiting_.first_needed_answer();
  for (std::size_t table = 0; table < askers_.size(); ++table) {
    Asker* asker = askers_[table].get();
    if (asker == nullptr) continue;
    asker->receive([&](std::string_view key, std::optional<std::string_view> row) {
      const std::uint64_t hash = hash_key(key);
      asker->cache.put(key, hash, row, {now, next_answer_++}, first_needed);
      if (row) waiting_.wake(hash);
    });
    waiting_.answered({table, asker->answered()});
  }
}

void Lookups::ask() {
  for (const std::unique_ptr<Asker>& asker : askers_) {
    if (!asker) continue;
    asker->cache.release(waiting_.first_needed_answer());
    asker->send();
  }
}

std::optional<CacheStats> Lookups::stats(std::size_t table) const noexcept {
  const Asker* asker = askers_[table].get();
  if (asker == nullptr) return std::nullopt;
  return CacheStats{asker->hits.get(), asker->misses.get(), asker->sent.get(), asker->store->failures()};
}

}  // namespace weir
