#include <string>

#include "kafka/cluster.hpp"
#include "kafka/pipelines.hpp"
#include "support/catch.hpp"

namespace weir::test {
namespace {

TEST_CASE("Wide decimals are read from a message's key and payload, and written to a topic") {
  Cluster cluster;
  cluster.create("in", 1);
  cluster.create("out", 1);
  cluster.send("in", 0, R"({"price":12345678901.5})", R"({"id":123456789012345678901234567890})");
  cluster.flush();
  const Outcome outcome =
      cluster.run("[[source]]\nname = 's'\nfields = ['id:decimal(0)', 'price:decimal(10)']\n" +
                  topic("in", "until = 'end', key_fields = ['id']") +
                  "[[output]]\nname = 'o'\nselect = ['id', 'price * 2.0 as twice']\n" + topic("out"));
  INFO(outcome.err);
  CHECK(cluster.payloads("out") == Rows{R"({"id":123456789012345678901234567890,"twice":24691357803.00000000000})"});
}

}  // namespace
}  // namespace weir::test
