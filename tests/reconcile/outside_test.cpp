#include <fmt/core.h>

#include <filesystem>
#include <string>

#include "kafka/cluster.hpp"
#include "reconcile/shop.hpp"
#include "support/catch.hpp"
#include "support/servers.hpp"

using namespace weir::test;

namespace {

constexpr std::string_view live_pipeline = R"toml(
[[source]]
name = "orders"
kafka = {{ brokers = "{0}", topic = "orders", group = "shop" }}
format = "csv"
fields = ["id:int", "user:string", "item:string", "at:timestamp"]
time = "at"
dedup = {{ key = ["id"], ttl = "1h", url = "{1}" }}

[[table]]
name = "users"
lookup = {{ url = "{1}", key = "user:{{user}}" }}
fields = ["user:string", "level:string"]
key = ["user"]

[[table]]
name = "items"
kafka = {{ brokers = "{0}", topic = "items" }}
fields = ["item:string", "price:int"]
key = ["item"]

[[join]]
with = "users"
on = "orders.user = users.user"

[[join]]
with = "items"
on = "orders.item = items.item"

[window]
length = "10s"

[[output]]
name = "totals"
group_by = ["level"]
aggregate = ["count(*) as n", "sum(price) as total"]
database = {{ url = "sqlite:out.db", table = "totals", key = ["windowStart", "level"] }}

[[output]]
name = "firsts"
aggregate = ["min(id) as id"]
dedup = ["level"]
kafka = {{ brokers = "{0}", topic = "firsts" }}

[late]
kafka = {{ brokers = "{0}", topic = "late" }}
)toml";

}  // namespace

TEST_CASE("the commands that only read leave outside systems as they are") {
  Cluster cluster;
  const RedisServer redis("hunter2");
  redis.run("HSET user:u level gold");
  for (const char* topic : {"orders", "items", "firsts", "late"}) cluster.create(topic, 2);
  cluster.send("items", 0, R"({"item":"i","price":5})", "i");
  cluster.send("items", 0, R"({"item":"gone","price":1})", "gone");
  cluster.send("items", 0, std::nullopt, "gone");
  // The partitions are a minute apart. One row is 2 s late, one is a repeat, and the earliest two have equal times.
  cluster.send_all("orders", 1, {"1,u,i,1000", "2,u,i,3000", "3,u,gone,4000"});
  cluster.send_all("orders", 0, {"7,u,i,1000", "4,u,i,61000", "5,u,i,59000", "4,u,i,61000"});
  const Folder folder;
  folder.write("p.toml", fmt::format(live_pipeline, cluster.brokers(), redis.url()));
  folder.write("none.jsonl", "");

  const Outcome checked = folder.expect(0, "check");
  CHECK_FALSE(says(checked.out + checked.err, "hunter2"));
  CHECK(says(folder.expect(0, "advise").out, "max 2s"));
  CHECK(says(folder.expect(0, "profile", {"--lag", "0s", "--csv", "-"}).out, ",7,1,0.142857,4,"));
  CHECK(
      folder.expect(3, "reconcile", {"--output", "totals", "--against", "none.jsonl"}).out ==
      "op,windowStart,windowEnd,level,n,total\n+,0,10000,gold,3,15\n+,50000,60000,gold,1,5\n+,60000,70000,gold,1,5\n");
  CHECK(says(folder.expect(3, "reconcile", {"--output", "firsts", "--against", "none.jsonl"}).out, "+,0,10000,7\n"));
  folder.expect(1, "reconcile", {"--output", "totals"});

  CHECK_FALSE(std::filesystem::exists(folder.path("out.db")));
  CHECK(redis.run("DBSIZE") == "1\n");
  for (const char* topic : {"firsts", "late"}) CHECK(cluster.messages(topic).empty());
  for (const int partition : {0, 1}) CHECK(cluster.committed("shop", "orders", partition).offset < 0);
}
