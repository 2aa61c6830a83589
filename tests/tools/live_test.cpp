#include <string>

#include "support/catch.hpp"
#include "support/program.hpp"
#include "support/scratch.hpp"

namespace weir::test {

namespace {

/// Joins a file of one order to the users that `writer` prints, and returns the output.
std::string join_to_piped_users(const std::string& writer, const std::string& join_keys) {
  const Scratch scratch;
  scratch.write("orders.csv", "id,user\nO1,U1\n");
  scratch.write("pipeline.toml", R"(
    source = [{ name = "orders", path = "orders.csv", fields = ["id:string", "user:string"] }]
    table = [{ name = "users", path = "-", fields = ["user:string", "name:string"], key = ["user"] }]
    output = [{ name = "named", select = ["id", "name"] }]
    join = [{ with = "users", on = "orders.user = users.user", )" +
                                     join_keys + " }]");
  return run_shell("(" + writer + ") | weir run pipeline.toml", scratch.path("")).out;
}

}  // namespace

TEST_CASE("a job over files waits for a table whose pipe is slow to start") {
  CHECK(join_to_piped_users("sleep 1; echo user,name; echo U1,Alice", "kind = 'left'") == "id,name\nO1,Alice\n");
}

TEST_CASE("a live table that never falls silent does not keep the streams from starting") {
  CHECK(join_to_piped_users("echo user,name; while echo U1,Alice; do sleep 0.05; done", "wait = '1m'") ==
        "id,name\nO1,Alice\n");
}

TEST_CASE("a window that has closed is written while its pipe stays open") {
  const Scratch scratch;
  const std::string pipeline = scratch.write("pipeline.toml", R"(
    source = [{ name = "events", path = "-", fields = ["t:timestamp"], time = "t" }]
    window = { length = "10ms" }
    output = [{ name = "counts", aggregate = ["count(*) as n"] }])");
  Process process({weir_path(), "run", pipeline, "--shards", GENERATE("1", "3")});
  process.send("t\n1\n2\n15\n");
  REQUIRE(process.wait_for_output("0,10,2\n"));
  process.close_input();
  CHECK(process.wait().out == "windowStart,windowEnd,n\n0,10,2\n10,20,1\n");
}

}  // namespace weir::test
