#include <cstddef>
#include <string>

#include "support/catch.hpp"
#include "support/program.hpp"
#include "support/scratch.hpp"

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define WEIR_SANITIZED
#endif
#endif

// A sanitizer's own memory would be counted too.
#if !defined(WEIR_SANITIZED) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

namespace weir::test {
namespace {

struct PeakMebibytes {
  double resident;
  double state;
};

/// Runs a pipeline whose source "a", and "b" if it `joins_streams`, has so many rows.
PeakMebibytes peak_of(std::size_t rows, bool joins_streams, const std::string& rest, int shards) {
  const Scratch scratch;
  std::string text = "id,k,t\n";
  for (std::size_t row = 0; row < rows; ++row) text += std::to_string(row) + ",1," + std::to_string(row) + "\n";
  scratch.write("rows.csv", text);
  scratch.write("notes.csv", "k,note\n1," + std::string(20'000, 'x') + "\n");
  const std::string source = "path = 'rows.csv'\nfields = ['id:int', 'k:int', 't:timestamp']\ntime = 't'\n";
  const std::string second = "[[source]]\nname = 'b'\n" + source + "[[join]]\nwith = 'b'\non = 'a.id = b.id'\n";
  scratch.write("p.toml", "[[source]]\nname = 'a'\n" + source + (joins_streams ? second : "") + rest);
  // A child's peak includes that of the process which started it, so a small one does that.
  scratch.write("peak.py", R"(
import json, resource, subprocess, sys
subprocess.run(["weir", "run", "p.toml", "--report", "r.json", "--shards", sys.argv[1]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**10, json.load(open("r.json"))["state"]["peak_bytes"] / 2**20)
)");
  const Outcome run = run_shell("python3 peak.py " + std::to_string(shards), scratch.path(""));
  INFO(run.err);
  REQUIRE(run.status == 0);
  return {std::stod(run.out), std::stod(run.out.substr(run.out.find(' ')))};
}

}  // namespace

TEST_CASE("a wide table cell in every row takes little memory beside the state") {
  const auto [window, joins_streams] = GENERATE(table<std::string, bool>(
      {{"", false}, {"[window]\nlength = '10s'\n", false}, {"[window]\nlength = '10s'\n", true}}));
  INFO(window << joins_streams);
  const PeakMebibytes peak = peak_of(20'000, joins_streams, window + R"(
    [[table]]
    name = 'notes'
    path = 'notes.csv'
    fields = ['k:int', 'note:string']
    key = ['k']
    [[join]]
    with = 'notes'
    on = 'a.k = notes.k'
    [[output]]
    name = 'out'
    path = '/dev/null'
    select = ['a.id', 'note'])",
                                     2);
  CHECK(peak.resident <= (1.25 * peak.state) + 32);
}

TEST_CASE("a shard with nothing to do takes little memory") {
  const std::string columns = GENERATE("select = ['a.id']", "group_by = ['a.k']\naggregate = ['count(*) as n']");
  const bool joins_streams = GENERATE(false, true);
  const std::string rest = "[window]\nlength = '10s'\n[[output]]\nname = 'out'\npath = '/dev/null'\n" + columns;
  CHECK(peak_of(2, joins_streams, rest, 256).resident <= 256 * 1.5);
}

}  // namespace weir::test

#endif
