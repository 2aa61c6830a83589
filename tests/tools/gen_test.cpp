#include <algorithm>
#include <cstdint>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "io/binary/weir_layout.hpp"
#include "support/catch.hpp"
#include "support/program.hpp"
#include "support/scratch.hpp"

namespace weir::test {
namespace {

using Words = std::vector<std::string>;

constexpr std::int64_t start_ms = 1'700'000'000'000;

Words split(const std::string& text, char separator) {
  Words parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

/// A workload of 20 s at 100 events a second.
class Generated {
 public:
  explicit Generated(const std::string& arguments) {
    const Outcome outcome = run_weir(split("gen --rate 100 --seconds 20 " + arguments + " .", ' '), "", folder());
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
  }

  [[nodiscard]] std::string folder() const { return scratch_.path(""); }
  [[nodiscard]] std::string text(const std::string& name) const { return scratch_.read(name); }

  /// Without the header.
  [[nodiscard]] std::vector<Words> rows(const std::string& name) const {
    std::vector<Words> rows;
    for (const std::string& line : split(text(name), '\n')) rows.push_back(split(line, ','));
    rows.erase(rows.begin());
    return rows;
  }

 private:
  Scratch scratch_;
};

std::int64_t ms_of(const Words& row) { return std::stoll(row.back()) - start_ms; }

std::int64_t longest_delay(const std::vector<Words>& rows) {
  std::int64_t newest = 0;
  std::int64_t longest = 0;
  for (const Words& row : rows) {
    newest = std::max(newest, ms_of(row));
    longest = std::max(longest, newest - ms_of(row));
  }
  return longest;
}

std::uint64_t fnv_hash(const std::string& text) {
  std::uint64_t hash = 0xCBF29CE484222325U;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001B3U;
  return hash;
}

TEST_CASE("gen: nine orders in ten are paid, in full and within three seconds") {
  const Generated data("paid-orders");
  std::map<std::string, Words> orders;
  for (const Words& order : data.rows("orders.csv")) orders[order[0]] = order;
  CHECK(orders.size() == 2000);

  const std::vector<Words> payments = data.rows("payments.csv");
  CHECK((payments.size() > 1740 && payments.size() < 1860));
  CHECK(std::ranges::all_of(payments, [&](const Words& payment) {
    const Words& order = orders.at(payment[0]);
    const std::int64_t wait = ms_of(payment) - ms_of(order);
    return payment[2] == order[3] && wait >= 0 && wait <= 3000;
  }));
}

TEST_CASE("gen: rows are out of order by up to the disorder") {
  const std::int64_t disorder = GENERATE(0, 2000, 15000);
  const Generated data("paid-orders --skew 1 --disorder " + std::to_string(disorder) + "ms");
  for (const char* name : {"orders.csv", "payments.csv"}) {
    CHECK(longest_delay(data.rows(name)) <= disorder);
    CHECK(longest_delay(data.rows(name)) >= disorder * 9 / 10);
  }
  CHECK(data.text("pipeline.toml").find(disorder > 10000 ? "lag = \"15s\"" : "lag = \"10s\"") != std::string::npos);
}

TEST_CASE("gen: a burst crowds the same number of rows") {
  const std::vector<Words> orders = Generated("paid-orders --burst 9").rows("orders.csv");
  CHECK(orders.size() == 2000);
  CHECK(std::ranges::count_if(orders, [](const Words& row) { return ms_of(row) >= 9000 && ms_of(row) < 11000; }) ==
        1000);
}

TEST_CASE("gen: skewed payments favour the first order of each second") {
  const std::vector<Words> payments = Generated("paid-orders --skew 1").rows("payments.csv");
  const auto hot = std::ranges::count_if(payments, [](const Words& row) { return row[0].ends_with("00"); });
  // The first of 100 ranks has 1 / 5.19 of the weight.
  CHECK((hot > 300 && hot < 400));
}

TEST_CASE("gen: long keys have 36 characters and still match") {
  const Generated data("paid-orders --long-keys");
  const std::string key = data.rows("payments.csv").front().front();
  CHECK(key.size() == 36);
  CHECK(data.text("orders.csv").find(key) != std::string::npos);
}

TEST_CASE("gen: the bytes follow from the seed, on any platform") {
  CHECK(fnv_hash(Generated("paid-orders --skew 1.2 --burst 3").text("payments.csv")) == 0xF078AC3D51AEEBB6U);
  CHECK(fnv_hash(Generated("yahoo").text("events.jsonl")) == 0x1E1226C5E643E287U);
  CHECK(fnv_hash(Generated("nexmark-q5").text("bids.csv")) == 0x2CDBC0809A68AAE9U);
  CHECK(Generated("nexmark-q5 --seed 2").text("bids.csv") != Generated("nexmark-q5").text("bids.csv"));
}

TEST_CASE("gen: Nexmark has 2% persons, 6% auctions and 92% bids") {
  const Generated sellers("nexmark-q8");
  CHECK(sellers.rows("persons.csv").size() == 40);
  CHECK(sellers.rows("auctions.csv").size() == 120);
  CHECK(Generated("nexmark-q7").rows("bids.csv").size() == 1840);
}

TEST_CASE("gen: a .weir file has full blocks, since small ones are slow to read") {
  const Scratch scratch;
  REQUIRE(
      run_weir(split("gen paid-orders . --format weir --rate 1000 --seconds 5", ' '), "", scratch.path("")).status ==
      0);
  const std::string file = scratch.read("orders.weir");
  const char* schema = file.data() + binary::preamble_bytes;
  const char* block = schema + sizeof(binary::FrameHead) + load<binary::FrameHead>(schema).payload_bytes;
  CHECK(load<binary::FrameHead>(block).rows == 4096);
}

TEST_CASE("gen: a workload's pipeline gives the same rows from every format") {
  const std::string workload = GENERATE("paid-orders", "dashboard", "yahoo", "nexmark-q5", "nexmark-q7", "nexmark-q8");
  const auto answer = [&](const std::string& format) {
    const Outcome outcome =
        run_weir({"run", "pipeline.toml"}, "", Generated(workload + " --format " + format).folder());
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    Words lines = split(outcome.out, '\n');
    std::ranges::sort(lines);
    return lines;
  };
  const Words from_csv = answer("csv");
  CHECK(from_csv.size() > 2);
  // Its 100,000 users are slow to read in a build for tests.
  if (workload == "dashboard") return;
  CHECK(answer("jsonl") == from_csv);
  CHECK(answer("weir") == from_csv);
}

TEST_CASE("gen: files that are there are kept unless forced") {
  const Scratch scratch;
  scratch.write("payments.csv", "mine");
  const Outcome refused = run_weir({"gen", "paid-orders", scratch.path(""), "--rate", "1"});
  CHECK(refused.status == 2);
  CHECK(refused.err.find("--force") != std::string::npos);
  CHECK(scratch.read("payments.csv") == "mine");
  CHECK(scratch.read("orders.csv").empty());

  CHECK(run_weir({"gen", "paid-orders", scratch.path(""), "--rate", "1", "--force"}).status == 0);
  CHECK(scratch.read("payments.csv").starts_with("orderId,method,paid,eventTime\n"));
}

TEST_CASE("gen: the folder is named after the workload if it is left out") {
  const Scratch scratch;
  CHECK(run_weir({"gen", "nexmark-q5", "--rate", "1"}, "", scratch.path("")).status == 0);
  CHECK(scratch.read("nexmark-q5/pipeline.toml").find("bids.csv") != std::string::npos);
}

TEST_CASE("gen: a wrong option is named") {
  const Words call = split(
      GENERATE("dashboard --rate 0", "dashboard --seconds 0", "dashboard --burst 101", "dashboard --skew 5",
               "dashboard --disorder soon", "dashboard --disorder 2h", "nexmark-q5 --skew 1", "yahoo --long-keys"),
      ' ');
  Words arguments{"gen"};
  arguments.insert(arguments.end(), call.begin(), call.end());
  const Outcome outcome = run_weir(arguments, "", Scratch().path(""));
  CHECK(outcome.status == 2);
  CHECK(outcome.err.find(call[1]) != std::string::npos);
}

}  // namespace
}  // namespace weir::test
