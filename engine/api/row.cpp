#include <fmt/core.h>

#include <string>
#include <weir/error.hpp>
#include <weir/row.hpp>

namespace weir {

const Value& RowView::operator[](std::size_t index) const {
  if (index < values_.size()) return values_[index];
  throw Error(ErrorKind::usage,
              fmt::format("The row has no column {}: it has {}, counted from 0.", index, values_.size()));
}

std::size_t RowView::index_of(std::string_view name) const {
  for (std::size_t index = 0; index < fields_.size(); ++index) {
    if (fields_[index].name == name) return index;
  }
  std::string names;
  for (const Field& field : fields_) names += (names.empty() ? "" : ", ") + field.name;
  throw Error(ErrorKind::usage, fmt::format("The row has no column \"{}\". It has: {}.", name, names));
}

}  // namespace weir
