#include <string>
#include <vector>
#include <weir/builder.hpp>
#include <weir/error.hpp>

#include "planned.hpp"
#include "refusals.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

using namespace weir;
using namespace weir::test;

namespace {

struct Mistake {
  std::string inputs;
  Settings settings;
  Settings mentions;
};

void check_all(const std::vector<Mistake>& mistakes, const Settings& common = {}) {
  for (const Mistake& mistake : mistakes) {
    Settings settings = common;
    settings.insert(settings.end(), mistake.settings.begin(), mistake.settings.end());
    CAPTURE(mistake.inputs, settings);
    check_refusal([&] { std::ignore = planned(mistake.inputs, settings); }, mistake.mentions);
  }
}

}  // namespace

TEST_CASE("mistakes in keys and values are refused") {
  check_all({
      {"a", {"window.lenght=5s"}, {"--set window.lenght=5s", "Did you mean \"length\""}},
      {"a", {"window.lag=5s"}, {"belongs in [time]"}},
      {"a", {"time.lag=10"}, {"not a duration"}},
      {"a", {"time.lag=-1s"}, {"negative"}},
      {"a", {"time.lag=10us"}, {"whole number of ticks", "resolution"}},
      {"a", {"time.lag=4000d", "time.resolution=ns"}, {"ten years"}},
      {"a", {"time.resolution=s"}, {"epoch_unit"}},
      {"a", {"time.idle=0s"}, {"above zero"}},
      {"a", {"window.length='100'"}, {"no unit"}},
      {"a", {"window.length=0"}, {"above zero"}},
      {"a", {"window.length=1d", "window.slide=1ms"}, {"ratio", "1000000"}},
      {"a", {"window.length=1.5mo"}, {"whole number of months"}},
      {"a", {"window.length=1mo", "window.slide=1h"}, {"slides by months"}},
      {"a", {"window.length=90d", "window.slide=1mo"}, {"length of months"}},
      {"a", {"window.length=1d", "window.slide=1d", "window.zone=Berlin"}, {"not known", "Europe/Berlin"}},
      {"a", {"window.length=6h", "window.slide=6h", "window.zone='+01:00'"}, {"whole days", "`offset`"}},
      {"a", {"window.gap=5s"}, {"window.length", "`gap`"}},
      {"a", {"window={gap='0s'}"}, {"above zero"}},
      {"a", {"window={gap='5s'}", "time.grace=1s"}, {"grace needs"}},
      {"ab", {"window={gap='5s'}"}, {"`within`"}},
      {"a", {"window.closed=both"}, {"left or right"}},
      {"a", {"engine.shards=0"}, {"1 to 256"}},
      {"a", {"engine.memory_limit=1GB"}, {"GiB"}},
      {"a", {"source.a.header=yes"}, {"true or false"}},
      {"a", {"source.a.separator=;;"}, {"one ASCII character"}},
      {"a", {"source.a.thousands_mark=.", "source.a.decimal_mark=."}, {"thousands_mark"}},
      {"a", {"source.a.time_zone=Mars/Olympus"}, {"source \"a\", time_zone"}},
      {"a", {"source.a.fields=['k', 'at:timestamp']"}, {"\"k:string\""}},
      {"a", {"source.a.fields=['k:strng']"}, {"Did you mean \"string\""}},
      {"a", {"source.a.fields=['k:decimal(10,2)']"}, {"decimal(S)"}},
      {"a", {"source.a.fields=['k:int', 'k:int']"}, {"twice"}},
      {"a", {"source.a.encoding=runes"}, {"source \"a\", encoding", "runes"}},
      {"a", {"source.a.time=x"}, {"x:timestamp"}},
      {"a", {"source.a.time=AT"}, {"Did you mean \"at\""}},
      {"a", {"source.a.dedup.key=k"}, {"`ttl` is missing"}},
      {"a", {"source.z.lag=1s"}, {"no entry is named \"z\""}},
      {"a", {"join.0.kind=left"}, {"no [[join]]"}},
      {"a", {"time.lag"}, {"key=value"}},
      {"ab", {"source.b.time=''"}, {"source \"b\"", "[[table]]"}},
      {"ab", {"source.b.name=a"}, {"has this name"}},
      {"at", {"source.a.path=-", "table.t.path=-"}, {"standard input"}},
      {"at", {"table.t.key=[]"}, {"a key is needed"}},
      {"at", {"table.t.default.tn=many"}, {"\"many\" is not of type int"}},
      {"at", {"table.t.time=since", "source.a.time=''"}, {"event time"}},
  });
}

