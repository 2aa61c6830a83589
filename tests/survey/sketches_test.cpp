#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "operators/join/joined_rows.hpp"
#include "operators/join/row_table.hpp"
#include "state/join_index.hpp"
#include "state/key_map.hpp"
#include "support/catch.hpp"
#include "survey/footprint.hpp"
#include "survey/observations.hpp"

namespace weir::test {
namespace {

double error_of(double estimate, std::size_t truth) { return std::abs((estimate / static_cast<double>(truth)) - 1); }

std::uint64_t hash_of(std::uint64_t number) {
  Bytes cell;
  append_cell(cell, number);
  return hash_key(cell.view());
}

TEST_CASE("Delay quantiles are within 1% over many orders of magnitude") {
  std::mt19937_64 random(1);
  Histogram histogram(8);
  std::vector<std::int64_t> delays{highest_int};
  while (delays.size() < 20'000) delays.push_back(static_cast<std::int64_t>(random() >> (20 + (random() % 44))));
  for (const std::int64_t delay : delays) histogram.add(delay);
  std::ranges::sort(delays);
  for (const std::size_t rank : {200, 2'000, 10'000, 19'800, 19'980}) {
    const std::int64_t exact = delays[rank - 1];
    const double share = static_cast<double>(rank) / 20'000;
    CHECK(histogram.quantile(share) >= exact);
    CHECK(histogram.quantile(share) <= exact + (exact / 100));
    const auto within = static_cast<std::size_t>(std::ranges::upper_bound(delays, exact) - delays.begin());
    CHECK(error_of(histogram.share_within(exact) * 20'000, within) < 0.01);
  }
  CHECK(histogram.quantile(1) == highest_int);
}

TEST_CASE("Stray times leave the time histogram its detail") {
  TimeHistogram histogram(256);
  for (const std::int64_t stray : {-7'000'000'000'000'000'000, 7'000'000'000'000'000'000}) histogram.add(stray);
  for (std::int64_t time = -50'000; time < 50'000; time += 5) histogram.add(time);
  histogram.finish();
  CHECK(histogram.rows() == 20'002);
  CHECK(error_of(histogram.rows_between(-7'000, 3'000), 2'000) < 0.01);
  CHECK(std::abs(histogram.time_of_row(10'001)) < 10);
}

TEST_CASE("Distinct keys are counted in all and in a run of rows") {
  const std::uint64_t keys = GENERATE(7, 3'000, 40'000, 1'000'000'000);
  std::mt19937_64 random(keys);
  DistinctSketch sketch;
  std::set<std::uint64_t> all;
  std::size_t in_run = 0;
  for (int row = 1; row <= 80'000; ++row) {
    sketch.add(hash_of(*all.insert(random() % keys).first));
    if (row == 2'000) in_run = all.size();
  }
  CHECK(error_of(sketch.distinct(), all.size()) <= (keys < 8192 ? 0 : 0.03));
  CHECK(error_of(sketch.distinct_in(2'000), in_run) < 0.06);
}

TEST_CASE("The top key is found among unique ones") {
  TopKeySketch sketch;
  for (std::uint64_t row = 0; row < 100'000; ++row) sketch.add(hash_of(row % 100 == 50 ? 50 : row));
  CHECK(error_of(static_cast<double>(sketch.top_rows()), 1'000) < 0.01);
}

TEST_CASE("A key that is hot for a moment fills its partition in short runs only") {
  PartitionSketch sketch;
  for (std::uint64_t row = 0; row < 65'536; ++row) {
    const bool is_hot = row / 4096 == 3 && row % 2 == 0;
    sketch.add(is_hot ? 77 : static_cast<std::uint8_t>(row / 2));
  }
  CHECK(sketch.fullest(4096, 0) == 4096);
  CHECK(sketch.fullest(4096, 3) == 2048 + 256);
  CHECK(sketch.fullest(65'536, 3) == 2048 + ((65'536 - 2048) / 8.0));
  CHECK(PartitionSketch().fullest(800, 3) == 100);
}

TEST_CASE("A sample has all the rows of its keys, whatever their number") {
  KeySample sample;
  for (std::int64_t row = 0; row < 90'000; ++row) sample.add(hash_of(static_cast<std::uint64_t>(row) % 30'000), row);
  sample.finish();
  std::size_t keys = 0;
  for (std::uint64_t key = 0; key < 30'000; ++key) keys += sample.covers(hash_of(key)) ? 1 : 0;
  CHECK((keys > 1000 && keys < 6000));
  CHECK(sample.rows().size() == 3 * keys);
  CHECK(std::ranges::is_sorted(sample.rows()));
}

TEST_CASE("A step's table takes what the model says, however its rows come") {
  const std::size_t rows = GENERATE(100, 5'000, 70'000);
  const std::size_t at_a_time = GENERATE(1, 100);
  Ledger ledger;
  Pool pool(ledger);
  Account account(pool);
  RowTable table(account);
  const std::string null_key(wide_copy_bytes, static_cast<char>(null_cell));
  for (RowArrays room = table.room(); table.end() <= rows; room = table.room()) {
    std::fill_n(room.cells, at_a_time, word_of_row(null_key.data()));
    table.commit(at_a_time);
  }
  Work budget = unlimited_work;
  REQUIRE(table.build(budget));
  CHECK(Footprint().add_row_table(static_cast<double>(rows)) == static_cast<double>(account.bytes()));
}

TEST_CASE("The footprint model agrees with the real containers") {
  // Not just past a split of the join table, where the hashes decide how many of its segments have split.
  const std::size_t count = GENERATE(300, 10'000, 60'000);
  const std::size_t cell_bytes = GENERATE(13, 200);
  const auto amount = static_cast<double>(count);
  CAPTURE(count, cell_bytes);
  Ledger ledger;
  Pool pool(ledger);
  Account slabs(pool);
  Account entries(pool);
  Account items(pool);
  constexpr unsigned pane_shift = 9;
  PaneStore store(slabs, {.width = 1 << pane_shift, .flag_bytes = 1});
  JoinIndex index(entries);
  KeyMap map(items, cell_bytes);
  const std::string cells(cell_bytes + wide_copy_bytes, 'x');
  for (std::size_t row = 0; row < count; ++row) {
    const auto time = static_cast<std::int64_t>((row % 4) << pane_shift);
    index.insert(static_cast<std::uint32_t>(hash_of(row)), store.append(time, {cells.data(), cell_bytes}));
    map.insert({}, hash_of(row));
  }

  Footprint model;
  const auto row_bytes = static_cast<double>(cell_bytes + store.layout().row_overhead());
  CHECK(error_of(model.add_panes(4, amount, row_bytes), slabs.bytes()) < 0.05);
  CHECK(error_of(model.add_index_entries(amount) + model.add_index_segments(amount), entries.bytes()) < 0.05);
  CHECK(error_of(model.add_key_maps(1, amount, static_cast<double>(cell_bytes)), items.bytes()) < 0.05);
  const auto held = static_cast<double>(ledger.bytes().now());
  CHECK(std::abs(model.held_bytes() - held) <= (0.03 * held) + (2 * Ledger::block_bytes));
}

}  // namespace
}  // namespace weir::test
