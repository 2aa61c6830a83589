#include <string>
#include <vector>
#include <weir/pipeline.hpp>

#include "planned.hpp"
#include "support/catch.hpp"

using namespace weir;
using namespace weir::test;

namespace {

Settings cells_of(const Plan& plan, std::size_t stream) {
  Settings cells;
  for (const NodeId cell : plan.streams[stream].cells) cells.push_back(in_input(plan, stream, cell));
  return cells;
}

std::string filter_of(const Plan& plan, std::size_t stream) {
  return in_input(plan, stream, plan.streams[stream].filter);
}
std::string first_column(const Plan& plan) { return in_joined(plan, plan.outputs[0].values[0]); }

}  // namespace

TEST_CASE("only fields in use are read, and only those read later are kept") {
  const Pipeline pipeline(spec_of("abt", {"output.select=['a.k', 'b.d', 'tv']", "output.where=a.x > 1"}));
  const Plan& plan = plan_of(pipeline);
  CHECK(cells_of(plan, 0) == Settings{"k", "t(k)"});
  CHECK(cells_of(plan, 1) == Settings{"k", "d"});
  CHECK(plan.tables[0].cell_names == Settings{"tv"});
  const std::vector<InputLayout> inputs = pipeline.inputs();
  CHECK(inputs[0].used == Settings{"k", "x", "at"});
  CHECK(inputs[1].key == Settings{"k"});
  CHECK(inputs[2].used == Settings{"k", "tv"});
  CHECK(pipeline.explain().find("a(k) = b(k)") != std::string::npos);
  CHECK(pipeline.explain().find("k:string, d:decimal(2)\n  bytes a row  4 to 11, plus its text") != std::string::npos);

  CHECK(cells_of(planned("at"), 0) == Settings{"k"});
  CHECK(Pipeline(spec_of("a", {"output.select=[]", "output.aggregate=sum(x)"})).inputs()[0].kept.empty());
}

TEST_CASE("keys are canonical") {
  const Plan scales = planned("ab", {"join.b.on=b.d = a.x and a.f = b.f"});
  CHECK(scales.key_cells == 3);
  CHECK(cells_of(scales, 0) == Settings{"whole(x)", "fraction(x)", "add(f, 0f)", "k"});
  CHECK(cells_of(scales, 1) == Settings{"whole(d)", "fraction(d)", "add(f, 0f)"});

  const Plan table = planned("at", {"table.t.key=tn", "join.t.on=tn = d"});
  CHECK(in_input(table, 0, table.streams[0].lookups[0].lookup) == "t(whole(d), fraction(d))");
  CHECK(table.tables[0].key.size() == 2);
}

TEST_CASE("streams share the key that all their joins have") {
  const Plan reordered = planned("abc", {"join.b.on=a.k = b.k and a.x = b.x", "join.c.on=c.x = b.x and c.j = a.k"});
  CHECK(cells_of(reordered, 2) == Settings{"j", "x"});
  CHECK(reordered.streams[2].key_partners == std::vector<std::size_t>{1, 0});
  CHECK_FALSE(reordered.streams[2].condition);

  const Plan narrowed = planned("abc", {"join.b.on=a.x = b.x and a.k = b.k", "join.c.on=b.k = c.k and c.j = a.j"});
  CHECK(narrowed.key_cells == 1);
  CHECK(in_joined(narrowed, narrowed.streams[1].condition) == "equal(a.x, b.x)");
  CHECK(in_joined(narrowed, narrowed.streams[2].condition) == "equal(c.j, a.j)");

  const Plan either = planned("abc", {"join.b.kind=full", "join.c.on=coalesce(a.k, b.k) = c.k"});
  CHECK(either.streams[2].key_partners.empty());
  CHECK(in_joined(either, either.streams[2].condition) == "equal(coalesce(a.k, b.k), c.k)");

  CHECK(cells_of(planned("atb", {"join.b.on=tv = b.j"}), 0) == Settings{"t(k).tv", "k"});
}

TEST_CASE("dedup sets a lone stream's key, and includes the key of several") {
  const Settings dedup{"output.select=[]", "output.aggregate=count(*)", "output.group_by=a.j", "output.dedup=a.x"};
  PipelineSpec spec = spec_of("a", dedup);
  CHECK(cells_of(make_plan(spec), 0) == Settings{"x", "j", "#7"});
  spec.outputs.push_back({.name = "other", .aggregate = {"count(*)"}, .dedup = {"j", "k"}, .path = "other.csv"});
  CHECK(make_plan(spec).key_cells == 1);
  CHECK(cells_of(make_plan(spec), 0) == Settings{"j", "x", "k", "#7"});

  spec = spec_of("ab", dedup);
  spec.joins[0].kind = JoinKind::full;
  const Plan joined = make_plan(spec);
  CHECK(in_joined(joined, joined.outputs[0].dedup.back()) == "coalesce(a.k, b.k)");
}

