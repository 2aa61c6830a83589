#include "connectors/redis/dedup_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "connectors/redis/key_pattern.hpp"
#include "types/cell.hpp"

namespace weir::redis {
namespace {

std::string sorted_list(std::vector<std::string> names) {
  std::ranges::sort(names);
  for (std::string& name : names) name = escaped(name, ":(),");
  return fmt::format("{}", fmt::join(names, ","));
}

}  // namespace

DedupNames::DedupNames(const Plan& plan, std::size_t stream, const std::string& prefix)
    : plan_(plan),
      stream_(plan.streams[stream]),
      spec_(*plan.spec.sources[stream_.source].dedup),
      prefix_(prefix),
      scope_(escaped(spec_.scope)),
      order_(spec_.key.size()) {
  std::iota(order_.begin(), order_.end(), std::size_t{0});
  if (!scope_.empty()) return;
  std::vector<std::string> outputs;
  for (const OutputPlan& output : plan.outputs) outputs.push_back(output.name);
  scope_ = fmt::format("{}({}){}", sorted_list({stream_.input.name}), sorted_list(spec_.key), sorted_list(outputs));
  std::ranges::sort(order_, {}, [this](std::size_t part) { return spec_.key[part]; });
}

std::string DedupNames::of(std::string_view key) const {
  std::string name = prefix_ + ':' + scope_;
  for (const std::size_t part : order_) (name += ':') += text_of_part(key, part);
  return name;
}

std::string DedupNames::in_format_1(std::string_view key) const {
  std::string name = prefix_ + escaped(stream_.input.name);
  for (std::size_t part = 0; part < spec_.key.size(); ++part) {
    name += fmt::format(":{}:{}", escaped(spec_.key[part]), text_of_part(key, part));
  }
  return name;
}

std::string DedupNames::text_of_part(std::string_view key, std::size_t part) const {
  return escaped(read_cell(skip_cells(key.data(), part), plan_.nodes[stream_.dedup_key[part]].type).to_string());
}

}  // namespace weir::redis
