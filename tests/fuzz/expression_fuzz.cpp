#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>
#include <weir/builder.hpp>
#include <weir/error.hpp>

#include "plan/plan.hpp"

namespace {

/// A pipeline with the text in one of the places where an expression can stand.
weir::Pipeline pipeline_with(const std::string& text, unsigned place) {
  const std::vector<std::string> fields{"k:string", "x:int", "d:decimal(2)", "f:float", "b:bool", "t:timestamp"};
  const auto at = [&](unsigned wanted, const char* otherwise) { return place % 8 == wanted ? text : otherwise; };
  weir::PipelineBuilder builder;
  builder.source("l", fields, "t").source("r", {"k:string", "y:int", "u:timestamp"}, "u");
  builder.table("p", {"i:int", "v:string"}, {"i"}).from_file("p.csv").with_default("v", "none");
  builder.join("r", at(0, "l.k = r.k"), static_cast<weir::JoinKind>(place / 8 % 4)).left_join("p", at(1, "i = x"));
  builder.with_window(weir::tumbling(std::chrono::seconds(1)));
  builder.output("rows").select({at(2, "v")}).where(at(3, "b")).distinct(place / 32 % 2 == 1).to_file("rows.csv");
  builder.output("sums").group_by({at(4, "x")}).aggregate({at(5, "sum(d) as s")}).having(at(6, "count(*) > 1"));
  return builder.where(at(3, "b")).dedup({at(7, "f")}).to_file("sums.csv").build();
}

/// What the operators rely on: every node is typed, follows its arguments, and chooses among values of its type.
bool is_sound(const weir::Plan& plan) {
  for (std::size_t id = 0; id < plan.nodes.size(); ++id) {
    const weir::Node& node = plan.nodes[id];
    if (node.type.type == weir::Type::null || node.type.scale > weir::Value::max_scale) return false;
    for (std::size_t i = 0; i < node.arguments.size(); ++i) {
      if (node.arguments[i] >= id) return false;
      const bool passes_on = node.op == weir::Op::coalesce || (node.op == weir::Op::choose && i > 0);
      if (passes_on && plan.nodes[node.arguments[i]].type != node.type) return false;
    }
  }
  return true;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  try {
    if (!is_sound(plan_of(pipeline_with(std::string(data + 1, data + size), data[0])))) std::abort();
  } catch (const weir::Error& error) {
    if (error.kind() != weir::ErrorKind::pipeline) std::abort();
  }
  return 0;
}
