#include <string>
#include <weir/pipeline.hpp>

#include "planned.hpp"
#include "support/catch.hpp"

namespace weir::test {
namespace {

/// The text behind `label`, in the part of the plan under `heading`.
std::string explained(const PipelineSpec& spec, const std::string& heading, const std::string& label) {
  const std::string text = "\n" + Pipeline(spec).explain();
  std::size_t at = text.find("\n" + heading + "\n");
  REQUIRE(at != std::string::npos);
  for (at += heading.size() + 2; text.compare(at, 2, "  ") == 0; at = text.find('\n', at) + 1) {
    const std::string line = text.substr(at + 2, text.find('\n', at) - at - 2);
    if (line.starts_with(label + " ")) return line.substr(line.find_first_not_of(' ', label.size()));
  }
  return {};
}

PipelineSpec counting_pairs(Settings settings) {
  settings.insert(settings.end(), {"output.select=[]", "output.aggregate=count(*)"});
  return spec_of("ab", settings);
}

TEST_CASE("a join with another key has it for its own, and so has each join after it") {
  const Plan plan = planned("abc", {"join.c.on=c.x = b.x and a.j = c.j"});
  CHECK(plan.key_cells_of(1) == 1);
  CHECK(plan.streams[1].earlier_key.empty());
  REQUIRE(plan.key_cells_of(2) == 2);
  CHECK(in_joined(plan, plan.streams[2].earlier_key[0]) == "b.x");
  CHECK(in_joined(plan, plan.streams[2].earlier_key[1]) == "a.j");
  CHECK(plan.streams[2].cell_names == Settings{"x", "j"});
  CHECK_FALSE(plan.streams[2].condition);
  CHECK_FALSE(planned("abc").has_several_keys());

  PipelineSpec spec = spec_of("abc", {"join.c.on=b.j = c.j"});
  spec.sources.push_back(spec.sources.back());
  spec.sources.back().name = "d";
  spec.sources.back().file.path = "d.csv";
  spec.joins.push_back({.with = "d", .on = "a.k = d.k"});
  const Plan back = make_plan(spec);
  REQUIRE(back.streams[3].earlier_key.size() == 1);
  CHECK(in_joined(back, back.streams[3].earlier_key[0]) == "a.k");
}

TEST_CASE("dedup compares the key of every join") {
  const Plan plan =
      planned("abc", {"join.c.on=b.j = c.j", "output.select=[]", "output.aggregate=count(*)", "output.dedup=a.x"});
  CHECK(in_joined(plan, plan.outputs[0].dedup.back()) == "coalesce(c.j, b.j)");
  CHECK(plan.outputs[0].dedup.size() == 3);
}

TEST_CASE("check shows each join's key where they differ") {
  CHECK(explained(spec_of("abc"), "pipeline", "shard key") == "a(k) = b(k) = c(k)");
  CHECK(explained(spec_of("abc"), "inner join c", "shard key").empty());
  CHECK(explained(spec_of("a"), "pipeline", "shard key") == "none: any shard takes any row");

  const PipelineSpec spec = spec_of("abtc", {"join.c.on=b.j = c.j"});
  CHECK(explained(spec, "pipeline", "shard key") == "a(k) = b(k), then c(j)");
  CHECK(explained(spec, "inner join b", "shard key") == "a(k) = b(k)");
  CHECK(explained(spec, "inner join t", "shard key").empty());
  CHECK(explained(spec, "inner join c", "shard key") == "c(j): the joined rows so far go to its shard");
  CHECK(explained(spec_of("abc", {"join.c.on=b.j = c.j", "output.emit=once"}), "inner join c", "shard key")
            .ends_with("and are stored there"));
}

TEST_CASE("check says how each output is joined") {
  const auto joined = [](const PipelineSpec& spec) { return explained(spec, "output out", "joined"); };
  CHECK(joined(spec_of("at")).empty());
  CHECK(joined(spec_of("ab", {"window.slide=100ms"})) == "one window at a time, when it closes");
  CHECK(joined(spec_of("ab", {"output.emit=once"})) == "through an index, as each row arrives");
  CHECK(joined(counting_pairs({"window.slide=100ms"})) == "25 windows at a time, when the last of them closes");
  CHECK(joined(counting_pairs({"window.slide=100ms", "source.a.path=-"})) ==
        "through an index, as the watermark reaches each row");
  CHECK(joined(counting_pairs({"window.slide=100ms", "source.a.path=-", "join.b.kind=left"})) ==
        "up to 25 windows at a time, as they close");
}

TEST_CASE("check gives the bytes of a row as it is stored") {
  // The row's size and its key's, and in the first stream a byte for whether it has matched.
  CHECK(explained(counting_pairs({}), "source a", "bytes a row") == "3, plus its text");
  CHECK(explained(counting_pairs({}), "source b", "bytes a row") ==
        "2, plus its text, and about 52 more while its part of a window is being joined");
  // A byte for the slide that it lies in.
  CHECK(explained(counting_pairs({"window.slide=100ms"}), "source a", "bytes a row") == "4, plus its text");
  const std::string indexed = explained(spec_of("ab", {"output.emit=once"}), "source b", "bytes a row");
  CHECK((indexed.starts_with("5, plus its text, and about") && indexed.ends_with("more while it is indexed")));
  CHECK(explained(spec_of("a"), "source a", "bytes a row") == "2, plus its text");
}

}  // namespace
}  // namespace weir::test
