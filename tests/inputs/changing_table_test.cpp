#include "inputs/job.hpp"
#include "runtime/push/pushed_rows.hpp"
#include "runtime/sources/workspace.hpp"

namespace weir::test {
namespace {

TEST_CASE("a row keeps the version that it has found, while later turns replace it", "[threads]") {
  constexpr std::int64_t rounds = 300;
  constexpr std::int64_t rows_in_round = 40;
  const auto version = [](std::int64_t round) { return std::string(500, static_cast<char>('a' + (round % 26))); };
  std::int64_t right = 0;
  const auto check = [&](const RowView& row) { right += row[1].raw_text() == version(row[0].raw_bits()) ? 1 : 0; };
  Engine engine = start({.sources = {stream("events")},
                         .tables = {{.name = "notes", .fields = {"id:string", "note:string"}, .key = {"id"}}},
                         .joins = {{.with = "notes", .on = "key = id"}},
                         .outputs = {{.name = "out", .select = {"n", "note"}, .on_row = check}},
                         .engine = {.shards = 3, .pin = false}},
                        {.mode = Mode::sharded});
  TableWriter notes = engine.table("notes");
  Producer events = engine.producer("events");
  for (std::int64_t round = 0; round < rounds; ++round) {
    notes.upsert({"k", version(round)});
    for (std::int64_t row = 0; row < rows_in_round; ++row) events.push({"k", round, Timestamp{round}});
  }
  engine.finish();
  CHECK(right == rounds * rows_in_round);
  CHECK(engine.stats().state.table_bytes < 64 * 1024);
}

TEST_CASE("rows that have found a long cell in their turn are packed after it, in parcels of bounded size") {
  constexpr std::size_t rows = 200;
  constexpr std::size_t cell_bytes = 20'000;
  const Pipeline pipeline(
      PipelineSpec{.sources = {stream("events")},
                   .tables = {{.name = "notes", .fields = {"id:string", "note:string"}, .key = {"id"}}},
                   .joins = {{.with = "notes", .on = "key = id"}},
                   .outputs = {{.name = "out", .select = {"note"}, .path = "-"}}});
  const Plan& plan = plan_of(pipeline);
  Ledger ledger;
  Pool pool(ledger);
  Account account(pool);
  Tables tables;
  Bytes key;
  Bytes note;
  append_cell(key, "k");
  append_cell(note, std::string(cell_bytes, 'x'));
  tables.emplace_back(account, false).upsert(key.view(), hash_key(key.view()), note.view(), {});

  std::vector<Value> values;
  for (std::size_t row = 0; row < rows; ++row) values.insert(values.end(), {"k", 1, Timestamp{0}});
  Feed feed;
  feed.input = &plan.streams[0].input;
  RowBatch batch;
  PushedRows().lay_out(*feed.input, values, batch);
  const Arrival arrival{.feed = &feed, .batch = &batch};
  Workspace workspace(plan, tables, 0, 1);
  Parcel parcel(1);
  workspace.packer.fill(parcel);
  workspace.judged.accept(rows);
  workspace.judged.times = workspace.judged.same_time(0);
  const Columns frame = workspace.judged.begin(workspace.packer.evaluator(), arrival, 0, true);
  workspace.router.add({0, frame, rows, workspace.judged.times, {}}, 0, {&plan.streams[0].lookups[0].lookup, 1});
  CHECK(parcel.bytes == 0);

  std::size_t all_bytes = 0;
  for (bool is_routed = false; !is_routed; parcel.clear()) {
    is_routed = workspace.router.route(arrival);
    CHECK(parcel.bytes < Parcel::full_bytes + (2 * cell_bytes));
    all_bytes += parcel.bytes;
  }
  CHECK(all_bytes / cell_bytes == rows);
}

}  // namespace
}  // namespace weir::test
