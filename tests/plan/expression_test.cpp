#include <string>
#include <vector>
#include <weir/error.hpp>

#include "planned.hpp"
#include "support/catch.hpp"

using namespace weir;
using namespace weir::test;

namespace {

Plan selecting(const std::string& entry) {
  PipelineSpec spec = spec_of("a");
  spec.sources[0].fields.insert(spec.sources[0].fields.end(), {"unit price:int", "buyer.id:int", "5xx:int", "or:int"});
  spec.outputs[0].select = {entry};
  return make_plan(spec);
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

}  // namespace

TEST_CASE("expressions are parsed and typed") {
  struct Case {
    std::string written, node, type;
  };
  const std::vector<Case> cases{
      {"1 + 2 * x - 3", "subtract(add(1, multiply(2, a.x)), 3)", "int"},
      {"(1 + 2) * x", "multiply(add(1, 2), a.x)", "int"},
      {"-x", "subtract(0, a.x)", "int"},
      {"x - -5", "subtract(a.x, -5)", "int"},
      {"-9223372036854775808", "-9223372036854775808", "int"},
      {"d + 0.125", "add(a.d, 0.125)", "decimal(3)"},
      {"d * .5", "multiply(a.d, 0.5)", "decimal(3)"},
      {"d * x", "multiply(a.d, a.x)", "decimal(2)"},
      {"d * 1e2", "multiply(convert(a.d), 100f)", "float"},
      {"f + 0.1", "add(a.f, 0.1f)", "float"},
      {"x / 2", "divide(convert(a.x), 2f)", "float"},
      {"at + 1000", "add(a.at, 1000)", "timestamp"},
      {"at - windowStart", "subtract(a.at, windowStart)", "int"},
      {"at >= '1970-01-01T00:00:01Z'", "less_equal(1000, a.at)", "bool"},
      {"at < x", "less(a.at, a.x)", "bool"},
      {"x > d", "less(a.d, a.x)", "bool"},
      {"f <> x", "not_equal(a.f, convert(a.x))", "bool"},
      {"NOT x = 1 And ok OR k IS NOT NULL", "or(and(not(equal(a.x, 1)), a.ok), not(is_null(a.k)))", "bool"},
      {"x + 1 is null", "is_null(add(a.x, 1))", "bool"},
      {"ok = TRUE", "equal(a.ok, true)", "bool"},
      {"x = null", "equal(a.x, null)", "bool"},
      {"null", "null", "string"},
      {"'it''s'", "'it's'", "string"},
      {"coalesce(null, x, d, 0)", "coalesce(coalesce(convert(a.x), a.d), 0.00)", "decimal(2)"},
      {"COALESCE(f, 0)", "coalesce(a.f, 0f)", "float"},
      {"coalesce(at, 0)", "coalesce(a.at, 0)", "timestamp"},
      {"`unit price` + a.\"unit price\"", "add(a.unit price, a.unit price)", "int"},
      {"buyer.id + a.buyer.id", "add(a.buyer.id, a.buyer.id)", "int"},
      {"5xx + a.5xx + a.or", "add(add(a.5xx, a.5xx), a.or)", "int"},
  };
  for (const Case& example : cases) {
    CAPTURE(example.written);
    const Plan plan = selecting(example.written);
    CHECK(in_joined(plan, plan.outputs[0].values[0]) == example.node);
    CHECK(to_string(plan.outputs[0].columns[0].type) == example.type);
  }
}

TEST_CASE("a column is named by its alias, its field or its text") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a.x", "x"},         {"a.buyer.id", "buyer.id"},   {"x AS `my x`", "my x"},
      {" x + 1 ", "x + 1"}, {"unit price", "unit price"}, {"windowEnd", "windowEnd"}};
  for (const auto& [entry, name] : cases) CHECK(selecting(entry).outputs[0].columns[0].name == name);
}

TEST_CASE("depth is limited however it is reached") {
  const auto forms = [](int depth) {
    return std::vector{repeated("(", depth) + "x" + repeated(")", depth),
                       repeated("x + ", depth) + "x",
                       repeated("not ", depth) + "ok",
                       repeated("- ", depth) + "x",
                       "x" + repeated(" is null", depth),
                       "coalesce(" + repeated("x, ", depth) + "x)",
                       repeated("coalesce(", depth) + "x" + repeated(")", depth)};
  };
  for (const std::string& entry : forms(250)) CHECK(selecting(entry).outputs[0].values.size() == 1);
  for (const std::string& entry : forms(5000))
    CHECK_THROWS_WITH(selecting(entry), Catch::Matchers::Matches(".*limit.*depth.*"));
}

TEST_CASE("aggregates are shared between columns and having") {
  const Plan plan = planned("a", {"output.select=[]", "output.group_by=['k', 'f', 'x / 10 as tens']",
                                  "output.aggregate=['sum(d) as d', 'sum(d) / count(*) as mean', 'avg(x)', 'min(j)',"
                                  "'count_distinct(f) filter (where ok)']",
                                  "output.having=d > 1 and a.k != 'x' and max(at) > windowStart"});
  const OutputPlan& output = plan.outputs[0];
  std::vector<std::string> columns;
  for (std::size_t i = 0; i < output.columns.size(); ++i) {
    columns.push_back(output.columns[i].name + " " + to_string(output.columns[i].type) + " " +
                      in_group(plan, output.values[i]));
  }
  CHECK(columns == Settings{"windowStart timestamp #0", "windowEnd timestamp #1", "k string #2", "f float #3",
                            "tens float #4", "d decimal(2) #5", "mean float divide(convert(#5), convert(#6))",
                            "avg(x) float #7", "min(j) string #8", "count_distinct(f) filter (where ok) int #9"});
  CHECK(in_group(plan, output.having) == "and(and(less(1, #5), not_equal(#2, 'x')), less(#0, #10))");
  CHECK(in_joined(plan, output.group_by[1]) == "add(a.f, 0f)");
  CHECK(in_joined(plan, output.aggregates[4].argument) == "choose(a.ok, add(a.f, 0f), null)");
}

TEST_CASE("a select with distinct or top is grouped") {
  const Plan top = planned("a", {"output.select=['windowEnd', 'x', 'at - windowStart as age']", "output.top={by='x'}"});
  CHECK(top.outputs[0].shape == Shape::grouped);
  CHECK(top.outputs[0].repeats_groups);
  CHECK(top.outputs[0].top->column == 1);
  CHECK(in_group(top, top.outputs[0].values[2]) == "subtract(#3, #0)");

  const Plan distinct = planned("a", {"output.select=['x + 1 as next', '1 as one']", "output.distinct=true"});
  CHECK_FALSE(distinct.outputs[0].repeats_groups);
  REQUIRE(distinct.outputs[0].group_by.size() == 1);
  CHECK(in_joined(distinct, distinct.outputs[0].group_by[0]) == "add(a.x, 1)");
}

TEST_CASE("an input may have fields named as the window bounds") {
  const Plan plan = planned("a", {"source.a.fields=['windowStart:timestamp']", "source.a.time=windowStart",
                                  "output.select=['windowStart', 'a.windowStart as inner']"});
  CHECK(in_joined(plan, plan.outputs[0].values[0]) == "windowStart");
  CHECK(in_joined(plan, plan.outputs[0].values[1]) == "a.windowStart");
  CHECK(plan.notes.size() == 1);
}
