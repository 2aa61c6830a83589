#include <string>

#include "support/catch.hpp"
#include "support/program.hpp"
#include "support/says.hpp"

namespace weir::test {
namespace {

struct WideJob : Scratch {
  static constexpr std::string_view rows =
      "k,cents,fine\n"
      "1,999999999999999999999999999999999999.99,0.00000000000000000000000000000000000001\n"
      "2,,-0.99999999999999999999999999999999999999\n"
      "3,-92233720368547758.09,\n"
      "4,0.05,0.00000000000000000000000000000000000000\n";

  /// Standard output, or else the message.
  [[nodiscard]] std::string shell(const std::string& line) const {
    const Outcome outcome = run_shell(line, path(""));
    return outcome.status == 0 ? outcome.out : outcome.err;
  }
};

TEST_CASE("Wide decimals pass through every file format") {
  const WideJob job;
  job.write("in.csv", WideJob::rows);
  const std::string fields = " --fields 'k:int,cents:decimal(2),fine:decimal(38)'";
  CHECK(job.shell("weir convert in.csv a.jsonl" + fields + " && weir convert a.jsonl a.weir" + fields +
                  " && weir convert a.weir - --to csv") == WideJob::rows);
  CHECK_SAYS(job.read("a.jsonl"), R"("cents":-92233720368547758.09,)");
  CHECK(job.shell("weir convert in.csv texts.weir && weir convert texts.weir - --to csv" + fields) == WideJob::rows);
  CHECK_SAYS(job.shell("weir convert a.weir - --to csv --fields 'cents:decimal(3)'"), "holds 38 digits");

  job.write("ids.jsonl", "{\"id\":123456789012345678901234567890}\n{\"id\":7}\n");
  CHECK(job.shell("weir convert ids.jsonl - --to jsonl") == job.read("ids.jsonl"));
}

TEST_CASE("A .weir file of version 2 opens whole, and one that needs none of it is of version 1") {
  CHECK(run_weir({"convert", "tests/formats/fixtures/version-2.weir", "-", "--to", "csv"}).out == WideJob::rows);
  const WideJob job;
  job.write("in.csv", "d\n1.5\n");
  CHECK(job.shell("weir convert in.csv - --to weir --fields 'd:decimal(18)'").at(8) == 1);
  CHECK(job.shell("weir convert in.csv - --to weir --fields 'd:decimal(19)'").at(8) == 2);
}

TEST_CASE("Wide decimals are keys of tables and of dedup, come from change events, and are kept in late rows") {
  const WideJob job;
  job.write("p.toml", R"toml(late = { path = "late.jsonl" }
rejects = { path = "rejects.jsonl" }
window = { length = "1s" }
join = [{ with = "rates", on = "k = id", kind = "left" }]
output = [{ name = "out", select = ["k", "rate"] }]
[[source]]
name = "rows"
path = "rows.csv"
fields = ["k:decimal(0)", "unused:decimal(20)", "t:timestamp"]
time = "t"
dedup = { key = ["k"], ttl = "1h" }
[[table]]
name = "rates"
path = "rates.jsonl"
format = "debezium-json"
fields = ["id:decimal(2)", "rate:decimal(20)"]
key = ["id"]
default = { rate = "12.5" })toml");
  job.write("rows.csv",
            "k,unused,t\n18446744073709551617,,5000\n18446744073709551617,,5001\n1e30,,never\n1,,5002\n"
            "36893488147419103233,,5003\n2e30,7,1\n");
  // The update moves a row to another key. Its rate is 2^64 units, in base64.
  job.write("rates.jsonl", R"({"op":"c","after":{"id":36893488147419103233,"rate":"3"}})"
                           "\n"
                           R"({"op":"u","before":{"id":36893488147419103233,"rate":"3"},)"
                           R"("after":{"id":"18446744073709551617.00","rate":{"scale":10,"value":"AQAAAAAAAAAA"}}})"
                           "\n");
  CHECK(job.shell("weir run p.toml | tail -n +2 | LC_ALL=C sort") ==
        "1,12.50000000000000000000\n18446744073709551617,1844674407.37095516160000000000\n"
        "36893488147419103233,12.50000000000000000000\n");
  CHECK_SAYS(job.read("late.jsonl"), R"("k":2000000000000000000000000000000,"unused":7.00000000000000000000,)");
}

TEST_CASE("reconcile finds a wide sum that is off in its last place, or by 2^64 units") {
  const WideJob job;
  job.write("p.toml", R"toml(window = { length = "1s" }
source = [{ name = "in", path = "in.csv", time = "t", fields = ["g:decimal(20)", "v:decimal(20)", "t:timestamp"] }]
output = [{ name = "out", path = "out.csv", group_by = ["g"], aggregate = ["sum(v) as s"] }])toml");
  job.write("in.csv", "g,v,t\n-1,1000,1\n2,-5,2\n-1,0.5,3\n");
  CHECK(job.shell("weir run p.toml && weir reconcile p.toml") == "op,windowStart,windowEnd,g,s\n");
  job.write("out.csv",
            "windowStart,windowEnd,g,s\n0,1000,-1,1000.50000000000000000001\n0,1000,2,-5.18446744073709551616\n");
  const Outcome outcome = run_shell("weir reconcile p.toml", job.path(""));
  CHECK(outcome.status == 3);
  CHECK(outcome.out ==
        "op,windowStart,windowEnd,g,s\n"
        "-,0,1000,-1.00000000000000000000,1000.50000000000000000001\n"
        "+,0,1000,-1.00000000000000000000,1000.50000000000000000000\n"
        "-,0,1000,2.00000000000000000000,-5.18446744073709551616\n"
        "+,0,1000,2.00000000000000000000,-5.00000000000000000000\n");
}

}  // namespace
}  // namespace weir::test
