#include <chrono>
#include <map>
#include <string>
#include <weir/builder.hpp>
#include <weir/files.hpp>

#include "refusals.hpp"
#include "support/scratch.hpp"

using namespace std::chrono_literals;
using namespace weir;
using namespace weir::test;

namespace {

constexpr std::string_view every_outside_key = R"toml(
[[source]]
name = "a"
fields = ["k:string", "at:timestamp"]
time = "at"
format = "csv"
dedup = { key = ["k"], ttl = "1h", url = "redis://:hunter2@cache:6379/1" }
[source.kafka]
brokers = ["one:9092", "${BROKER}"]
topic = "in"
group = "g"
until = "end"
options = { "sasl.password" = "hunter2", session.timeout.ms = 6000, check.crcs = true }

[[table]]
name = "t"
fields = ["k:string", "level:string"]
key = ["k"]
lookup = { url = "redis://${HOST}", key = "user:{k}", timeout = "2s", batch = 10 }
cache = { size = 500, expire = "10m", refresh = "5m", prewarm = true }

[[join]]
with = "t"
on = "a.k = t.k"

[window]
length = "10s"

[[output]]
name = "rows"
select = ["a.k"]
kafka = { brokers = "one:9092", topic = "out" }
format = "json"

[[output]]
name = "sums"
group_by = ["level"]
aggregate = ["count(*) as n"]
database = { url = "mysql://me:hunter2@db/shop?x=hunter2", table = "sums", key = ["windowStart", "level"] }

[[output]]
name = "shown"
select = ["level"]

[late]
kafka = { brokers = "one:9092", topic = "late" }
format = "csv"

[engine]
retry_for = "2m"

[checkpoint]
every = "1s"
)toml";

const std::map<std::string, std::string> options{
    {"check.crcs", "true"}, {"sasl.password", "hunter2"}, {"session.timeout.ms", "6000"}};

PipelineBuilder every_outside_call() {
  return PipelineBuilder()
      .source("a", {"k:string", "at:timestamp"}, "at")
      .from_file("replaced.csv")
      .from_kafka({"one:9092,${BROKER}", "in", "g", true, options}, Format::csv)
      .with_shared_dedup({"k"}, 1h, "redis://:hunter2@cache:6379/1")
      .table("t", {"k:string", "level:string"}, {"k"})
      .from_lookup({.url = "redis://${HOST}", .key = "user:{k}", .timeout = 2s, .batch = 10})
      .with_cache({500, 10min, 5min, true})
      .join("t", "a.k = t.k")
      .with_window(tumbling(10s))
      .output("rows")
      .select({"a.k"})
      .to_kafka({.brokers = "one:9092", .topic = "out"}, Format::jsonl)
      .output("sums")
      .group_by({"level"})
      .aggregate({"count(*) as n"})
      .to_file("replaced.csv")
      .to_database({"mysql://me:hunter2@db/shop?x=hunter2", "sums", {"windowStart", "level"}})
      .output("shown")
      .select({"level"})
      .to_file("-")
      .with_late_topic({.brokers = "one:9092", .topic = "late"}, Format::csv)
      .with_retry_for(2min)
      .with_checkpoint_every(1s);
}

std::string every_key_with(std::string_view from, std::string_view to) {
  std::string text(every_outside_key);
  return text.replace(text.find(from), from.size(), to);
}

}  // namespace

TEST_CASE("a file and a builder can name the same outside systems") {
  const Scratch scratch;
  const bool from_file = GENERATE(true, false);
  CAPTURE(from_file);
  const Pipeline pipeline =
      (from_file ? PipelineBuilder::load(scratch.write("p.toml", every_outside_key)) : every_outside_call()).build();
  const PipelineSpec& spec = pipeline.spec();
  CHECK(spec.sources[0].kafka->options == options);
  CHECK((spec.tables[0].lookup->timeout == 2s && spec.tables[0].lookup->batch == 10));
  CHECK((spec.engine.retry_for == 2min && spec.checkpoint.every == 1s));
  CHECK_NOTHROW(refuse_overwrites(spec));

  const std::string plan = pipeline.explain();
  CHECK(plan.find("hunter2") == std::string::npos);
  for (const char* part :
       {"topic in at one:9092,${BROKER}, in CSV, until its end\n  group        g\n", "shared at redis://cache:6379/1",
        "hashes user:{k} at redis://${HOST}",
        "500 keys, expiring after 10m, misses after 10s, refreshed after 5m, prewarmed",
        "topic out at one:9092, in JSON", "table sums at mysql://db/shop\n  upserted on  windowStart, level",
        "topic late at one:9092, in CSV"}) {
    CAPTURE(plan, part);
    CHECK(plan.find(part) != std::string::npos);
  }
}