TEST_CASE("mistakes in expressions are refused") {
  const std::vector<std::pair<std::string, Settings>> mistakes{
      {"x > 1", {"ambiguous", "a.x or b.x"}},
      {"a.okk", {"Did you mean \"a.ok\""}},
      {"a.k = \"gold\"", {"'single quotes'"}},
      {"a.k = 'gold", {"never closed"}},
      {"a.x == 1", {"Write = to compare"}},
      {"(a.ok", {"ends early", "\")\""}},
      {"a.x", {"a condition is needed"}},
      {"a.k > 1", {"cannot compare string and int"}},
      {"a.at + b.at > 1", {"cannot add"}},
      {"a.at > 'noon'", {"not a time"}},
      {"a.ok + 1 > 1", {"bool and int"}},
      {"coalesce(a.k, 1) = 1", {"cannot mix"}},
      {"count(*) > 1", {"`having`"}},
      {"coalese(a.ok)", {"Did you mean \"coalesce\""}},
      {"arrival() > 1", {"one source"}},
      {"a.x > 100000000000000000000000000000000000000", {"38 digits"}},
      {"a.d * 0.0000000000000000000000000000000000001 > 0", {"39 digits"}},
  };
  for (const auto& [where, mentions] : mistakes) check_all({{"ab", {"output.where=" + where}, mentions}});
}

TEST_CASE("mistakes in joins are refused") {
  check_all({
      {"ab", {"join.b.with=B"}, {"Did you mean \"b\""}},
      {"ab", {"join.b.with=a"}, {"left side"}},
      {"abc", {"join.c.with=b"}, {"joined already"}},
      {"ab", {"join=[]"}, {"source \"b\"", "never joined"}},
      {"at", {"join=[]"}, {"table \"t\"", "never joined"}},
      {"ab", {"join.b.on=a.x < b.x"}, {"no key"}},
      {"ab", {"join.b.on=a.k = b.k or a.j = b.j"}, {"no key"}},
      {"ab", {"join.b.on=a.k = b.x"}, {"\"a.k\" is of type string and \"b.x\" of type int"}},
      {"ab", {"join.b.on=b.f = a.x"}, {"\"b.f\" is of type float"}},
      {"ab", {"join.b.on=a.at = b.x"}, {"cannot match"}},
      {"abc", {"join.b.on=a.k = c.k"}, {"joined later"}},
      {"abc", {"join.c.on=a.j < c.j"}, {"no key"}},
      {"ab", {"join.b.wait=1s"}, {"table joins"}},
      {"ab", {"join.b.within=['2s', '1s']"}, {"Swap"}},
      {"ab", {"join.b.within=5s"}, {"range"}},
      {"abc", {"join.b.within=['0s', '1s']"}, {"two streams"}},
      {"ab", {"join.b.within=['0s', '1s']", "time.grace=0s"}, {"no grace"}},
      {"ab", {"join.b.within=['0s', '1s']", "window.slide=1"}, {"durations"}},
      {"at", {"join.t.kind=full"}, {"inner or left"}},
      {"at", {"join.t.within=['0s', '1s']"}, {"two streams"}},
      {"at", {"join.t.on=a.k = tv"}, {"whole key", "t.k"}},
      {"at", {"join.t.on=a.x = t.k"}, {"cannot match"}},
      {"abt", {"join.t.on=t.k = coalesce(a.j, b.j)", "table.t.live=true"}, {"live = false"}},
      {"abt", {"join.t.on=t.k = coalesce(b.j, '')", "join.b.kind=left", "table.t.time=since"}, {"timed table"}},
  });
}

