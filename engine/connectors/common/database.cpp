#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <weir/database.hpp>
#include <weir/error.hpp>

#include "connectors/common/database_session.hpp"
#include "plan/place.hpp"
#include "types/cell.hpp"

namespace weir {
namespace {

std::size_t find_output(const Plan& plan, std::string_view name) {
  const auto& outputs = plan.spec.outputs;
  const auto index =
      static_cast<std::size_t>(std::ranges::find(plan.outputs, name, &OutputPlan::name) - plan.outputs.begin());
  if (index < outputs.size() && outputs[index].database) return index;
  throw Error(ErrorKind::usage,
              fmt::format("the pipeline has no output {} that writes to a database. Name one that has `database`.",
                          in_quotes(name)));
}

const SqlDriver& find_driver(const Options& options, const DatabaseSpec& database) {
  const Driver& driver = driver_for(options.connectors, database.url);
  if (const auto* found = dynamic_cast<const SqlDriver*>(&driver)) return *found;
  throw Error(ErrorKind::pipeline,
              fmt::format("{} cannot serve as a database output. Use a sqlite: or mysql:// URL.", driver.scheme()));
}

bool fits(const Value& value, const Field& column) noexcept {
  return value.is_null() || FieldType{value.type(), value.scale()} == column.type;
}

}  // namespace

struct DatabaseTable::Parts {
  Parts(const Pipeline& whole, std::string_view name, const Options& options)
      : pipeline(whole),
        output(find_output(plan_of(pipeline), name)),
        driver(find_driver(options, *pipeline.spec().outputs[output].database)),
        layout(TableLayout::of(plan_of(pipeline), output)) {
    context.log = [log = options.log, lowest = options.log_level](LogLevel level, std::string_view message) {
      if (log && level >= lowest) log(level, message);
    };
    context.is_stopping = [is_stopping = options.is_stopping] { return is_stopping && is_stopping(); };
  }

  void write(DatabaseSession::Rest rest) {
    if (!writing) writing.emplace(driver, plan_of(pipeline), output, context, DatabaseSession::Access::write);
    writing->write(corrections.view(), true, rest);
    corrections.clear();
  }

  Pipeline pipeline;
  std::size_t output;
  const SqlDriver& driver;
  TableLayout layout;
  EngineContext context;
  std::optional<DatabaseSession> writing;
  Bytes corrections;
};

DatabaseTable::DatabaseTable(const Pipeline& pipeline, std::string_view output, const Options& options)
    : parts_(std::make_unique<Parts>(pipeline, output, options)) {}

DatabaseTable::DatabaseTable(DatabaseTable&& other) noexcept = default;
DatabaseTable& DatabaseTable::operator=(DatabaseTable&& other) noexcept = default;
DatabaseTable::~DatabaseTable() = default;

std::span<const Field> DatabaseTable::columns() const noexcept { return parts_->layout.columns; }

void DatabaseTable::read(const RowCallback& on_row) {
  DatabaseSession(parts_->driver, plan_of(parts_->pipeline), parts_->output, parts_->context,
                  DatabaseSession::Access::read)
      .read(on_row);
}

void DatabaseTable::apply(std::span<const Value> correction) {
  const std::string_view op = correction.empty() ? "" : correction[0].raw_text();
  if ((op != "+" && op != "-") || !std::ranges::equal(correction.subspan(1), columns(), fits)) {
    throw Error(
        ErrorKind::usage,
        parts_->layout.place + R"(: a correction is "+" or "-", and then a value of each column's type and scale.)");
  }
  for (const Value& value : correction) append_cell(parts_->corrections, value);
  if (parts_->corrections.size() >= transaction_bytes) parts_->write(DatabaseSession::Rest::follows);
}

void DatabaseTable::commit() {
  if (parts_->writing || !parts_->corrections.empty()) parts_->write(DatabaseSession::Rest::none);
}

}  // namespace weir
