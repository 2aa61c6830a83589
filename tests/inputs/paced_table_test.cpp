#include <fmt/core.h>

#include <map>
#include <random>

#include "inputs/job.hpp"

namespace weir::test {
namespace {

struct Tick {
  std::int64_t key;
  std::int64_t n;
  std::int64_t time;
};

/// Numbered rows that are `step` apart, but for a random delay below `disorder`.
std::vector<Tick> ticks(std::int64_t count, std::int64_t step, std::uint64_t disorder, std::uint64_t keys = 5) {
  std::mt19937_64 random(static_cast<std::uint64_t>(count));
  std::vector<Tick> rows;
  for (std::int64_t n = 0; n < count; ++n) {
    const auto key = static_cast<std::int64_t>(random() % keys);
    rows.push_back({key, n, 1000 + (n * step) - static_cast<std::int64_t>(random() % disorder)});
  }
  return rows;
}

std::string csv_of(std::span<const Tick> rows) {
  std::string text = header;
  for (const Tick& row : rows) text += fmt::format("{},{},{}\n", row.key, row.n, row.time);
  return text;
}

/// "trade,quote" for each trade. Of two quotes with one time, the later wins.
Lines as_of_answer(std::span<const Tick> trades, std::span<const Tick> quotes) {
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> versions{{{-1, 0}, 0}};
  for (const Tick& quote : quotes) versions[{quote.key, quote.time}] = quote.n;
  Lines lines;
  for (const Tick& trade : trades) {
    const auto found = std::prev(versions.upper_bound({trade.key, trade.time}));
    lines.push_back(fmt::format("{},{}", trade.n, found->first.first == trade.key ? found->second : -1));
  }
  return sorted(lines);
}

struct AsOfJob : Scratch {
  AsOfJob(std::span<const Tick> trades, std::span<const Tick> quotes) {
    spec.sources[0].file.path = write("trades.csv", csv_of(trades));
    spec.tables[0].file.path = write("quotes.csv", csv_of(quotes));
  }

  [[nodiscard]] Stats run(Mode mode = Mode::inlined) const {
    Engine engine = start(spec, {.mode = mode, .chunk_bytes = 1024});
    engine.finish();
    return engine.stats();
  }

