#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <string>
#include <utility>
#include <vector>
#include <weir/builder.hpp>
#include <weir/engine.hpp>
#include <weir/error.hpp>

#include "support/catch.hpp"
#include "support/program.hpp"
#include "support/says.hpp"

// How the tables of SQL jobs are declared and read, and computed fields.

namespace weir::inputs_test {
namespace {

using test::Outcome;
using test::run_weir;
using test::Scratch;
using Words = std::vector<std::string>;

std::string table(const std::string& columns, const std::string& format = "csv", const std::string& options = "") {
  return fmt::format("CREATE TABLE t ({}) WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = '{}'{}{});\n",
                     columns, format, options.empty() ? "" : ", ", options);
}

Outcome run_in(const Scratch& folder, const std::string& job, Words arguments = {}, const char* name = "job.sql") {
  arguments.insert(arguments.begin(), {"run", folder.write(name, job), "--shards", "1"});
  return run_weir(arguments);
}

/// Without the header, sorted, and with a bar behind each.
std::string rows_of(const Outcome& outcome) {
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  Words lines;
  std::istringstream text(outcome.out);
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  if (!lines.empty()) lines.erase(lines.begin());
  std::ranges::sort(lines);
  std::string rows;
  for (const std::string& line : lines) rows += line + "|";
  return rows;
}

struct Reading {
  std::string table;
  std::string input;
  /// Or, behind a "!", what the run stops with.
  std::string rows;
  std::string select = "*";
};

void check_readings(const std::vector<Reading>& readings) {
  for (const auto& [declared, input, rows, select] : readings) {
    INFO(declared << input);
    const Scratch folder;
    folder.write("in", input);
    const Outcome outcome = run_in(folder, declared + "SELECT " + select + " FROM t;");
    if (!rows.starts_with('!')) {
      CHECK(rows_of(outcome) == rows);
      continue;
    }
    CHECK(outcome.status == 1);
    CHECK_SAYS(outcome.err, rows.substr(1));
  }
}

const std::string lenient = "'csv.ignore-parse-errors' = 'true'";
const std::string shown_pair = "COALESCE('<' || a || '>', 'null'), COALESCE('<' || b || '>', 'null')";

TEST_CASE("A SQL table reads CSV as Flink does") {
  const std::string pair = "a STRING, b STRING";
  check_readings({
      {table(pair), " x , y\n\"p\" ,\n,\n\nq,r,\n", "< x >,< y>|<>,<>|<p>,<>|<q>,<r>|", shown_pair},
      {table(pair, "csv", "'csv.null-literal' = ''"), ",\n\"\", \n", "null,< >|null,null|", shown_pair},
      {table(pair, "csv", "'csv.null-literal' = 'NA'"), "\"NA\", NA\nNA,\n", "null,< NA>|null,<>|", shown_pair},
      {table(pair, "csv",
             R"('csv.quote-character' = '''', 'csv.escape-character' = '\', 'csv.allow-comments' = 'true', )"
             R"('csv.field-delimiter' = '\t')"),
       "#it's\n'a\t''b'\tc\\\td\\q\n  # more\n\n'x\\'y'\t#z\n", "\"<a\t'b>\",\"<c\tdq>\"|<x'y>,<#z>|", shown_pair},
      {table(pair, "csv", "'csv.disable-quote-character' = 'true'"), "\"a,b\"\n", "2,2|",
       "CHAR_LENGTH(a), CHAR_LENGTH(b)"},
      {table("n INT, a STRING, b STRING", "csv", lenient), "N,A,B\n1.0,x,y\n2,short\n3,a,b,long\n9999999999,p,q\n",
       ",<p>,<q>|,<x>,<y>|2,<short>,null|", "n, " + shown_pair},
      {table("n INT, x DECIMAL(4, 2)"), "\xEF\xBB\xBFSales;\r\n\r\n;\r\nN;X\r\n1;2,5\r\n;\r\nn;x\r\n2;\r\n",
       "1,2.50|2,|"},
      {table("n INT, x INT"), "x,n\n1,2\n", "!'weir.header' = 'true'"},
      {table("n INT, x INT", "csv", "'weir.header' = 'true'"), "x,y,n\n1,2,3\n", "3,1|"},
      {table("n INT, x INT"), "1,2\n3\n", "!in:2: the row has 1 cell, but the table has 2"},
      {table("line STRING", "raw"), "a,\"b\n\n c \r\nd", "0|1|3|4|", "CHAR_LENGTH(line)"},
  });
}

TEST_CASE("A SQL table's values are held to their types") {
  const std::string in_berlin = "SET 'table.local-time-zone' = 'Europe/Berlin';";
  check_readings({
      {table("x DECIMAL(4, 2), n INT"), "1.005,1\n-1.005,2\n99.995,3\n1e1,4\n1e50,5\n0.004,6\n",
       ",3|,5|-1.01,2|0.00,6|1.01,1|10.00,4|"},
      {table("a TINYINT, b SMALLINT, c INT"), "-128,32767,-2147483648\n128,0,0\n",
       "!in:2: a: 128 is out of range for TINYINT"},
      {table("c INT"), "2147483648\n", "!c: 2147483648 is out of range for INT"},
      {table("x FLOAT"), "16777217\n", "16777216|", "CAST(x AS BIGINT)"},
      {table("n INT, x INT NOT NULL"), "1,\n", "!x: it has no value, and is declared NOT NULL"},
      {table("b BOOLEAN"), "TRUE\n0\n1\n", "!in:3: b: \"1\" is not a BOOLEAN"},
      {table("d DATE, a TIMESTAMP(3), b TIMESTAMP(6)"), "2024-03-01,1709272800250,2024-03-01T06:00:00.1234567\n",
       "2024-03-01,2024-03-01 06:00:00.250,2024-03-01 06:00:00.123456|"},
      {table("a TIMESTAMP(3)"), "1709272800\n", "!'weir.epoch_unit'"},
      {in_berlin + table("a TIMESTAMP(3), b TIMESTAMP_LTZ(3), c TIMESTAMP_LTZ(3)"),
       "2024-03-01 06:00:00,2024-03-01 06:00:00,2024-03-01 06:00:00Z\n", "6,6,7|", "HOUR(a), HOUR(b), HOUR(c)"},
      {table("a TIMESTAMP(3), b BOOLEAN", "csv", lenient), "2024-03-01 06:00:00,true\n2024-03-01T06:00:00,yes\n",
       ",false|6,true|", "HOUR(a), b"},
  });
}

TEST_CASE("A SQL table reads JSON and change events as Flink does") {
  const std::string nested = "n INT, r ROW<x INT, s ROW<y STRING>>";
  const std::string events =
      table("id INT, op STRING, made TIMESTAMP_LTZ(3) METADATA FROM 'source.timestamp'", "debezium-json");
  check_readings({
      {table(nested, "json"),
       "{\"n\":-1.9,\"r\":{\"x\":\"7\",\"s\":{}}}\n{\"n\":2,\"r\":null}\n{\"n\":3,\"r\":{\"s\":{\"y\":1.50}}}\n",
       "-1,false,7,false,|2,true,,true,|3,false,,false,1.50|", "n, r IS NULL, r.x, r.s IS NULL, r.s.y"},
      {table(nested, "json"), "{\"r\":{}}\n{\"r\":[1]}\n", "!in:2: r: \"[1]\" is not an object", "r IS NULL"},
      {table("s STRING", "json"), R"({"s": {"a": [1.50, 1e2, 12345678.9, "\u00e9\/"]}})",
       "{a:[1.5_100.0_1.23456789E7_é/]}|", R"(REPLACE(REPLACE(s, '"', ''), ',', '_'))"},
      {table(nested, "json", "'json.fail-on-missing-field' = 'true'"),
       "{\"n\":1,\"r\":null}\n{\"n\":1,\"r\":{\"s\":null}}\n", "!in:2: r.x: the member is missing", "n"},
      {table("n INT, t TIMESTAMP(3)", "json",
             "'json.ignore-parse-errors' = 'true', 'json.timestamp-format.standard' = 'ISO-8601'"),
       "{\"n\":\"x\",\"t\":\"2024-03-01T06:00:00\"}\nnot json\n{\"n\":1,\"t\":\"2024-03-01 06:00:00\"}\n", ",6|1,|",
       "n, HOUR(t)"},
      {events,
       R"({"op":"c","after":{"id":1},"source":{"ts_ms":1000}})"
       "\n"
       R"({"op":"u","before":{"id":1},"after":{"id":2,"op":"x"},"source":{"ts_ms":2000}})"
       "\n"
       R"({"schema":{},"payload":{"op":"d","before":{"id":2,"op":"x"},"source":{"ts_ms":3000}}})",
       "+,1,,1|+,2,x,2|-,1,,2|-,2,x,3|", "id, op AS kind, SECOND(made)"},
      {events, R"({"op":"u","before":null,"after":{"id":2}})", "!the update has no \"before\"", "id"},
  });
}

TEST_CASE("A folder is read with its folders, partitions and metadata") {
  const Scratch folder;
  for (const char* name : {"in/dt=2024-03-01/shop=a%2Fb", "in/dt=__DEFAULT_PARTITION__/shop=c", "in/_tmp"})
    std::filesystem::create_directories(folder.path(name));
  folder.write("in/dt=2024-03-01/shop=a%2Fb/one", "1\n2\n");
  folder.write("in/dt=__DEFAULT_PARTITION__/shop=c/two", "3\n");
  folder.write("in/_tmp/three", "4\n");
  const std::string job =
      "CREATE TABLE t (dt DATE, n INT, shop STRING, name STRING METADATA FROM 'file.name', `file.size` INT METADATA) "
      "PARTITIONED BY (dt, shop) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = 'file://" +
      folder.path("in") + "'); SELECT * FROM t";
  CHECK(rows_of(run_in(folder, job)) == ",3,c,two,2|2024-03-01,1,a/b,one,4|2024-03-01,2,a/b,one,4|");
  folder.write("in/loose", "5\n");
  CHECK_SAYS(run_in(folder, job).err, "is in no folder such as dt=value");
}

TEST_CASE("A computed event time is there before rows are judged") {
  const Scratch folder;
  folder.write("in", "[12] a\n[30] b\nno time\n[11] late\n[99999999999999999999] c\n");
  const std::string job =
      "SET 'weir.rejects.path' = 'rejects.jsonl'; SET 'weir.late.path' = 'late.jsonl';" +
      table(
          "line STRING, ts AS TO_TIMESTAMP_LTZ(CAST(REGEXP_EXTRACT(line, '([0-9]+)', 1) AS BIGINT), 0), "
          "WATERMARK FOR ts AS ts - INTERVAL '5' SECOND",
          "raw") +
      "SELECT SECOND(window_start), COUNT(*) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND)) "
      "GROUP BY window_start, window_end";
  CHECK(rows_of(run_in(folder, job)) == "10,1|30,1|");
  CHECK_SAYS(folder.read("late.jsonl"), R"("row":{"line":"[11] late"})");
  CHECK_SAYS(folder.read("rejects.jsonl"), R"("line":3,"reason":"ts: the row has no time")");
  CHECK_SAYS(folder.read("rejects.jsonl"), R"("line":5,"reason":"ts: )");
  const std::string elsewhere = "late.path=" + folder.path("none.jsonl");
  CHECK(rows_of(run_in(folder, job, {"--set", "time.lag=20s", "--set", elsewhere})) == "10,2|30,1|");
}

TEST_CASE("LIKE, hints and the keys of a pipeline file change a table") {
  const Scratch folder;
  folder.write("in", "1,a\n1,b\n");
  folder.write("other", "2;c;x\n");
  const std::string base =
      table("n INT, s STRING, twice AS n * 2", "csv", "'weir.dedup.key' = 'n', 'weir.dedup.ttl' = '1h'");
  CHECK(rows_of(run_in(folder, base + "SELECT * FROM t")) == "1,a,2|");
  CHECK(rows_of(run_in(folder, base + "SELECT * FROM t /*+ OPTIONS('weir.dedup.key' = 'n, s') */")) == "1,a,2|1,b,2|");
  CHECK(
      rows_of(run_in(folder, base + "CREATE TABLE u (more STRING, twice AS n * 3) WITH ('path' = 'other', "
                                    "'csv.field-delimiter' = ';') LIKE t (OVERWRITING GENERATED); SELECT * FROM u")) ==
      "2,c,6,x|");
  CHECK(rows_of(run_in(folder, base + "CREATE TABLE u WITH ('connector.type' = 'filesystem', 'connector.path' = 'in', "
                                      "'format.type' = 'csv') LIKE t (EXCLUDING ALL); SELECT * FROM u")) == "1,a|1,b|");
}

TEST_CASE("An override gives a table a file in another format") {
  const Scratch folder;
  const std::string stored = folder.path("in.weir");
  CHECK(run_weir({"convert", folder.write("in.csv", "x,n\n1.005,1\n"), stored}).status == 0);
  const Words overrides{"--set", "source.t.path=" + stored, "--set", "source.t.format=weir"};
  CHECK(rows_of(run_in(folder, table("n INT, x DECIMAL(4, 2)") + "SELECT * FROM t", overrides)) == "1,1.01|");
}

TEST_CASE("A table with no connector is pushed, and held to its types") {
  const Scratch folder;
  const std::string job = folder.write("job.sql",
                                       "CREATE TABLE t (n TINYINT, r ROW<x INT>, twice AS n * 2); "
                                       "SELECT twice FROM t WHERE r IS NOT NULL");
  std::vector<std::int64_t> results;
  Words reasons;
  PipelineSpec spec = load_spec(job);
  spec.outputs.front().on_row = [&](const RowView& row) { results.push_back(row.values()[0].raw_bits()); };
  spec.rejects.on_row = [&](const RejectedRow& row) { reasons.emplace_back(row.reason); };
  Engine engine(Pipeline(std::move(spec)), {.mode = Mode::inlined});
  Producer producer = engine.producer("t");
  producer.push({1, true, 5});
  producer.push({2, false, {}});
  producer.push({300, true, 5});
  engine.finish();
  CHECK(results == std::vector<std::int64_t>{2});
  CHECK(reasons == Words{"n: 300 is out of range for TINYINT: declare it as BIGINT"});
}

TEST_CASE("What cannot be honoured is refused at its place") {
  const std::string timed = "t TIMESTAMP(3), WATERMARK FOR t AS ";
  const std::string topic =
      "CREATE TABLE t (n INT) WITH ('connector' = 'kafka', 'topic' = 'a', 'format' = 'json', "
      "'properties.bootstrap.servers' = 'b', ";
  const std::string plain = table("n INT");
  const std::vector<std::pair<std::string, std::string>> jobs{
      {table("n INT", "csv", "\n'csv.field-delimitr' = ';'"),
       ":2:1: unknown option \"csv.field-delimitr\". Did you mean \"csv.field-delimiter\"?"},
      {table("n INT", "csv", "'json.ignore-parse-errors' = 'true'"), "unknown option"},
      {table("n INT", "avro"), "weir does not have \"avro\""},
      {table("n INT", "csv", "\n'weir.dedup.tll' = '1h'"), ":2:1: source \"t\", dedup.tll: unknown key"},
      {table("n INT", "csv", "'weir.fields' = 'a'"), "the statements say this"},
      {table("n INT", "csv", "'weir.time_zone' = '+01:00'"), "TIMESTAMP_LTZ"},
      {table("n INT, n INT"), ":1:24: \"n\" is declared twice"},
      {table("n INT, PRIMARY KEY (m) NOT ENFORCED"), "unknown column \"m\""},
      {table("n INT, r ROW<x INT>"), "no ROW from CSV"},
      {table("n INT", "raw"), "one STRING column"},
      {table("n INT, a AS n, b AS a"), "cannot read another one"},
      {table("n INT, o INT METADATA FROM 'offset'"), "no metadata \"offset\""},
      {table("n INT, WATERMARK FOR n AS n"), "this is INT"},
      {table(timed + "t + INTERVAL '1' SECOND") + "SELECT COUNT(*) FROM t GROUP BY TUMBLE(t, INTERVAL '1' DAY);",
       "less a fixed delay"},
      {topic + "'scan.startup.mode' = 'timestamp');", "filter on a METADATA column"},
      {topic + "'properties.sasl.jaas.config' = 'x token=\"secret\";');", "only a username and a password"},
      {plain + "CREATE TABLE u WITH ('path' = 'x') LIKE t (INCLUDING ALL);", "LIKE t (OVERWRITING OPTIONS)"},
      {plain + "SET 'table.local-timezone' = 'UTC';", ":2:5: unknown setting \"table.local-timezone\". Did you mean"},
      {plain + "SET 'table.local-time-zone' = 'Mars';", "unknown zone"},
      {plain + "SET 'table.exec.state.ttl' = '1 week';", "not a duration"},
      {plain + "SET 'table.exec.legacy-cast-behaviour' = 'enabled';", "can only be 'disabled'"},
      {plain + "SET 'weir.window.length' = '1s';", "the statements say this"},
      {plain + "SELECT * FROM t; SET 'table.local-time-zone' = 'Asia/Tokyo';", "Move it to the top"},
  };
  const Scratch folder;
  for (const auto& [start, message] : jobs) {
    INFO(start);
    const std::string job = start + (start.find("SELECT") == std::string::npos ? "SELECT * FROM t" : "");
    std::string refusal;
    try {
      const Pipeline pipeline(load_spec(folder.write("job.sql", job)));
    } catch (const Error& error) {
      refusal = error.what();
    }
    CHECK_SAYS(refusal, message);
    CHECK(refusal.find("secret") == std::string::npos);
  }
}

TEST_CASE("A pipeline file computes fields, in a first pass too") {
  const Scratch folder;
  std::filesystem::create_directory(folder.path("in"));
  folder.write("in/a.csv", "day,clock,id\n2024-03-01,06:00:30,X\n2024-03-01,06:00:01,y\n2024-03-01,never,z\n");
  folder.write("in/b.csv", "id,day,clock\nx,2024-03-01,06:00:31\n");
  const std::string pipeline = R"toml([[source]]
name = "s"
path = "in"
fields = ["day:string", "clock:string", "id:string"]
computed = { spelled = "day || ' ' || clock", at = "to_timestamp(spelled)", key = "lower(id)" }
time = "at"
dedup = { key = ["key"], ttl = "1h" }
[window]
length = "10s"
[rejects]
path = "rejects.jsonl"
[[output]]
name = "o"
aggregate = ["count(*) as n", "max(spelled) as last"]
)toml";
  const Words saving{"--checkpoint", folder.path("saved"), "--set", "output.path=" + folder.path("out.csv")};
  CHECK(run_in(folder, pipeline, saving, "p.toml").status == 0);
  CHECK(folder.read("out.csv") ==
        "windowStart,windowEnd,n,last\n1709272800000,1709272810000,1,2024-03-01 06:00:01\n"
        "1709272830000,1709272840000,1,2024-03-01 06:00:30\n");
  CHECK_SAYS(folder.read("rejects.jsonl"), "2024-03-01,never,z");
  for (const Words& command :
       {Words{"advise"}, Words{"reconcile", "--output", "o", "--against", folder.path("out.csv")}}) {
    Words words = command;
    words.push_back(folder.path("p.toml"));
    const Outcome outcome = run_weir(words);
    INFO(outcome.err);
    CHECK(outcome.status == 0);
  }
  Words changed = saving;
  changed.insert(changed.end(), {"--set", "source.s.computed.key=upper(id)"});
  CHECK_SAYS(run_in(folder, pipeline, changed, "p.toml").err, "source.s.computed.key was lower(id)");
}

TEST_CASE("Computed fields are not pushed, and a row for which one fails is rejected") {
  std::vector<std::int64_t> squares;
  Words rejected;
  Engine engine(PipelineBuilder()
                    .source("s", {"n:int"})
                    .computed("square", "n * n")
                    .select({"square"})
                    .on_row([&](const RowView& row) { squares.push_back(row.values()[0].raw_bits()); })
                    .with_rejected_rows([&](const RejectedRow& row) { rejected.emplace_back(row.text); })
                    .build(),
                {.mode = Mode::inlined});
  Producer producer = engine.producer("s");
  const std::vector<Value> values{std::int64_t{2}, std::int64_t{1} << 40U, std::int64_t{3}};
  producer.push_batch(values);
  engine.finish();
  CHECK(squares == std::vector<std::int64_t>{4, 9});
  CHECK(rejected == Words{"1099511627776"});
}

}  // namespace
}  // namespace weir::inputs_test
