#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <limits>

#include "database/output.hpp"
#include "support/catch.hpp"

namespace weir::test {
namespace {

using Catch::Matchers::Predicate;

auto has(const std::string& part) {
  return Predicate<std::string>([=](const std::string& text) { return text.find(part) != std::string::npos; }, part);
}

std::string line_of(std::span<const Value> row) {
  std::string line;
  for (const Value& value : row) line += (value.is_null() ? "NULL" : value.to_string()) + "|";
  return line;
}

Lines read_all(DatabaseTable& table) {
  Lines lines;
  table.read([&](const RowView& row) { lines.push_back(line_of(row.values())); });
  std::sort(lines.begin(), lines.end());
  return lines;
}

void correct(DatabaseTable& table, const std::vector<Row>& rows) {
  for (const Row& row : rows) table.apply(row);
  table.commit();
}

TEST_CASE("every value comes back as it was written, and can be taken back") {
  const Database database(GENERATE(from_range(all_kinds())));
  DatabaseTable table = table_of(selecting(
      database.url(),
      {"k:string", "s:string", "i:int", "f:float", "d:decimal(2)", "e:decimal(18)", "b:bool", "t:timestamp"}, {"k"}));
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  const std::string long_text(3'000'000, 'x');
  std::string long_key;
  for (int letter = 0; letter < 768; ++letter) long_key += "\U0001F600";
  std::vector<Row> rows = {
      {"+", "a", "", most, 0.1 + 0.2, Decimal{most, 2}, Decimal{most, 18}, true, Timestamp{1'700'000'000'001}},
      {"+", "A", "'); DROP TABLE t; --\\", -most - 1, 5e-324, Decimal{-most, 2}, Decimal{-1, 18}, false, Timestamp{-1}},
      {"+", "a ", long_text, 0, 1.7976931348623157e308, Decimal{29900, 2}, Decimal{0, 18}, {}, Timestamp{0}},
      {"+", "\u00E4", std::string_view("a\0b", 3), 1, 2.0, Decimal{-5, 2}, {}, {}, {}},
      {"+", long_key, "\U0001F4A9", {}, -1.2345678901234567e-300, {}, {}, {}, {}},
      {"+", "", "007", {}, {}, {}, {}, {}, {}},
      {"+", {}, {}, {}, {}, {}, {}, {}, {}}};
  Lines expected;
  for (const Row& row : rows) expected.push_back(line_of(std::span(row).subspan(1)));
  std::sort(expected.begin(), expected.end());

  for (int time = 0; time < 2; ++time) {
    correct(table, rows);
    CHECK((read_all(table) == expected));
  }
  CHECK(database.run("SELECT d, e, b, t FROM t WHERE k = 'a'") ==
        Lines{"92233720368547758.07|9.223372036854775807|1|1700000000001"});
  CHECK(database.run("SELECT d FROM t WHERE d + 0 > 1000") == Lines{"92233720368547758.07"});
  for (Row& row : rows) row[0] = "-";
  correct(table, rows);
  CHECK(read_all(table).empty());
}

TEST_CASE("a null in a key is a value like any other") {
  const Database database(GENERATE(from_range(all_kinds())));
  DatabaseTable table = table_of(selecting(database.url(), {"w:int", "k:string", "n:int"}, {"w", "k"}));
  correct(table, {{"+", 1, {}, 1}, {"+", 2, {}, 2}, {"+", {}, {}, 3}, {"+", 1, "", 4}});
  correct(table, {{"+", 1, {}, 5}, {"+", {}, {}, 3}, {"-", 2, {}, 2}, {"+", {}, "a", 6}});
  CHECK(database.run("SELECT * FROM t") == Lines{"1|NULL|5", "1||4", "NULL|NULL|3", "NULL|a|6"});
}

TEST_CASE("a table may be all key") {
  const Database database(GENERATE(from_range(all_kinds())));
  DatabaseTable table = table_of(selecting(database.url(), {"f:float", "d:decimal(1)"}, {"d", "f"}));
  correct(table, {{"+", 0.0, Decimal{15, 1}}, {"+", -0.0, Decimal{15, 1}}, {"+", 0.5, {}}, {"+", 1.5, Decimal{10, 1}}});
  correct(table, {{"+", 0.0, Decimal{15, 1}}, {"+", 0.5, {}}, {"-", 1.5, Decimal{10, 1}}});
  CHECK(read_all(table) == Lines{"0.5|NULL|", "0|1.5|"});
}

TEST_CASE("a correction's two rows may come in any order, together or apart, and again") {
  const Database database(GENERATE(from_range(all_kinds())));
  DatabaseTable table = table_of(counts(database.url()));
  const Row before = {"-", "a", 1};
  const Row after = {"+", "a", 2};
  for (const std::vector<std::vector<Row>>& commits :
       {std::vector<std::vector<Row>>{{before, after}}, {{after, before}}, {{before}, {after}}, {{after}, {before}}}) {
    correct(table, {{"+", "a", 1}});
    for (int time = 0; time < 2; ++time) {
      for (const std::vector<Row>& rows : commits) correct(table, rows);
      CHECK(database.run("SELECT * FROM t") == Lines{"a|2"});
    }
  }
}

TEST_CASE("names stay names") {
  const Database database(GENERATE(from_range(all_kinds())));
  PipelineSpec spec = selecting(database.url(), {"order:string", "buyer.id:int"}, {"order"}).spec();
  spec.outputs[0].database->table = "a`b\"; {} ? --'";
  DatabaseTable table = table_of(PipelineBuilder(spec));
  correct(table, {{"+", "a", 1}, {"+", {}, 2}});
  CHECK(database.run("SELECT * FROM `a``b\"; {} ? --'`") == Lines{"NULL|2", "a|1"});
}

TEST_CASE("a table that exists is used, with its other columns left alone") {
  const Database database(GENERATE(from_range(all_kinds())));
  database.run(
      "CREATE TABLE t (note VARCHAR(9) DEFAULT 'new', D DECIMAL(9,3), K VARCHAR(9), w INT, PRIMARY KEY (k, w));"
      "INSERT INTO t VALUES ('mine', 1, 'a', 1), ('stale', 5.5, 'z', 1);");
  DatabaseTable table = table_of(selecting(database.url(), {"w:int", "k:string", "d:decimal(2)"}, {"w", "k"}));
  correct(table, {{"+", 1, "a", Decimal{1010, 2}}, {"+", 1, "b", Decimal{900, 2}}, {"-", 1, "z", Decimal{550, 2}}});
  CHECK(read_all(table) == Lines{"1|a|10.10|", "1|b|9.00|"});
  CHECK(database.run("SELECT k, note FROM t WHERE d > 9.5") == Lines{"a|mine"});
}

TEST_CASE("a table that cannot hold the rows is refused, and keeps those it has") {
  struct Case {
    const char* scheme;
    const char* definition;
    std::vector<Row> rows;
    const char* message;
  };
  const Decimal one{100, 2};
  const std::string long_key(769, 'k');
  const Case cases[] = {
      {"sqlite", "(k TEXT PRIMARY KEY)", {}, R"(has no column "d". It has k.)"},
      {"mariadb", "(x INT)", {}, R"(has no column "k" or "d")"},
      {"sqlite", "(k TEXT, d TEXT, UNIQUE (k, d))", {}, "run: CREATE UNIQUE INDEX `t_key` ON `t` (`k`)"},
      {"sqlite", "(k TEXT, d TEXT); CREATE UNIQUE INDEX i ON t (k) WHERE d > 0", {}, "has no unique key"},
      {"mariadb", "(k CHAR(9), d DECIMAL(9,2), INDEX (k))", {}, "has no unique key"},
      {"sqlite", "(/* weir format 2 */ k TEXT UNIQUE, d TEXT)", {}, "is in format 2"},
      {"mariadb", "(k CHAR(9) UNIQUE, d INT) COMMENT 'weir format 10'", {}, "is in format 10"},
      {"sqlite", "(k TEXT UNIQUE, d NUMERIC)", {{"+", "a", Decimal{123456789012345678, 2}}}, "the type TEXT"},
      {"sqlite", "(k INTEGER UNIQUE, d TEXT)", {{"+", "007", one}}, R"(takes "007" in column "k" for "7")"},
      {"sqlite", "(k INTEGER PRIMARY KEY, d TEXT)", {{"+", {}, one}}, "does not keep the row with the key null"},
      {"sqlite", "(k TEXT COLLATE NOCASE UNIQUE, d TEXT)", {{"+", "a", one}, {"+", "A", one}}, R"(takes "A")"},
      {"mariadb", "(k VARCHAR(9) UNIQUE, d DECIMAL(9,1))", {{"+", "a", Decimal{105, 2}}}, "the type DECIMAL(38,2)"},
      {"mariadb", "(k VARCHAR(9) UNIQUE, d DECIMAL(9,2))", {{"+", "a", one}, {"+", "A", one}}, "utf8mb4_nopad_bin"},
      {"mariadb", "(k VARCHAR(9) COLLATE utf8mb4_bin UNIQUE, d DOUBLE)", {{"+", "a", one}, {"+", "a ", one}}, "\"a \""},
      {"mariadb", "(k VARCHAR(9) PRIMARY KEY, d DOUBLE)", {{"+", {}, one}}, "Let the column hold null"},
      {"mariadb", nullptr, {{"+", "a", one}, {"+", long_key, one}}, "Widen that column"}};
  for (const Case& each : cases) {
    const Database database(each.scheme);
    if (each.definition != nullptr) database.run(fmt::format("CREATE TABLE t {};", each.definition));
    DatabaseTable table = table_of(selecting(database.url(), {"k:string", "d:decimal(2)"}, {"k"}));
    const std::vector<Row> rows = each.rows.empty() ? std::vector<Row>{{"+", "a", one}} : each.rows;
    CHECK_THAT(error_of([&] { correct(table, rows); }), has("output \"result\" (") && has(each.message));
    CHECK(database.run("SELECT count(*) FROM t") == Lines{"0"});
  }
}

TEST_CASE("reading creates nothing, and names a value that does not fit") {
  const Database database(GENERATE(from_range(all_kinds())));
  DatabaseTable table = table_of(counts(database.url()));
  CHECK_THAT(error_of([&] { read_all(table); }), has(database.is_sqlite() ? "No such file" : "has no table \"t\""));
  table.commit();
  CHECK(std::filesystem::is_empty(database.scratch().path("")));
  database.run("CREATE TABLE t (k TEXT, n TEXT); INSERT INTO t VALUES ('a', 'twelve');");
  CHECK_THAT(error_of([&] { read_all(table); }), has(R"(holds "twelve", which is no int)"));
  for (const Row& wrong : {Row{}, Row{"*", "a", 1}, Row{1, "a", 1}, Row{"+", "a"}, Row{"+", "a", 1.5}}) {
    CHECK_THAT(error_of([&] { table.apply(wrong); }), has("a correction is"));
  }
}

TEST_CASE("a mistake in the URL fails at once, and shows no secret") {
  const Database database("mariadb");
  const std::string address = fmt::format("127.0.0.1:{}", shared_server().port());
  const std::string text = database.scratch().write("text.db", std::string(200, 'x'));
  const std::pair<std::string, const char*> cases[] = {
      {"mysql://weir:s3cr@" + address + "/weir", "Check the user and the password"},
      {database.url() + "_other", "Create the database"},
      {"mysql://weir:s3cr@" + address, "names no database"},
      {database.url() + "?password=s3cr", "unknown parameter"},
      {database.url() + "?ssl=true", "Check `ssl`"},
      {"sqlite:" + database.scratch().path("no/out.db"), "Check that its folder exists"},
      {"sqlite:" + text, "not a database"}};
  for (const auto& [url, message] : cases) {
    DatabaseTable table = table_of(counts(url).with_retry_for(std::chrono::hours(1)));
    CHECK_THAT(error_of([&] { correct(table, {{"+", "a", 1}}); }), has(message) && !has("s3cr"));
  }
}

}  // namespace
}  // namespace weir::test