  Results results;
  PipelineSpec spec{
      .sources = {stream("trades")},
      .tables = {{.name = "quotes", .fields = {"key:string", "n:int", "t:timestamp"}, .key = {"key"}, .time = "t"}},
      .joins = {{.with = "quotes", .on = "trades.key = quotes.key", .kind = JoinKind::left}},
      .outputs = {{.name = "out",
                   .select = {"trades.n as trade", "coalesce(quotes.n, -1) as quote"},
                   .on_row = results.callback()}},
      .engine = {.shards = 2, .pin = false}};
};

/// All of 12,000 versions take over 1 MiB.
constexpr std::size_t few_versions_bytes = std::size_t{400} * 1024;

TEST_CASE("the state of an as-of join over files does not grow with its table", "[threads]") {
  IN_BOTH_MODES();
  const std::int64_t trade_step = GENERATE(7, 3000);
  for (const std::int64_t length : {3000, 12'000}) {
    std::vector<Tick> trades = ticks(length * 10 / trade_step, trade_step, 50);
    // One wrong clock needs the last version, and may not draw all the others in.
    trades[3].time = 9'000'000'000;
    const std::vector<Tick> quotes = ticks(length, 10, 200);
    AsOfJob job(trades, quotes);
    const Stats stats = job.run(mode);
    CHECK(job.results.take() == as_of_answer(trades, quotes));
    CHECK(stats.state.peak_bytes < few_versions_bytes);
    CHECK(stats.tables[0].read == quotes.size());
    CHECK(stats.tables[0].rows == 5);
    CHECK(stats.joins[0].matched + stats.joins[0].unmatched == trades.size());
  }
}

TEST_CASE("a key that gets no more versions loses its old ones") {
  std::vector<Tick> quotes = ticks(12'000, 10, 1);
  for (Tick& quote : quotes) quote.key = quote.n / 50;
  const std::vector<Tick> trades = ticks(1200, 100, 1, 240);
  AsOfJob job(trades, quotes);
  CHECK(job.run().state.peak_bytes < few_versions_bytes);
  CHECK(job.results.take() == as_of_answer(trades, quotes));
}

TEST_CASE("the order of a table's file does not change an as-of join", "[threads]") {
  IN_BOTH_MODES();
  std::vector<Tick> quotes = ticks(2000, 10, GENERATE(30U, 100'000U));
  std::vector<Tick> trades = ticks(1500, 15, GENERATE(1U, 100'000U));
  if (GENERATE(false, true)) std::ranges::reverse(quotes);
  AsOfJob job(trades, quotes);
  job.spec.engine.max_pending = 200;
  job.spec.joins[0].wait = 0s;
  std::ignore = job.run(mode);
  CHECK(job.results.take() == as_of_answer(trades, quotes));
}

TEST_CASE("a folder of versions is read side by side, and of two with one time the later file's wins", "[threads]") {
  IN_BOTH_MODES();
  const std::vector<Tick> trades = ticks(2000, 20, 1);
  AsOfJob job(trades, {});
  std::filesystem::create_directory(job.path("quotes"));
  std::vector<Tick> quotes;
  for (const std::int64_t file : {0, 1, 2}) {
    std::vector<Tick> part = ticks(4000 + file, 10, 1);
    for (Tick& quote : part) quote.n += file * 100'000;
    job.write(fmt::format("quotes/{}.csv", file), csv_of(part));
    quotes.insert(quotes.end(), part.begin(), part.end());
  }
  job.spec.tables[0].file.path = job.path("quotes");
  CHECK(job.run(mode).state.peak_bytes < few_versions_bytes);
  CHECK(job.results.take() == as_of_answer(trades, quotes));
}

TEST_CASE("rows that grace lets in find their version") {
  const std::vector<Tick> trades = ticks(3000, 40, 900);
  const std::vector<Tick> quotes = ticks(12'000, 10, 50);
  AsOfJob job(trades, quotes);
  job.spec.window = tumbling(100ms);
  job.spec.time.lag = 0s;
  job.spec.time.grace = 1s;
  CHECK(job.run().state.peak_bytes < 2 * few_versions_bytes);
  Lines expected = as_of_answer(trades, quotes);
  for (std::string& line : expected) line.insert(0, "+,");
  CHECK(job.results.take() == expected);
}

TEST_CASE("a long table's bad rows are met once, before any result") {
  const std::vector<Tick> trades = ticks(100, 10, 1);
  const std::vector<Tick> quotes = ticks(3000, 10, 1);
  AsOfJob job(trades, {});
  job.write("quotes.csv", csv_of(quotes) + "1,x,5\n1,1,\n");
  CHECK(has(message_of([&] { std::ignore = job.run(); }), "quotes.csv:3002: "));
  CHECK(job.results.take().empty());

  std::vector<std::uint64_t> lines;
  job.spec.rejects.on_row = [&](const RejectedRow& row) { lines.push_back(row.line); };
  const Stats stats = job.run();
  CHECK(lines == std::vector<std::uint64_t>{3002, 3003});
  CHECK(stats.tables[0].read == 3002);
  CHECK(stats.tables[0].rejected == 2);
  CHECK(job.results.take() == as_of_answer(trades, quotes));
}

TEST_CASE("an as-of join over files resumes, with its state as small as before", "[threads]") {
  const std::vector<Tick> trades = ticks(1500, 80, 300);
  const std::vector<Tick> quotes = ticks(12'000, 10, 200);
  AsOfJob job(trades, quotes);
  // With the largest chunks, the table is held whole.
  for (const auto& [chunk_bytes, rows] :
       {std::pair<std::size_t, std::uint64_t>{1024, 300}, {512, 900}, {GENERATE(1024U, 1U << 20U), 1500}}) {
    Engine engine = start(job.spec, {.chunk_bytes = chunk_bytes, .checkpoint_folder = job.path("saved")});
    while (rows < trades.size() && engine.stats().sources[0].read < rows) engine.poll(TimePoint());
    if (rows < trades.size()) engine.stop();
    REQUIRE(engine.wait_for(1h));
    CHECK((chunk_bytes > 1024 || engine.stats().state.peak_bytes < few_versions_bytes));
  }
  CHECK(job.results.take() == as_of_answer(trades, quotes));
}

TEST_CASE("a stop lets the rows through that wait for a table's file") {
  const std::vector<Tick> trades = ticks(600, 200, 1);
  const std::vector<Tick> quotes = ticks(12'000, 10, 1);
  AsOfJob job(trades, quotes);
  Engine engine = start(job.spec, {.chunk_bytes = 1024});
  while (engine.stats().sources[0].read == 0) engine.poll(TimePoint());
  CHECK(engine.stats().waiting_rows > 0);
  engine.stop();
  REQUIRE(engine.wait_for(1h));
  CHECK(job.results.take() == as_of_answer(std::span(trades).first(engine.stats().sources[0].read), quotes));
}

TEST_CASE("a table's file that is cut between the two passes stops the run") {
  AsOfJob job(ticks(600, 2000, 1), ticks(120'000, 10, 1));
  Engine engine = start(job.spec, {.chunk_bytes = 4096});
  job.write("quotes.csv", csv_of(ticks(120'000, 1, 1)).substr(0, 200'000));
  CHECK(error_of([&] { engine.finish(); }).has_value());
}

TEST_CASE("a long table may be compressed, or be standard input") {
  const std::vector<Tick> trades = ticks(500, 1000, 1);
  const std::vector<Tick> quotes = ticks(60'000, 10, 1);
  const AsOfJob job(trades, quotes);
  job.write("p.toml", R"toml(
    source = [{name = "trades", path = "trades.csv", fields = ["key:string", "n:int", "t:timestamp"], time = "t"}]
    table = [{name = "quotes", path = "-", fields = ["key:string", "n:int", "t:timestamp"], time = "t", key = ["key"]}]
    join = [{with = "quotes", on = "trades.key = quotes.key", kind = "left"}]
    output = [{name = "out", select = ["trades.n as trade", "coalesce(quotes.n, -1) as quote"]}])toml");
  std::string expected;
  for (const std::string& line : as_of_answer(trades, quotes)) expected += line + '\n';
  const std::string sort = " | tail -n +2 | LC_ALL=C sort";
  CHECK(run_shell("weir run p.toml < quotes.csv" + sort, job.path("")).out == expected);
  CHECK(
      run_shell("gzip -1 quotes.csv; weir run p.toml --set table.quotes.path=quotes.csv.gz" + sort, job.path("")).out ==
      expected);
}

}  // namespace
}  // namespace weir::test
