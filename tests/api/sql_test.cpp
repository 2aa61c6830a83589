#include <weir/builder.hpp>

#include "api/fixtures.hpp"

namespace weir::test {

TEST_CASE("a SQL job takes pushed rows and gives typed values", "[threads]") {
  IN_BOTH_MODES();
  Results totals;
  Lines counts;
  const Pipeline pipeline = PipelineBuilder::sql(R"(
    CREATE TABLE orders (shop STRING, amount DECIMAL(10, 2), placed TIMESTAMP(3), WATERMARK FOR placed AS placed)
      WITH ('connector' = 'push');
    CREATE TABLE shops (shop STRING, city STRING, PRIMARY KEY (shop) NOT ENFORCED) WITH ('connector' = 'push');
    CREATE TABLE totals (shop STRING, ended TIMESTAMP(3), total DECIMAL(38, 2)) WITH ('connector' = 'push');
    CREATE TABLE counts (city STRING, orders BIGINT) WITH ('connector' = 'push');
    INSERT INTO totals SELECT shop, window_end, SUM(amount)
      FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(placed), INTERVAL '1' MINUTE))
      GROUP BY shop, window_start, window_end;
    INSERT INTO counts SELECT city, COUNT(*)
      FROM (SELECT *, PROCTIME() AS seen FROM orders) o
      JOIN shops FOR SYSTEM_TIME AS OF o.seen ON o.shop = shops.shop GROUP BY city;)")
                                .output("totals")
                                .on_row([&, add = totals.callback()](const RowView& row) {
                                  if (row["total"].as_decimal().scale == 2 && row["ended"].as_timestamp().ticks > 0)
                                    add(row);
                                })
                                .output("counts")
                                .on_row([&](const RowView& row) { counts.push_back(line_of(row)); })
                                .with_shards(2)
                                .with_pinning(false)
                                .build();
  Engine engine(pipeline, {.mode = mode});
  engine.table("shops").upsert({"north", "Oslo"});
  Producer orders = engine.producer("orders");
  orders.push({"north", Decimal{1050, 2}, Timestamp{1000}});
  orders.push({"north", 2, Timestamp{2000}});
  CHECK(totals.take_after_flush(engine).empty());
  REQUIRE_FALSE(counts.empty());
  CHECK(counts.back() == "+,Oslo,2");
  orders.push({"south", 1, Timestamp{61'000}});
  CHECK(totals.take_after_flush(engine) == Lines{"north,60000,12.50"});
}

TEST_CASE("a pushed table that two joins look into is refused") {
  const PipelineBuilder job = PipelineBuilder::sql(R"(
    CREATE TABLE trades (buyer INT, seller INT, seen AS PROCTIME()) WITH ('connector' = 'push');
    CREATE TABLE users (id INT, name STRING) WITH ('connector' = 'push');
    SELECT b.name, s.name FROM trades
      JOIN users FOR SYSTEM_TIME AS OF seen AS b ON b.id = buyer
      JOIN users FOR SYSTEM_TIME AS OF seen AS s ON s.id = seller;)");
  CHECK_THROWS_WITH(job.build(), Catch::Matchers::EndsWith("push the rows into both."));
}

TEST_CASE("a mistake in a SQL job names its line and column") {
  CHECK_THROWS_WITH(PipelineBuilder::sql("\nSELECT * FROM nowhere;"), Catch::Matchers::StartsWith("sql:2:15"));
}

}  // namespace weir::test
