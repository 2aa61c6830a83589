#include "reconcile/corrections.hpp"

#include <fmt/core.h>

#include <set>
#include <string>
#include <weir/error.hpp>

#include "reconcile/reading.hpp"

namespace weir::reconcile {

/// Behind `| head`, the report, the exit status and the table must still be complete.
template <typename Action>
void Corrections::unless_closed(Action action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::output_closed) throw;
    producer_.reset();
  }
}

Corrections::Corrections(std::span<const Field> columns, TimeUnit resolution, const OutputSpec& style,
                         DatabaseTable* table)
    : table_(table) {
  SourceSpec source{.name = "output", .fields = {"op:string"}};
  std::vector<std::string> select{"op"};
  std::set<std::string> names{"op"};
  for (const Field& column : columns) {
    // A SELECT may repeat a name.
    std::string name = column.name;
    for (int number = 0; !names.insert(name).second; ++number) name = column.name + std::to_string(number);
    source.fields.push_back(fmt::format("c{}:{}", select.size(), to_string(column.type)));
    select.push_back(fmt::format("c{} as {}", select.size(), as_quoted_name(name)));
  }
  const Pipeline writer(
      {.sources = {source},
       .time = {.resolution = resolution},
       .outputs = {
           {.name = "corrections", .select = select, .path = "-", .format = style.format, .times = style.times}}});
  unless_closed([&] { producer_ = engine_.emplace(writer).producer(source.name); });
}

void Corrections::add(std::span<const Value> row, int sign) {
  row_.assign(1, sign > 0 ? "+" : "-");
  row_.insert(row_.end(), row.begin(), row.end());
  if (table_ != nullptr) table_->apply(row_);
  if (producer_) unless_closed([this] { producer_->push(row_); });
}

void Corrections::finish() {
  if (table_ != nullptr && !row_.empty()) table_->commit();
  if (producer_) unless_closed([this] { engine_->finish(); });
}

}  // namespace weir::reconcile
