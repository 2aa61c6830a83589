#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "recovery/job.hpp"

namespace weir::test {
namespace {

std::string join(std::string_view with, std::string_view on, std::string_view kind, std::string_view more = "") {
  return fmt::format("[[join]]\nwith = '{}'\non = '{}'\nkind = '{}'\n{}\n", with, on, kind, more);
}

std::string window(std::string_view length, std::string_view slide, std::string_view more = "") {
  return fmt::format("[window]\nlength = {}\nslide = {}\n{}\n", length, slide, more);
}

std::string output(std::string_view file, std::string_view keys) {
  return fmt::format("[[output]]\nname = '{}'\npath = 'out/{}'\n{}\n", file.substr(0, file.find('.')), file, keys);
}

std::vector<Query> make_queries() {
  const std::string time = "[time]\nlag = '150ms'\nmax_ahead = '1h'\n";
  const std::string grace = time + "grace = '300ms'\n";
  const std::string sliding = window("'600ms'", "'250ms'");
  const std::string totals = output("totals.csv",
                                    "group_by = ['a.tag']\naggregate = ['count(*) as n', 'sum(a.amount) as total', "
                                    "'sum(a.x) as xs', 'avg(a.amount) as mean', 'min(a.k) as least', "
                                    "'max(a.x) as most', 'count_distinct(a.k) as keys', "
                                    "'count(*) filter (where a.x > 5) as large']");
  const std::string pairs = output("pairs.csv", "select = ['windowStart', 'a.n as an', 'b.n as bn']");
  const std::string once = output("once.csv", "select = ['a.n as an', 'b.n as bn']\nemit = 'once'");
  const std::string matches = output("matches.csv", "select = ['a.n as an', 'b.n as bn']");
  const std::string firsts =
      output("firsts.csv", "group_by = ['a.tag']\naggregate = ['sum(a.n) as total']\ndedup = ['a.k']");
  const std::string top = output(
      "top.jsonl", "group_by = ['a.k']\naggregate = ['count(*) as n']\nhaving = 'n > 1'\ntop = { n = 2, by = 'n' }");
  const std::string tags = output("tags.tsv", "select = ['windowEnd', 'a.tag']\ndistinct = true");
  const std::string empties = output("empties.csv", "aggregate = ['count(*) as n']\nempty_windows = true");
  const std::string rows = output("rows.weir", "select = ['windowStart', 'a.n', 'a.k']");
  const std::string within = "within = ['-100ms', '300ms']";

  std::vector<Query> all{
      {"aggregates", "a+", time + sliding + totals + top + tags + empties},
      {"tumbling", "a", time + window("'1s'", "'1s'", "closed = 'right'\noffset = '70ms'") + totals + firsts + rows},
      {"aggregates with grace", "a", grace + sliding + totals + firsts + empties},
      {"no window", "a+", time + output("rows.csv", "select = ['n', 'k']\nwhere = 'x > 2'")},
      {"join and aggregate", "a b", time + sliding + join("b", "a.k = b.k", "inner") + totals + top},
      {"three streams", "a b c",
       time + sliding + join("b", "a.k = b.k and a.x >= b.x", "left") + join("c", "a.k = c.k", "inner") + pairs},
      {"three streams once", "a b c",
       time + sliding + join("b", "a.k = b.k", "inner") + join("c", "b.k = c.k", "inner") + once + totals},
      {"interval, then window", "a b", time + sliding + join("b", "a.k = b.k", "full", within) + totals + pairs},
      {"count by count", "a b", time + window("40", "15") + join("b", "a.k = b.k", "inner") + totals + pairs},
      {"count by time", "a b", time + window("40", "'250ms'") + join("b", "a.k = b.k", "left") + totals + pairs},
      {"time by count", "a", time + window("'400ms'", "7") + totals + firsts},
      {"every row", "a+", time + window("25", "1") + totals},
      {"tables", "a users rates",
       time + sliding + join("users", "a.k = users.k", "left") + join("rates", "a.tag = rates.tag", "inner") +
           output("levels.csv", "group_by = ['users.tag']\naggregate = ['sum(rates.amount) as total']") + rows},
  };
  for (const std::string kind : {"inner", "left", "right", "full"}) {
    const std::string joined = sliding + join("b", "a.k = b.k", kind);
    all.push_back({kind + " join", "a+ b", time + joined + pairs + totals + firsts});
    all.push_back({kind + " join once", "a b", time + joined + once});
    all.push_back({kind + " join with grace", "a b", grace + joined + pairs + totals + once});
    all.push_back({kind + " interval join", "a b", time + join("b", "a.k = b.k", kind, within) + matches});
  }
  return all;
}

}  // namespace

std::span<const Query> queries() {
  static const std::vector<Query> all = make_queries();
  return all;
}

const Query& query_named(std::string_view name) { return *std::ranges::find(queries(), name, &Query::name); }

}  // namespace weir::test
