#include "reconcile/written.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <vector>
#include <weir/engine.hpp>
#include <weir/error.hpp>
#include <weir/files.hpp>

#include "lab/common.hpp"
#include "reconcile/reading.hpp"

namespace weir::reconcile {

WrittenFile::WrittenFile(FileSpec file, const Columns& columns, const Workspace& workspace, bool is_for_spreadsheet)
    : file_(std::move(file)),
      shown_(file_.path == "-" ? "standard input" : file_.path),
      columns_(columns.fields.begin(), columns.fields.end()),
      has_bounds_(columns.window_size > 0) {
  file_.format = format_of(file_);
  has_apostrophes_ = is_for_spreadsheet && (file_.format == Format::csv || file_.format == Format::tsv);
  // Text such as "1,5" in one column must not make a float such as 1.234 in another ambiguous.
  if (file_.format == Format::tsv) file_.decimal_mark = '.';
  if (file_.path == "-" || is_pipe(file_.path)) copy_pipe(workspace);
  check_columns();
}

void WrittenFile::copy_pipe(const Workspace& workspace) {
  copy_ = workspace.copy_of(file_.path);
  file_.path = fmt::format("/proc/self/fd/{}", copy_.get());
}

void WrittenFile::check_columns() {
  const std::vector<Field> found = read_fields(file_);
  const auto has = [&](const std::string& name) {
    return std::ranges::any_of(found,
                               [&](const Field& one) { return strcasecmp(one.name.c_str(), name.c_str()) == 0; });
  };
  has_op_ = has("op") &&
            std::ranges::none_of(columns_, [](const Field& one) { return strcasecmp(one.name.c_str(), "op") == 0; });
  for (Field& column : columns_) {
    if (has_apostrophes_ && has("'" + column.name)) column.name.insert(0, 1, '\'');
    if (found.empty() || has(column.name)) continue;
    throw Error(ErrorKind::data,
                fmt::format("{}: it has no column \"{}\". Give --against what this output wrote, with its header, or "
                            "name its format with --from.",
                            shown_, column.name));
  }
}

bool WrittenFile::is_bare_csv() const noexcept {
  return !has_op_ && (file_.format == Format::csv || file_.format == Format::tsv);
}

void WrittenFile::read(TimeUnit resolution, const WrittenCallback& on_row) const {
  SourceSpec source = source_with(columns_);
  source.file = file_;
  // How weir writes is known, so none of this is ambiguous.
  source.file.epoch_unit = resolution;
  if (file_.format == Format::csv || file_.format == Format::tsv) {
    source.file.quote = true;
    source.file.escape = false;
  }
  std::vector<std::string> names;
  for (const Field& column : columns_) names.push_back(column.name);
  if (has_op_) {
    source.fields.emplace_back("op:string");
    names.emplace_back("op");
  }
  const auto refuse = [this](std::uint64_t line, std::string_view reason) {
    if (reason.ends_with('.')) reason.remove_suffix(1);
    throw Error(ErrorKind::data, fmt::format("{}:{}: {}. Fix or remove the row.", shown_, line, reason));
  };
  std::vector<Value> values;
  PipelineSpec spec = reader_of(std::move(source), names, resolution, [&](const RowView& row) {
    // JSON Lines without `op` may have had corrections appended.
    const std::string_view op = has_op_ && !row[columns_.size()].is_null() ? row[columns_.size()].raw_text() : "+";
    if (op != "+" && op != "-") refuse(row.values().back().raw_bits(), "op: this is neither + nor -");
    values.assign(row.begin(), row.begin() + std::ssize(columns_));
    for (Value& value : values) {
      const bool has_one = has_apostrophes_ && value.type() == Type::string && value.raw_text().starts_with('\'');
      if (has_one) value = value.raw_text().substr(1);
    }
    on_row(values, op == "+" ? 1 : -1);
  });
  spec.rejects.on_row = [&](const RejectedRow& row) { refuse(row.line, row.reason); };
  Engine(Pipeline(std::move(spec))).finish();
  if (is_bare_csv() && columns_.size() > 1 && !has_bounds_) pass_blank_rows(on_row);
}

/// A source skips a line of nothing but separators. In an output without window bounds, that is a row of nulls.
void WrittenFile::pass_blank_rows(const WrittenCallback& on_row) const {
  const std::vector<Value> nulls(columns_.size());
  const char separator = file_.format == Format::tsv ? '\t' : ',';
  bool is_quoted = false;
  std::size_t separators = 0;
  std::size_t others = 0;
  read_lines(file_, [&](std::string_view block) {
    for (const char letter : block) {
      if (letter == '"') is_quoted = !is_quoted;
      if (letter == '\n' && !is_quoted) {
        if (others == 0 && separators + 1 == nulls.size()) on_row(nulls, 1);
        separators = others = 0;
      } else if (letter != '\r') {
        ++(letter == separator ? separators : others);
      }
    }
  });
}

}  // namespace weir::reconcile
