#include "io/json/one_table_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <weir/error.hpp>

#include "types/utf8.hpp"

namespace weir {

OneTableCheck::OneTableCheck(const InputPlan& input, std::string place)
    : place_(std::move(place)),
      takes_any_table_(input.sql || std::ranges::count(input.fields, "source.table", &Field::name) > 0) {}

void OneTableCheck::look_at(const ChangeParser& parser) {
  if (takes_any_table_) return;
  for (const std::string& named : parser.tables()) {
    if (table.empty()) table = named;
    if (named == table) continue;
    throw Error(ErrorKind::data,
                fmt::format("{}: it has change events of the tables {} and {}. Give each table an input of its own. "
                            "To read them as one, declare the field \"source.table:string\".",
                            place_, quoted_excerpt(table), quoted_excerpt(named)));
  }
}

}  // namespace weir