TEST_CASE("overrides reach outside systems, and swap them for files") {
  const Scratch scratch;
  const std::string path = scratch.write("p.toml", every_outside_key);
  PipelineSpec spec = load_spec(
      path, Settings{"source.a.kafka.options.session.timeout.ms=7000", "source.a.kafka.options.\"sasl.password\"=1e3",
                     "source.a.kafka.group=7", "table.t.path=t.csv", "output.sums.path=s.csv", "late.path=l.jsonl",
                     "late.format=jsonl"});
  CHECK(spec.sources[0].kafka->options.at("session.timeout.ms") == "7000");
  CHECK(spec.sources[0].kafka->options.at("sasl.password") == "1e3");
  CHECK(spec.sources[0].kafka->group == "7");
  CHECK_FALSE((spec.tables[0].lookup || spec.tables[0].cache || spec.outputs[1].database || spec.late.kafka));
  CHECK_NOTHROW(Pipeline(spec));

  spec = spec_of("a", {"source.a.kafka.brokers=b:1", "source.a.kafka.topic=t"});
  CHECK((spec.sources[0].file.path.empty() && spec.sources[0].kafka->brokers == "b:1"));
}

TEST_CASE("an SQLite file is found as a path is, and is not overwritten") {
  const Scratch scratch;
  const auto loaded = [&](const std::string& url, const Settings& settings = {}) {
    return load_spec(scratch.write("p.toml", every_key_with("mysql://me:hunter2@db/shop?x=hunter2", url)), settings);
  };
  for (const char* url : {"sqlite:out.db", "sqlite://out.db"}) {
    CHECK(loaded(url).outputs[1].database->url == "sqlite:" + scratch.path("out.db"));
  }
  for (const char* url : {"sqlite:/data/out.db", "sqlite:///data/out.db", "sqlite:${FILE}", "${URL}"}) {
    CHECK(loaded(url).outputs[1].database->url == url);
  }
  CHECK(loaded("sqlite:a.db", {"output.sums.database.url=sqlite:b.db"}).outputs[1].database->url == "sqlite:b.db");

  const std::string file = scratch.path("out.db");
  const std::string lookup = "table.t.lookup={url='sqlite:" + file + "', table='users'}";
  CHECK_NOTHROW(refuse_overwrites(loaded("sqlite:out.db", {lookup})));
  check_refusal([&] { refuse_overwrites(loaded("sqlite:p.toml")); }, {"p.toml:39", "the pipeline file"});
  check_refusal([&] { refuse_overwrites(loaded("sqlite:out.db", {"output.shown.path=" + file})); }, {"both write"});
  check_refusal([&] { refuse_overwrites(loaded("sqlite:b.db", {lookup}), {&file, 1}); }, {"overwrite", "table \"t\""});
}