TEST_CASE("mistakes in outputs are refused") {
  check_all({
      {"ab", {"output.select=*"}, {"two columns are named \"k\""}},
      {"a", {"output.select=z.*"}, {"no source or table"}},
      {"a", {"output.select=[]"}, {"no columns"}},
      {"a", {"output.aggregate=count(*)"}, {"not both"}},
      {"a", {"output.group_by=k"}, {"`aggregate`"}},
      {"a", {"output.having=x > 1"}, {"`where`"}},
      {"a", {"output.dedup=k"}, {"distinct"}},
      {"a", {"output.empty_windows=true"}, {"`aggregate`"}},
      {"a", {"output.emit=once", "output.select=windowEnd"}, {"once"}},
      {"a", {"output.emit=once", "window.length=5"}, {"durations"}},
      {"a", {"output.emit=once", "output.distinct=true"}, {"each window"}},
      {"abc", {"output.emit=once", "join.c.kind=left"}, {"two streams"}},
      {"a", {"output.distinct=true", "output.select=at > windowStart"}, {"not both"}},
      {"a", {"output.top={by='K'}"}, {"Did you mean \"k\""}},
      {"a", {"output.top={by='k', n=0}"}, {"above zero"}},
      {"a", {"output.top={by='k'}", "time.grace=1s"}, {"grace"}},
      {"a", {"time.grace=1s", "output.select=k as op"}, {"\"op\""}},
      {"a", {"time.grace=1s", "window.slide=1"}, {"durations"}},
      {"a", {"time.grace=1s", "source.a.time=''"}, {"processing time"}},
      {"a", {"late.path=-"}, {"standard output"}},
  });
  check_all({{"a", {"output.aggregate=x"}, {"a.x", "`group_by`"}},
             {"a", {"output.aggregate=sum(k)"}, {"needs a number"}},
             {"a", {"output.aggregate=sum(*)"}, {"count(*)"}},
             {"a", {"output.aggregate=count()"}, {"count(*)"}},
             {"a", {"output.aggregate=max(sum(x))"}, {"inside another"}},
             {"a", {"output.aggregate=max(windowEnd)"}, {"outside the aggregate"}},
             {"a", {"output.having=totl > 1"}, {"Did you mean \"total\""}},
             {"a", {"output.where=windowStart > 1"}, {"`having`"}},
             {"a", {"output.group_by=windowStart"}, {"grouped by window already"}},
             {"a", {"output.group_by=k", "output.empty_windows=true"}, {"no groups"}},
             {"a", {"output.emit=once"}, {"each window"}}},
            {"output.select=[]", "output.aggregate=sum(x) as total"});
}

TEST_CASE("a mistake in a file is given its line") {
  struct Edit {
    std::string from, to;
    Settings mentions;
  };
  const std::vector<Edit> edits{
      {"time = ", "tiem = ", {"p.toml:5: source \"a\", tiem", "Did you mean \"time\""}},
      {"[\"a.k\"]", "[\n\"a.k\",\n\"a.kk\"]", {"p.toml:20: output \"out\", select", "Did you mean \"a.k\""}},
      {"\"10s\"", "10s", {"p.toml:15: ", "TOML"}},
      {"[window]\nlength = \"10s\"\n", "", {"p.toml:11: join \"b\"", "[window]"}},
      {"[window]", "[[window]]", {"p.toml:14: ", "single brackets"}},
      {"[[output]]", "[output]", {"p.toml:16: ", "[[output]]"}},
      {"[[output]]", "[[outputs]]", {"p.toml:16: ", "Did you mean \"output\""}},
      {"[[output]]", "[[output]]\nname = \"x\"\nselect = \"a.x\"\n[[output]]", {"p.toml:19: ", "standard output"}},
  };
  const Scratch scratch;
  for (const Edit& edit : edits) {
    std::string text = pipeline_text("ab");
    text.replace(text.find(edit.from), edit.from.size(), edit.to);
    check_refusal([&] { const Pipeline pipeline(load_spec(scratch.write("p.toml", text))); }, edit.mentions);
  }
  check_refusal([&] { std::ignore = load_spec(scratch.path("absent.toml")); }, {"absent.toml", "No such file"});
  check_refusal([&] { std::ignore = load_spec(scratch.path("")); }, {"directory"});
  check_refusal([&] { const Pipeline pipeline(load_spec(scratch.write("p.toml", ""))); }, {"p.toml", "[[source]]"});
}

TEST_CASE("a builder's mistakes surface when it is built") {
  const auto started = [] { return PipelineBuilder().source("a", {"k:string"}).select({"k"}); };
  const WindowCallback on_window = [](const WindowView&) {};
  const std::vector<std::pair<PipelineBuilder, Settings>> mistakes{
      {started(), {"output \"result\"", "callback"}},
      {started().to_file("-").where("z > 1"), {"output \"result\", where: unknown field \"z\""}},
      {started().on_window(on_window), {"[window]"}},
      {started().on_window(on_window).with_window(tumbling(Count{2})).distinct(), {"plain `select`"}},
      {started().to_file("-").output("sums").aggregate({"count(*)"}), {"output \"sums\"", "needs a window"}},
      {started().select({"k"}), {"select()", "output()"}},
      {started().within({}, {}), {"within()", "a join"}},
      {started().with_default("k", 1), {"with_default()", "table()"}},
      {started().with_closed(Closed::right), {"with_window()"}},
      {started().input("A").pushed(), {"Did you mean \"a\""}},
  };
  for (const auto& mistake : mistakes) check_refusal([&] { std::ignore = mistake.first.build(); }, mistake.second);
}