TEST_CASE("where is pushed only onto streams that are never padded") {
  struct Case {
    std::string second, third, pushed;
  };
  for (const Case& example : std::vector<Case>{{"inner", "inner", "abc"},
                                               {"left", "inner", "ac"},
                                               {"right", "left", "b"},
                                               {"inner", "right", "c"},
                                               {"full", "inner", "c"},
                                               {"inner", "full", ""}}) {
    CAPTURE(example.second, example.third);
    const Plan plan = planned("abc", {"join.b.kind=" + example.second, "join.c.kind=" + example.third,
                                      "output.where=a.x is null and b.x is null and c.x is null"});
    for (std::size_t stream = 0; stream < 3; ++stream) {
      const std::string& name = plan.streams[stream].input.name;
      const bool is_pushed = example.pushed.find(name) != std::string::npos;
      CHECK(filter_of(plan, stream) == (is_pushed ? "is_null(x)" : ""));
      CHECK((in_joined(plan, plan.outputs[0].where).find(name + ".x") == std::string::npos) == is_pushed);
    }
  }
}

TEST_CASE("where stays behind if it can overflow, reads more than a row, or is not every output's") {
  for (const std::string where : {"a.x * 2 > 1", "a.x > b.x", "a.at > windowStart", "a.ok or b.ok"}) {
    const Plan plan = planned("ab", {"output.where=" + where});
    CHECK(filter_of(plan, 0) + filter_of(plan, 1) == "");
    CHECK(plan.outputs[0].where);
  }
  PipelineSpec spec = spec_of("a", {"output.where=ok and x > -1"});
  spec.outputs.push_back({.name = "other", .select = {"k"}, .where = "-1 < a.x", .path = "other.csv"});
  const Plan plan = make_plan(spec);
  CHECK(filter_of(plan, 0) == "less(-1, x)");
  CHECK(in_joined(plan, plan.outputs[0].where) == "a.ok");
  CHECK_FALSE(plan.outputs[1].where);
}

TEST_CASE("a term of on filters the new stream unless its unmatched rows are written") {
  const Plan left = planned("ab", {"join.b.kind=left", "join.b.on=a.k = b.k and b.ok and a.ok"});
  CHECK(filter_of(left, 1) == "ok");
  CHECK(in_joined(left, left.streams[1].condition) == "a.ok");
  CHECK(filter_of(planned("ab", {"join.b.kind=right", "join.b.on=a.k = b.k and b.ok"}), 1) == "");
}

TEST_CASE("an inner table join drops rows at its place") {
  CHECK(filter_of(planned("atb", {"join.b.kind=full"}), 0) == "not(is_null(t(k)))");
  CHECK(filter_of(planned("abtc", {"join.c.kind=right", "join.t.on=t.k = b.j"}), 1) == "not(is_null(t(j)))");

  const Plan between = planned("abtc", {"join.b.kind=left", "join.t.on=t.k = b.j"});
  CHECK(filter_of(between, 1) == "");
  CHECK(in_joined(between, between.streams[1].after) == "not(is_null(b.t.*))");

  const Plan last = planned("abt", {"join.t.on=t.k = a.j and tn > b.x"});
  CHECK(filter_of(last, 0) == "not(is_null(t(j)))");
  CHECK(in_joined(last, last.filter) == "less(b.x, a.t.*.tn)");
}

TEST_CASE("a default fills misses, and not padding") {
  const Settings left{"join.t.kind=left", "table.t.default.tv=none", "output.select=['tv', 'tn']"};
  const Plan plain = planned("at", left);
  CHECK(first_column(plain) == "choose(not(is_null(a.t.*)), a.t.*.tv, 'none')");
  CHECK(in_joined(plain, plain.outputs[0].values[1]) == "a.t.*.tn");

  PipelineSpec spec = spec_of("atb", left);
  spec.joins[1].kind = JoinKind::right;
  CHECK(first_column(make_plan(spec)) ==
        "choose(not(is_null(a)), choose(not(is_null(a.t.*)), a.t.*.tv, 'none'), null)");

  CHECK(first_column(planned("at", {"join.t.kind=left", "join.t.on=a.k = t.k and ok", "output.select=tv"})) ==
        "choose(and(not(is_null(a.t.*)), a.ok), a.t.*.tv, null)");
}

TEST_CASE("a key is looked up where it is known") {
  const Plan chained = planned("abtu", {"join.t.on=t.k = b.j", "join.u.on=u.k = tv", "table.u.time=since"});
  REQUIRE(chained.streams[1].lookups.size() == 2);
  CHECK(in_input(chained, 1, chained.streams[1].lookups[1].lookup) == "u(t(j).tv, at)");
  CHECK(planned("abt", {"join.t.on=t.k = 'all'"}).streams[0].lookups.size() == 1);

  for (const std::string key : {"'all'", "coalesce(a.j, 'all')", "coalesce(a.j, b.j)"}) {
    const Plan plan = planned("abt", {"join.b.kind=right", "join.t.on=t.k = " + key});
    CHECK(plan.lookups.size() == 1);
    CHECK(plan.streams[0].lookups.empty());
  }
}

TEST_CASE("a note says that rows will repeat") {
  REQUIRE(planned("a", {"window.slide=5s"}).notes.size() == 1);
  CHECK(planned("a", {"window.slide=5s"}).notes[0].find("repeat") != std::string::npos);
  CHECK(planned("a", {"window.slide=5s", "output.emit=per_window"}).notes.empty());
  CHECK(planned("a").notes.empty());
}