TEST_CASE("mistakes about outside systems are refused, and no password is repeated") {
  struct Edit {
    std::string from, to;
    Settings mentions;
  };
  const std::vector<Edit> edits{
      {"format = \"csv\"", "path = \"a.csv\"", {"p.toml:8: source \"a\", kafka", "`path`"}},
      {"format = \"csv\"", "format = \"weir\"", {"p.toml:6: ", "\"jsonl\" or \"csv\""}},
      {"format = \"csv\"", "path = \"mysql://me:hunter2@db\"", {"URL"}},
      {"brokers = [\"one:9092\", \"${BROKER}\"]", "", {"p.toml:8: ", "`brokers` is missing"}},
      {"${BROKER}", "me:hunter2@two", {"sasl.password"}},
      {"topic = \"in\"", "", {"`topic` is missing"}},
      {"\"in\"", "\"^in.*\"", {"one topic"}},
      {"\"end\"", "\"now\"", {"Use end"}},
      {"= \"hunter2\"", "= hunter2", {"p.toml:13: ", "TOML"}},
      {"= \"hunter2\"", "= 12hunter2", {"p.toml:13: ", "TOML"}},
      {"= \"hunter2\"", "= [\"hunter2\"]", {"one value"}},
      {"redis://:hunter2", "mysql://:hunter2", {"p.toml:7: ", "starts with redis://"}},
      {"cache:6379", "cache:port", {"port"}},
      {"key = [\"k\"]\n", "key = [\"k\"]\npath = \"t.csv\"\n", {"table \"t\", lookup", "`path`"}},
      {"\"level:string\"]", "\"level:string\", \"v:timestamp\"]\ntime = \"v\"", {"present row"}},
      {"redis://${HOST}", "postgres://me:hunter2@db", {"\"postgres\"", "redis://, sqlite:, mysql:// or hbase://"}},
      {"redis://${HOST}", "hunter2:hunter2@db", {"no known scheme"}},
      {"redis://${HOST}", "sqlite:t.db", {"`table` is missing"}},
      {"url = \"redis://${HOST}\",", "", {"lookup.url", "missing"}},
      {"key = \"user:{k}\",", "", {"key = \"t:{k}\""}},
      {"user:{k}", "user:{level}", {"\"level\" is no field of the table's `key`"}},
      {"user:{k}", "user", {"lacks {k}"}},
      {"\"2s\"", "\"0s\"", {"timeout", "above zero"}},
      {"batch = 10", "batch = 0", {"1 to 10000"}},
      {"size = 500", "size = 0", {"cache.size", "out of range"}},
      {"\"5m\"", "\"11m\"", {"shorter than `expire`"}},
      {"lookup = ", "path = \"t.csv\" # ", {"only a table with `lookup`"}},
      {"topic = \"out\"", "topic = \"out\", until = \"end\"", {"kafka.until", "Remove it"}},
      {"\"one:9092\", topic = \"out\"", "\"one:9092,${BROKER}\", topic = \"in\"", {"its own rows"}},
      {"name = \"sums\"", "name = \"sums\"\npath = \"s.csv\"", {"database", "`path`"}},
      {"mysql://me", "redis://me", {"sqlite: or mysql://"}},
      {"table = \"sums\",", "", {"`table` is missing"}},
      {", key = [\"windowStart\", \"level\"]", "", {"key = [\"windowStart\", \"level\"]"}},
      {"\"windowStart\", \"level\"", "\"windowStart\", \"levl\"", {"Did you mean \"level\""}},
      {"\"windowStart\", \"level\"", "\"level\", \"level\"", {"twice"}},
      {"\"windowStart\", \"level\"", "\"windowEnd\"", {"differ in \"level\"", "[\"windowEnd\", \"level\"]"}},
      {"\"windowStart\", \"level\"", "\"level\"", {"differ in \"windowStart\""}},
      {"length = \"10s\"", "length = 10\nslide = 1", {"differ in \"windowEnd\""}},
      {"select = [\"level\"]",
       "select = [\"level\"]\ndatabase = { url = 'mysql://me:hunter2@db/shop?x=hunter2', table = 'sums', key = 'level' "
       "}",
       {"writes this table already"}},
      {"kafka = { brokers = \"one:9092\", topic = \"late\" }", "", {"late", "`path` is missing"}},
      {"kafka = { brokers = \"one:9092\", topic = \"late\" }", "path = \"late.csv\"", {"JSON Lines"}},
      {"[late]", "[rejects]", {"rejects"}},
      {"\"2m\"", "\"-1s\"", {"retry_for", "out of range"}},
      {"\"1s\"", "\"0s\"", {"checkpoint.every", "above zero"}},
  };
  const Scratch scratch;
  for (const Edit& edit : edits) {
    CAPTURE(edit.to);
    const std::string path = scratch.write("p.toml", every_key_with(edit.from, edit.to));
    CHECK(check_refusal([&] { Pipeline{load_spec(path)}; }, edit.mentions).find("hunter2") == std::string::npos);
  }
  const std::string path = scratch.write("p.toml", every_outside_key);
  for (const std::string setting :
       {"output.sums.database.url=pg://me:hunter2@db", "output.nope.database.url=mysql://me:hunter2@db",
        "mysql://me:hunter2@db", "url mysql://me:hunter2@db?a=b", "source.a.kafka.password=hunter2",
        "source.a.kafka={options={'ssl.key.pem'='hunter2'}}", "table.t.lookup=redis://:hunter2@h"}) {
    CAPTURE(setting);
    CHECK(check_refusal([&] { Pipeline{load_spec(path, {&setting, 1})}; }, {"--set "}).find("hunter2") ==
          std::string::npos);
  }
}
