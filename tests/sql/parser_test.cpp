#include <fmt/core.h>

#include <string>
#include <utility>
#include <vector>
#include <weir/error.hpp>

#include "frontend/sql/statements.hpp"
#include "support/catch.hpp"
#include "support/says.hpp"

namespace weir::test {
namespace {

using TextPairs = std::vector<std::pair<std::string, std::string>>;

std::string outline(const QuerySyntax& query);

/// As a list in brackets, with the operator first.
std::string outline(const Syntax& syntax) {
  using Kind = Syntax::Kind;
  if (syntax.kind == Kind::text) return "'" + syntax.value + "'";
  if (syntax.kind == Kind::star) return syntax.value + "*";
  if (syntax.kind == Kind::number || syntax.kind == Kind::keyword) return syntax.value;
  if (syntax.kind == Kind::name)
    return syntax.parts.size() == 1 ? syntax.value : fmt::format("{}/{}", syntax.value, syntax.parts.size());
  std::string text = syntax.kind == Kind::filtered ? "(filter" : syntax.over ? "(over" : "(" + syntax.value;
  if (syntax.is_distinct) text += " distinct";
  for (const Syntax& argument : syntax.arguments) text += " " + outline(argument);
  for (const std::string& part : syntax.parts) text += " " + part;
  if (syntax.type.kind != SqlType::Kind::null) text += " " + to_string(syntax.type);
  if (syntax.query) text += " " + outline(*syntax.query);
  if (const auto& over = syntax.over) {
    if (!over->name.text.empty()) text += " " + over->name.text;
    for (const Syntax& key : over->partition_by) text += " by " + outline(key);
    for (const OrderSyntax& key : over->order_by) text += " order " + outline(key.expression);
    if (over->counts_rows) text += " rows";
    if (over->preceding) text += " " + outline(*over->preceding);
  }
  return text + ")";
}

std::string outline(const FromSyntax& from) {
  std::string text = from.query ? outline(*from.query) : from.name.text;
  if (from.kind == FromSyntax::Kind::join) text = std::string(1, "ILRF"[static_cast<int>(from.join)]);
  for (const FromSyntax& input : from.inputs) text += " " + outline(input);
  for (const Syntax& key : from.partition_by) text += " by " + outline(key);
  if (!from.time_column.text.empty()) text += " " + from.time_column.text;
  for (const Syntax& argument : from.arguments) text += " " + argument.value;
  if (from.on) text += " on " + outline(*from.on);
  for (const Name& column : from.using_columns) text += " using " + column.text;
  if (from.is_natural) text += " natural";
  if (!from.inputs.empty()) text = "<" + text + ">";
  for (const Option& option : from.options) text += " " + option.key.text + "=" + option.value.text;
  if (from.as_of) text += "@" + outline(*from.as_of);
  if (!from.alias.text.empty()) text += ":" + from.alias.text;
  for (const Name& column : from.column_aliases) text += ":" + column.text;
  return text;
}

std::string outline(const QuerySyntax& query) {
  std::string text = std::string("[") + "SAUIE"[static_cast<int>(query.kind)];
  for (const ViewSyntax& view : query.with) text += " " + view.name.text + "=" + outline(*view.query);
  for (const QuerySyntax& operand : query.operands) text += " " + outline(operand);
  const SelectSyntax& select = query.select;
  if (select.is_distinct) text += " distinct";
  for (const ColumnSyntax& column : select.columns)
    text += " " + outline(column.expression) + (column.alias ? ":" + *column.alias : "");
  if (select.from) text += " from " + outline(*select.from);
  if (select.where) text += " where " + outline(*select.where);
  for (const Syntax& key : select.group_by) text += " by " + outline(key);
  if (select.having) text += " having " + outline(*select.having);
  for (const OverSyntax& window : select.windows) text += " window " + window.name.text;
  for (const OrderSyntax& key : query.order_by) {
    text += " order " + outline(key.expression) + (key.descending ? " desc" : "");
    if (key.nulls_first) text += *key.nulls_first ? " first" : " last";
  }
  if (query.limit) text += fmt::format(" limit {}+{}", query.offset, *query.limit);
  return text + "]";
}

std::vector<Statement> parsed(const std::string& text) { return parse_job({"job.sql", text}); }

std::string query_outline(const std::string& text) { return outline(std::get<InsertSyntax>(parsed(text).at(0)).query); }

std::string parse_error(const std::string& text) {
  try {
    (void)parsed(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

std::string times(const std::string& part, std::size_t count) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) text += part;
  return text;
}

TEST_CASE("both dialects read expressions alike", "[parser]") {
  const TextPairs cases{
      {"a or b and not c = 1 + 2 * -d", "(or a (and b (not (= c (+ 1 (* 2 (- 0 d)))))))"},
      {"a - b - c % 2 <> -3", "(!= (- (- a b) (% c 2)) -3)"},
      {"a || b + c || d", "(+ (|| a b) (|| c d))"},
      {"a = b is not null", "(is not null (= a b))"},
      {"a or b or c or d", "(or (or a b) (or c d))"},
      {"a not between 1 and 2 and b", "(and (not (between a 1 2)) b)"},
      {"a between symmetric 1 and 2", "(or (between a 1 2) (between a 2 1))"},
      {"a + 1 not in (1, 2) = b", "(= (not (in (+ a 1) 1 2)) b)"},
      {"a like 'x' || b escape '!'", "(like a (|| 'x' b) '!')"},
      {"a not similar to 'it''s'", "(not (similar a 'it's'))"},
      {"a is not distinct from b + 1", "(not (is_distinct a (+ b 1)))"},
      {"a is not true or a is unknown", "(or (not (is_true a)) (is null a))"},
      {"a is json object", "(is_json a 'object')"},
      {"case a when 1 then b when 2, 3 then c end", "(case (= a 1) b (in a 2 3) c null)"},
      {"CASE WHEN end > 1 THEN end ELSE date END", "(case (> end 1) end date)"},
      {"try_cast(a as decimal(8, 2))", "(try_cast a DECIMAL(8, 2))"},
      {"cast(row(a, 1) as row<x string, y bigint>)", "(row (cast a STRING) (cast 1 BIGINT) x y)"},
      {"timestamp '2024-03-01 06:00:00.25'", "(cast '2024-03-01 06:00:00.25' TIMESTAMP(2))"},
      {"t - interval '1 02' day(2) to hours", "(- t (1 02 day hour))"},
      {"-interval -'-5' second", "(-5 second)"},
      {"extract(DOY from t) + floor(t to Hour)", "(+ (extract 'doy' t) (floor t 'hour'))"},
      {"timestampdiff(sql_tsi_minute, a, b)", "(timestampdiff 'minute' a b)"},
      {"trim(leading 'x' from a) || trim(both from a) || trim(leading)",
       "(|| (|| (ltrim a 'x') (trim a)) (trim leading))"},
      {"substring(a from 2 for position('x' in a from 1))", "(substring a 2 (position 'x' a 1))"},
      {"overlay(a placing b from 1)", "(overlay a b 1)"},
      {"json_value(a, '$' returning bigint default 'error' on empty error on error)",
       "(json_value a '$' 'on empty' 'error' 'on error' error BIGINT)"},
      {"json_object(key 'a' value key, 'b' : 2 absent on null)", "(json_object_absent 'a' key 'b' 2)"},
      {"json_array(1, a) || json_array(a null on null)", "(|| (json_array_absent 1 a) (json_array a))"},
      {"count(distinct a) filter (where b) + count(distinct) + count(*)",
       "(+ (+ (filter (count distinct a) b) (count distinct)) (count *))"},
      {"(a.`b.c`).d", "a.b.c.d/3"},
      {"first_value(a ignore nulls) + lag(a) respect nulls", "(+ (first_value a) (lag a))"},
  };
  const PipelineSpec spec;
  for (const auto& [text, tree] : cases) {
    CHECK(outline(parse_expression(text, Place(spec))) == tree);
    CHECK(query_outline("SELECT " + text) == "[S " + tree + "]");
  }
}

TEST_CASE("a pipeline file keeps its field names and its type names", "[parser]") {
  const PipelineSpec spec;
  const auto tree = [&](const std::string& text) { return outline(parse_expression(text, Place(spec))); };
  for (const std::string word : {"case",   "when",         "then",      "else",   "end",    "in",   "between",  "like",
                                 "date",   "interval",     "timestamp", "cast",   "select", "from", "distinct", "all",
                                 "exists", "current_date", "over",      "filter", "x",      "5xx"}) {
    CHECK(tree(fmt::format("{0} - 1 > {0} and sum({0}) is null or {0} is null", word)) ==
          fmt::format("(or (and (> (- {0} 1) {0}) (is null (sum {0}))) (is null {0}))", word));
    CHECK(parse_column(fmt::format("{0} as {0}", word), Place(spec)).alias == word);
  }
  CHECK(tree("a--1") == "(- a -1)");
  CHECK(tree("\"a b\"") == "a b");
  CHECK(tree("cast(a as int) + cast(a as float) + cast(a as decimal(2))") ==
        "(+ (+ (cast a BIGINT) (cast a DOUBLE)) (cast a DECIMAL(38, 2)))");
  CHECK(tree(times("(a + ", 250) + "a" + times(")", 250)).ends_with(times(")", 250)));
}

TEST_CASE("queries are read in all their forms", "[parser]") {
  const TextPairs cases{
      {"\xEF\xBB\xBF-- a\r\nSELECT\xC2\xA0/*+ BROADCAST(t) */ 'a\r\nb' /* c */ x // d\r\n;;", "[S 'a\nb':x]"},
      {R"(SELECT U&'\00E9\+01F600\D83D\DE00\\', U&'#0041' UESCAPE '#', E'a\t\'\x41\101\u00e9')",
       "[S 'é😀😀\\' 'A' 'a\t'AAé']"},
      {"SELECT 'a'\n'b', current_date, t.*, value, day AS year FROM c.d.t",
       "[S 'ab' (current_date) t* value day:year from t]"},
      {"SELECT DISTINCT a FROM t WHERE b GROUP BY (a, c), () HAVING d",
       "[S distinct a from t where b by a by c having d]"},
      {"SELECT * FROM a, b LEFT OUTER JOIN (c NATURAL JOIN d) USING (k) CROSS JOIN e",
       "[S * from <I <L <I a b> <I c d natural> using k> e>]"},
      {"SELECT * FROM a JOIN b FOR SYSTEM_TIME AS OF a.t v ON x FULL JOIN c w FOR SYSTEM_TIME AS OF t ON y",
       "[S * from <F <I a b@a.t/2:v on x> c@t:w on y>]"},
      {"SELECT * FROM t /*+ OPTIONS('a' = 'b') */ AS u (x, y)", "[S * from t a=b:u:x:y]"},
      {"SELECT * FROM ((SELECT 1) a JOIN ((SELECT 2) UNION (TABLE t)) b ON c)",
       "[S * from <I [S 1]:a [U [S 2] [S * from t]]:b on c>]"},
      {"SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 INTERSECT SELECT 4 EXCEPT SELECT 5",
       "[E [A [S 1] [S 2] [I [S 3] [S 4]]] [S 5]]"},
      {"VALUES (1, 'a'), ROW(2, 'b')", "[A [S 1 'a'] [S 2 'b']]"},
      {"WITH a AS (SELECT 1) (WITH b AS (SELECT 2) SELECT 3)", "[S a=[S 1] * from [S b=[S 2] 3]]"},
      {"(SELECT a FROM t ORDER BY a DESC NULLS LAST LIMIT 5) OFFSET 1 ROW FETCH NEXT 2 ROWS ONLY",
       "[S * from [S a from t order a desc last limit 0+5] limit 1+2]"},
      {"SELECT ((SELECT 1) + 1), a NOT IN ((SELECT 2)), EXISTS (SELECT 3), a <> ALL (SELECT 4)",
       "[S (+ (scalar [S 1]) 1) (not (in a [S 2])) (exists [S 3]) (not (in a [S 4]))]"},
      {"SELECT SUM(a) OVER (PARTITION BY k ORDER BY t ROWS 2 PRECEDING), MAX(a) OVER w FROM t WINDOW w AS (ORDER BY t "
       "RANGE "
       "BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)",
       "[S (over (sum a) by k order t rows 2) (over (max a) w) from t window w]"},
      {"SELECT * FROM TUMBLE((SELECT 1), DESCRIPTOR(t), INTERVAL '5' SECOND) w", "[S * from <tumble [S 1] t 5>:w]"},
      {"SELECT * FROM TABLE(HOP(SIZE => INTERVAL '9' DAY, DATA => TABLE a, TIMECOL => DESCRIPTOR(t), SLIDE => INTERVAL "
       "'3' DAY))",
       "[S * from <hop a t 3 9>]"},
      {"SELECT * FROM SESSION(TABLE a PARTITION BY k, j, DESCRIPTOR(t), INTERVAL '1' DAY)",
       "[S * from <session a by k by j t 1>]"},
  };
  for (const auto& [text, tree] : cases) CHECK(query_outline(text) == tree);
}

TEST_CASE("statements are read in all their forms", "[parser]") {
  const std::string text = R"(
    CREATE TEMPORARY TABLE IF NOT EXISTS c.d.t (
      a DECIMAL NOT NULL COMMENT 'a', b TIMESTAMP, c TIMESTAMP(3) WITH LOCAL TIME ZONE METADATA FROM 'timestamp' VIRTUAL,
      watermark ROW<x VARCHAR 'x', `y y` ROW(z VARCHAR(5))>, e AS a + 1,
      WATERMARK FOR c AS c, CONSTRAINT id PRIMARY KEY (a, b) NOT ENFORCED
    ) COMMENT 't' PARTITIONED BY (b) LIKE u (EXCLUDING ALL INCLUDING OPTIONS) WITH ('k' = 'v');
    SET a.b-c = file:///x y; SET 'k' = '';
    CREATE VIEW v (x) AS SELECT 1;
    CREATE TEMPORARY SYSTEM FUNCTION f AS 'a.B' LANGUAGE JAVA;
    EXECUTE STATEMENT SET BEGIN INSERT INTO t (a, b) SELECT 1; INSERT INTO t (SELECT 1); END;
    BEGIN STATEMENT SET; INSERT INTO t /*+ OPTIONS('k' = 'w') */ VALUES (1); END)";
  const std::vector<Statement> statements = parsed(text);
  REQUIRE(statements.size() == 8);
  const auto& table = std::get<TableSyntax>(statements[0]);
  CHECK((table.name.text == "t" && table.if_not_exists && table.like->text == "u" &&
         table.like_options.at(1).part.text == "options"));
  CHECK((table.columns.at(0).type == SqlType{SqlType::Kind::decimal, 10, 0} && table.columns[0].is_not_null));
  CHECK(table.columns.at(1).type == SqlType{SqlType::Kind::timestamp, 6});
  CHECK(table.columns.at(2).type == SqlType{SqlType::Kind::timestamp_ltz, 3});
  CHECK((table.columns[2].metadata->text == "timestamp" && table.columns[2].is_virtual));
  CHECK(table.columns.at(3).members.at(1).members.at(0).type == SqlType{SqlType::Kind::string, 5});
  CHECK(outline(*table.columns.at(4).computed) == "(+ a 1)");
  CHECK((table.watermark->column.text == "c" && table.primary_key.size() == 2 && table.partitioned_by.size() == 1));
  CHECK(table.options.at(0).value.text == "v");
  CHECK(std::get<Option>(statements[1]).key.text == "a.b-c");
  CHECK(std::get<Option>(statements[1]).value.text == "file:///x y");
  CHECK(std::get<ViewSyntax>(statements[3]).columns.size() == 1);
  CHECK(std::get<FunctionSyntax>(statements[4]).implementation.text == "a.B");
  CHECK(std::get<InsertSyntax>(statements[5]).columns.size() == 2);
  CHECK(std::get<InsertSyntax>(statements[6]).columns.empty());
  CHECK(std::get<InsertSyntax>(statements[7]).options.at(0).value.text == "w");
}

TEST_CASE("mistakes in a job's syntax are refused with their place and the way out", "[parser]") {
  const TextPairs cases{
      {"SELEC 1", "job.sql:1:1: found \"SELEC\" in place of CREATE, INSERT, SELECT or SET. Did you mean SELECT?"},
      {"SELECT a FORM t", "Did you mean FROM for \"FORM\"?"},
      {"SELECT a FROM t WHERE b GRUOP BY a", "Did you mean GROUP?"},
      {"\xEF\xBB\xBFSELECT 'é', \"a\"", "job.sql:1:13: double quotes"},
      {"SELECT 1;\r\n\r\n  SELECT \u2018a\u2019", "job.sql:3:10: curly quotes"},
      {"SELECT 'caf\xE9'", "not UTF-8"},
      {"SELECT a,\nFROM t", "job.sql:2:1: found FROM in place of a column or a value. Remove a comma"},
      {"SELECT (a -- b\n", "job.sql:1:10: the job ends early. Add \")\""},
      {"SELECT 'a", "never closed"},
      {"SELECT 1 /* a", "never closed"},
      {"SELECT U&'\\D83D'", "no Unicode character"},
      {"SELECT U&'\\12'", "needs 4 digits"},
      {"CREATE VIEW v AS SELECT a FROM t\nSELECT 1", "job.sql:2:1: found \"SELECT\" in place of \";\""},
      {"SELECT a::INT", "CAST(value AS type)"},
      {"SELECT a FROM t WHERE a ILIKE 'b'", "LOWER"},
      {"SELECT * FROM ${TABLE}", "in place of ${...}"},
      {"SELECT INTERVAL '10 seconds'", "INTERVAL '10' SECOND"},
      {"SELECT INTERVAL '10' SECND", "Did you mean \"SECOND\""},
      {"SELECT * FROM a JOIN b", "ON or USING"},
      {"SELECT * FROM TUMBEL(TABLE t)", "Did you mean \"TUMBLE\""},
      {"SELECT * FROM HOP(TABLE t, DESCRIPTOR(a), INTERVAL '1' DAY)", "HOP lacks its SIZE"},
      {"SELECT * FROM TUMBLE(TABLE t PARTITION BY k)", "only SESSION"},
      {"CREATE TABLE t (a STRNG)", "Did you mean \"STRING\""},
      {"CREATE TABLE t (a DECIMAL(4, 5))", "from 0 to 4"},
      {"CREATE TABLE t (a INT PRIMARY KEY)", "NOT ENFORCED"},
      {"CREATE TABLE t (a INT) WITH ('a' = 'b' 'c' = 'd')", "found text in quotes in place of \",\""},
      {"CREATE TABLE t (a INT) WITH ('password' = secret)", "job.sql:1:43: the option's value is needed here"},
      {"EXECUTE STATEMENT SET BEGIN SELECT 1; END", "in place of INSERT"},
  };
  for (const auto& [text, part] : cases) CHECK_SAYS(parse_error(text), part);
}

TEST_CASE("SQL that weir does not have is refused by name", "[parser]") {
  const TextPairs cases{
      {"CREATE TABLE t (a ARRAY<INT>)", "ARRAY"},
      {"CREATE TABLE t (a INT MULTISET)", "MULTISET"},
      {"CREATE TABLE t (a MAP<INT, INT>)", "MAP"},
      {"CREATE TABLE t (a BYTES)", "BYTES"},
      {"CREATE TABLE t (a TIMESTAMP WITH TIME ZONE)", "TIMESTAMP WITH TIME ZONE"},
      {"CREATE TABLE t WITH () AS SELECT 1", "CREATE TABLE AS"},
      {"CREATE CATALOG c", "CREATE CATALOG"},
      {"SELECT TIME '10:00:00'", "TIME"},
      {"SELECT x'ff'", "BYTES"},
      {"SELECT ARRAY[1]", "ARRAY"},
      {"SELECT * FROM t CROSS JOIN UNNEST(a)", "UNNEST"},
      {"SELECT * FROM t, LATERAL TABLE(f(a))", "LATERAL"},
      {"SELECT * FROM t MATCH_RECOGNIZE (ORDER BY a)", "MATCH_RECOGNIZE"},
      {"SELECT SUM(a) OVER (ORDER BY t ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)", "frames that end"},
      {"SELECT SUM(a) OVER (ORDER BY t ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING)", "frames that end"},
      {"SELECT LAG(a) IGNORE NULLS OVER w", "IGNORE NULLS for LAG"},
      {"SELECT a > ALL (SELECT 1)", "> ALL"},
      {"SELECT /*+ STATE_TTL('t' = '1d') */ 1", "STATE_TTL"},
      {"WITH RECURSIVE a AS (SELECT 1) SELECT 1", "WITH RECURSIVE"},
      {"INSERT OVERWRITE t SELECT 1", "INSERT OVERWRITE"},
      {"DROP TABLE t", "DROP"},
      {"ALTER TABLE t", "ALTER"},
      {"USE d", "USE"},
  };
  for (const auto& [text, name] : cases) CHECK_SAYS(parse_error(text), "weir has no " + name);
}

TEST_CASE("deep and huge jobs are refused, and long lists are not", "[parser]") {
  const auto nested = [](const std::string& open, const std::string& middle, const std::string& close,
                         std::size_t depth = 3000) { return times(open, depth) + middle + times(close, depth); };
  for (const std::string& text : {
           "SELECT " + nested("(", "1", ")"),
           "SELECT " + nested("CASE WHEN a THEN ", "1", " END"),
           "SELECT " + nested("NOT ", "a", ""),
           "SELECT " + nested("", "a", " || a"),
           "SELECT " + nested("", "(f(a))", ".b"),
           "SELECT " + nested("CASE ", "a", " WHEN 1 THEN 1 WHEN 2 THEN 2 WHEN 3 THEN 3 END", 30),
           "SELECT " + nested("(SELECT ", "a", times(" + 1", 200) + ")", 3),
           nested("SELECT * FROM (", "TABLE t", ")", 200),
           "SELECT * FROM " + nested("(", "t", ")", 200),
           "SELECT * FROM t" + times(" JOIN t ON a", 3000),
           "SELECT 1" + times(" UNION ALL SELECT 1", 3000),
           "SELECT 1" + times(" UNION SELECT 1 EXCEPT SELECT 1", 300),
           "CREATE TABLE t (a " + nested("ROW<a ", "INT", ">") + ")",
           "SELECT 1" + times(", 1", 5000),
           std::string(5 << 20, ' '),
       }) {
    CAPTURE(text.substr(0, 60));
    CHECK_SAYS(parse_error(text), "past the limit");
  }
  CHECK(parse_error("SELECT a IN (0" + times(", 1", 10'000) + ") OR a" + times(" OR a = 1", 1000)) == "accepted");
  CHECK(parse_error(nested("SELECT * FROM (", "SELECT " + nested("(a + ", "a", ")", 190), ")", 60)) == "accepted");
}

}  // namespace
}  // namespace weir::test
