#include <map>
#include <random>
#include <set>
#include <string>

#include "state/join_index.hpp"
#include "state/key_map.hpp"
#include "state/pane_store.hpp"
#include "support/catch.hpp"

namespace weir {
namespace {

struct Memory {
  Ledger ledger;
  Pool pool{ledger};
  Account account{pool};
  std::mt19937_64 random{7};
  Work budget = unlimited_work;
};

Bytes packed(const Value& value) {
  Bytes bytes;
  append_cell(bytes, value);
  return bytes;
}

std::uint32_t hash_of(std::uint64_t key) { return static_cast<std::uint32_t>(hash_key(packed(key).view())); }

std::multiset<std::int64_t> times_under(const JoinIndex& index, std::uint32_t hash, std::int64_t from) {
  std::multiset<std::int64_t> times;
  for (std::uint32_t number = index.head(hash); index.live().holds(number); number = index.at(number).previous) {
    if (index.at(number).row.time >= from) times.insert(index.at(number).row.time);
  }
  return times;
}

}  // namespace

TEST_CASE("cells read back what was written") {
  for (unsigned bit = 0; bit < 64; ++bit) {
    const auto power = static_cast<std::int64_t>(std::uint64_t{1} << bit);
    for (const std::int64_t number : {power, ~power}) CHECK(cell_number(packed(number).data()) == number);
  }
  for (const std::size_t size : {0, 1, 3, 7, 16, 17, 253, 254, 255, 70000}) {
    const std::string text(size, 'x');
    const Bytes cell = packed(text);
    CHECK(read_cell(cell.data(), {Type::string}).as_string() == text);
    CHECK(skip_cell(cell.data()) == cell.data() + cell.size());
  }
  CHECK(read_cell(packed({}).data(), {Type::string}).is_null());
  CHECK(packed(15152).size() == 3);
  for (std::size_t bytes = 1; bytes < 8; ++bytes) {
    const std::int64_t first_too_large = std::int64_t{1} << ((8 * bytes) - 1);
    CHECK((number_bytes(first_too_large - 1) == bytes && number_bytes(-first_too_large) == bytes));
    CHECK((number_bytes(first_too_large) == bytes + 1 && number_bytes(-first_too_large - 1) == bytes + 1));
  }
}

TEST_CASE("a short key differs from another by any one of its bytes, and by none behind it") {
  for (std::size_t size = 0; size < 16; ++size) {
    const Bytes key = packed(std::string(size, 'k'));
    for (std::size_t changed = 0; changed < 24; ++changed) {
      Bytes row = packed(std::string(size, 'k'));
      ++row.data()[changed];
      CHECK(starts_with_short_cell(row.data(), key.data()) == (changed > size));
    }
  }
}

TEST_CASE_METHOD(Memory, "a key map agrees with std::map while it grows and shrinks") {
  KeyMap map(account, sizeof(std::uint64_t));
  std::map<std::uint64_t, std::uint64_t> expected;
  for (std::uint64_t step = 1; step < 30000; ++step) {
    const std::uint64_t number = random() % 9000;
    KeyMap::Item* item = map.find_or_insert(packed(number).view());
    if (item->payload<std::uint64_t>() != expected[number]) FAIL("step " << step);
    item->payload<std::uint64_t>() = expected[number] = step;
    if (random() % 4 == 0) {
      map.erase(item);
      expected.erase(number);
    }
  }
  REQUIRE(map.size() == expected.size());
  for (std::uint64_t number = 0; number < 9000; ++number) {
    const Bytes key = packed(number);
    const std::uint64_t hash = hash_key(key.view());
    if (map.find(key.view(), hash, map.guess(hash)) != map.find(key.view())) FAIL("misled by a guess at " << number);
  }
  const std::size_t full_bytes = account.bytes();
  while (map.size() > 10) map.erase(map.oldest());
  CHECK(account.bytes() < full_bytes / 10);
  for (auto* item = map.oldest(); item != nullptr; item = item->newer) CHECK(map.find(item->key()) == item);
}

TEST_CASE_METHOD(Memory, "the vector and the portable slot search agree") {
  for (int round = 0; round < 500; ++round) {
    const LiveRange range{static_cast<std::uint32_t>(round % 2 == 0 ? random() : 0 - (random() % 20)), 20};
    SlotGroup group{};
    for (auto& tag : group.tags) tag = static_cast<std::uint8_t>(random() % 3);
    for (auto& entry : group.entries) entry = range.first + static_cast<std::uint32_t>(random() % 40) - 10;
    REQUIRE(group.tagged(0) == group.portable_tagged(0));
    REQUIRE(group.tagged(3, 1) == group.portable_tagged(2));
    REQUIRE(group.live(range) == group.portable_live(range));
  }
}

TEST_CASE_METHOD(Memory, "a join index finds every live row, across splits and the wrap-around") {
  JoinIndex index(account, 0U - (100U * 128));
  std::map<std::uint32_t, std::multiset<std::int64_t>> expected;
  constexpr std::int64_t span = 9000;
  for (std::int64_t now = 0; now < 40000; ++now) {
    const std::uint32_t hash = hash_of(random() % 200 == 0 ? 0 : random() % 20000);
    const std::int64_t time = now + static_cast<std::int64_t>(random() % 500);
    auto& times = expected[hash];
    times.erase(times.begin(), times.lower_bound(now - span));
    if (times_under(index, hash, now - span) != times) FAIL("at " << now);
    if (!times.empty() && index.guess(hash) == nullptr) FAIL("no guess at " << now);
    index.insert(hash, {nullptr, time});
    times.insert(time);
    if (now % 100 == 0) index.expire(std::array<std::int64_t, 1>{now - span}, span, budget);
  }
  CHECK(index.size() < span + 1000);

  const std::size_t full_bytes = account.bytes();
  index.expire(std::array<std::int64_t, 1>{highest_int}, 0, budget);
  index.reach_era(5);
  CHECK(index.expire(std::array<std::int64_t, 1>{highest_int}, 0, budget));
  CHECK(account.bytes() < full_bytes / 8);
}

TEST_CASE_METHOD(Memory, "a batch's rows are all found, and each has a guess if it has a partner") {
  // With few hashes, keys repeat within a batch. With few homes, groups overflow and segments fill unevenly.
  const std::uint32_t kept_bits = GENERATE(0xFFFF'FFFEU, 0x0003'0306U, 0xFFFF'07FEU);
  JoinIndex index(account, 0U - (100U * 128));
  JoinIndex::Batch batch;
  std::map<std::uint32_t, std::multiset<std::int64_t>> expected;
  constexpr std::int64_t span = 6000;
  for (std::int64_t now = 0; now < 20000; now += static_cast<std::int64_t>(batch.size)) {
    const auto stream = static_cast<std::uint32_t>(random() % 2);
    batch.size = 1 + (random() % JoinIndex::Batch::most_rows);
    for (std::size_t row = 0; row < batch.size; ++row) {
      batch.rows[row] = {nullptr, now + static_cast<std::int64_t>(row)};
      batch.hashes[row] = (hash_of(random() % 8000) & kept_bits) | stream;
      batch.homes[row] = &index.home(batch.hashes[row]);
      expected[batch.hashes[row]].insert(batch.rows[row].time);
    }
    index.insert(batch, 1);
    for (std::size_t row = 0; row < batch.size; ++row) {
      const std::uint32_t hash = batch.hashes[row];
      auto& times = expected[hash];
      times.erase(times.begin(), times.lower_bound(now - span));
      if (times_under(index, hash, now - span) != times) FAIL("at " << now);
      const JoinIndex::Entry* partner = index.newest(hash ^ 1U);
      const JoinIndex::Entry* guess = batch.guesses[row];
      if (partner != nullptr && (guess == nullptr || (guess->hash == partner->hash && guess != partner)))
        FAIL("bad guess at " << now);
    }
    index.expire(std::array<std::int64_t, 1>{now - span}, span, budget);
  }
  CHECK(index.size() < span + 1000);
}

TEST_CASE_METHOD(Memory, "one row from the far future does not keep a join index from expiring") {
  JoinIndex index(account);
  index.insert(hash_of(0), {nullptr, 1'000'000});
  for (std::int64_t now = 1; now < 10000; ++now) {
    index.insert(hash_of(now), {nullptr, now});
    index.expire(std::array<std::int64_t, 1>{now - 10}, 11, budget);
  }
  CHECK(index.size() < 1100);
  CHECK(times_under(index, hash_of(0), 0) == std::multiset<std::int64_t>{1'000'000});
}

TEST_CASE_METHOD(Memory, "each stream's entries expire at its own time, and expiry comes to an end") {
  JoinIndex index(account);
  index.insert(hash_of(0) & ~1U, {nullptr, 50});
  for (std::uint64_t key = 1; key < 5000; ++key) index.insert(hash_of(key) | 1U, {nullptr, 50});
  budget = 100'000;
  CHECK(index.expire(std::array<std::int64_t, 2>{10, 90}, 1, budget));
  CHECK(index.size() == 1);
  CHECK(times_under(index, hash_of(0) & ~1U, 0) == std::multiset<std::int64_t>{50});
}

TEST_CASE_METHOD(Memory, "a pane store hands each row to a follower once, scans ranges and frees whole panes") {
  PaneStore store(account, {.width = 64, .flag_bytes = 1});
  std::multiset<std::pair<std::int64_t, std::string>> stored;
  decltype(stored) followed;
  std::array<StoredRow, 7> rows;
  const auto follow = [&](std::int64_t time) {
    store.follow_to(PaneStore::joining, time);
    while (const std::size_t count = store.take(PaneStore::joining, rows)) {
      for (const StoredRow& row : std::span(rows).first(count)) followed.emplace(row.time, cell_text(row.cells));
    }
  };
  for (std::int64_t now = -500; now < 500; ++now) {
    const std::string text(random() % 50 == 0 ? random() % 20000 : random() % 40, static_cast<char>(now));
    const std::int64_t time = now - static_cast<std::int64_t>(random() % 200);
    CHECK(store.append(time, packed(text).view()).cells[-1] == 0);
    stored.emplace(time, text);
    follow(now - 100);
  }
  follow(1000);
  CHECK(followed == stored);

  std::ptrdiff_t scanned = 0;
  const auto partition_of = [](const char* cells) { return static_cast<std::uint8_t>(cell_text(cells).size() * 64); };
  while (!store.partition(2, partition_of, budget = 100)) {
  }
  for (std::size_t partition = 0; partition < 4; ++partition) {
    PaneStore::Scan scan = store.scan(-130, 77, partition);
    while (RowSpan* some = store.next_rows(scan)) {
      const auto [cells, offset] = some->front();
      CHECK(cell_text(cells.data()).size() % 4 == partition);
      scanned += stored.contains({scan.pane_start + offset, std::string(cell_text(cells.data()))}) ? 1 : 0;
      some->pop_front(cells);
    }
  }
  CHECK(scanned == std::distance(stored.lower_bound({-192, ""}), stored.lower_bound({128, ""})));
  budget = unlimited_work;

  for (Work little = 1; store.has_pane_before(10); little = 1) store.drop_before(10, little);
  CHECK(std::ptrdiff_t(store.rows()) == std::distance(stored.lower_bound({0, ""}), stored.end()));
  store.drop_before(1000, budget);
  CHECK(account.bytes() == 0);
}

}  // namespace weir
