#include "reconcile/written.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>
#include <weir/engine.hpp>
#include <weir/error.hpp>
#include <weir/files.hpp>

#include "files.hpp"
#include "lab/common.hpp"
#include "reconcile/reading.hpp"

namespace weir::reconcile {
namespace {

bool is_same_name(const std::string& left, const std::string& right) {
  return strcasecmp(left.c_str(), right.c_str()) == 0;
}

/// One file. A pipeline's has its columns by name. A SQL job's CSV may have no header, or one that repeats a name, and
/// is read by position.
class WrittenFile {
 public:
  WrittenFile(FileSpec file, const Columns& columns, const Workspace& workspace, bool is_for_spreadsheet)
      : file_(std::move(file)),
        shown_(file_.path == "-" ? "standard input" : file_.path),
        layout_(columns.layout),
        columns_(columns.fields.begin(), columns.fields.end() - static_cast<std::ptrdiff_t>(columns.partitions)),
        has_bounds_(columns.window_size > 0) {
    file_.format = format_of(file_);
    has_apostrophes_ = is_for_spreadsheet && is_csv();
    // Text such as "1,5" in one column must not make a float such as 1.234 in another ambiguous.
    if (file_.format == Format::tsv || (is_csv() && layout_.lines)) file_.decimal_mark = '.';
    // Its columns are asked for before its rows.
    if (file_.path == "-" || is_pipe(file_.path)) {
      copy_ = workspace.copy_of(file_.path);
      file_.path = fmt::format("/proc/self/fd/{}", copy_.get());
    }
    if (is_csv()) {
      // How weir writes is known, so none of this is ambiguous.
      const FileSpec lines = layout_.lines.value_or(FileSpec{.quote = true, .escape = false});
      file_.quote = lines.quote;
      file_.escape = lines.escape;
      file_.null = lines.null;
      if (file_.format == Format::csv) file_.separator = lines.separator;
    }
    if (file_.format == Format::debezium_json) {
      declare_events();
    } else if (layout_.lines && is_csv()) {
      declare_by_position();
    } else {
      declare_by_name();
    }
  }

  void read(TimeUnit resolution, const WrittenCallback& on_row) const {
    SourceSpec source = source_with(declared_);
    source.file = file_;
    source.file.epoch_unit = resolution;
    std::vector<Value> values;
    const auto pass_on = [&](std::span<const Value> row, int sign) {
      values.assign(row.begin(), row.begin() + std::ssize(columns_));
      for (Value& value : values) {
        const bool has_one = has_apostrophes_ && value.type() == Type::string && value.raw_text().starts_with('\'');
        if (has_one) value = value.raw_text().substr(1);
      }
      on_row(values, sign);
    };
    PipelineSpec spec = reader_of(std::move(source), selected_, resolution, [&](const RowView& row) {
      const auto line = static_cast<std::uint64_t>(row.values().back().raw_bits());
      if (line == 1 && skips_header_) return;
      // JSON Lines without `op` may have had corrections appended.
      const std::string_view op = has_op_ && !row[columns_.size()].is_null() ? row[columns_.size()].raw_text() : "+";
      if (has_events_) {
        if (op == "d" || op == "u") pass_on(row.values().subspan(columns_.size() + 1), -1);
        if (op != "d") pass_on(row.values(), 1);
        return;
      }
      if (op != "+" && op != "-") refuse(line, "op: this is neither + nor -");
      pass_on(row.values(), op == "+" ? 1 : -1);
    });
    spec.rejects.on_row = [this](const RejectedRow& row) {
      if (row.line != 1 || !skips_header_) refuse(row.line, row.reason);
    };
    Engine(Pipeline(std::move(spec))).finish();
    const bool skips_blanks = columns_.size() > 1 || (!file_.header && columns_.front().type.type == Type::string);
    if (is_csv() && !has_op_ && skips_blanks && !has_bounds_) pass_blank_rows(on_row);
  }

 private:
  [[nodiscard]] bool is_csv() const noexcept { return file_.format == Format::csv || file_.format == Format::tsv; }
  [[nodiscard]] char separator() const noexcept {
    return file_.format == Format::tsv ? '\t' : file_.separator.value_or(',');
  }

  [[noreturn]] void refuse(std::uint64_t line, std::string_view reason) const {
    if (reason.ends_with('.')) reason.remove_suffix(1);
    throw Error(ErrorKind::data, fmt::format("{}:{}: {}. Fix or remove the row.", shown_, line, reason));
  }

  void declare(const std::string& name, FieldType type) {
    declared_.push_back({name, type});
    selected_.push_back(name);
    if (layout_.lines && file_.format == Format::jsonl) file_.optional.push_back(name);
  }

  void declare_by_name() {
    if (file_.format == Format::raw) return declare(columns_.front().name, columns_.front().type);
    const std::vector<Field> found = read_fields(file_);
    const auto has = [](const std::vector<Field>& fields, const std::string& name) {
      return std::ranges::any_of(fields, [&](const Field& one) { return is_same_name(one.name, name); });
    };
    // A job may leave out the members that are null.
    const bool may_lack_some =
        layout_.lines && std::ranges::any_of(columns_, [&](const Field& column) { return has(found, column.name); });
    for (const Field& column : columns_) {
      const std::string name = has_apostrophes_ && has(found, "'" + column.name) ? "'" + column.name : column.name;
      declare(name, column.type);
      if (found.empty() || has(found, name) || may_lack_some) continue;
      throw Error(ErrorKind::data,
                  fmt::format("{}: it has no column \"{}\". Give --against what this output wrote, with its header, or "
                              "name its format with --from.",
                              shown_, name));
    }
    has_op_ = has(found, "op") && !has(columns_, "op");
    if (has_op_) declare("op", {Type::string});
  }

  void declare_events() {
    file_.format = Format::jsonl;
    has_op_ = has_events_ = true;
    for (const Field& column : columns_) declare("after." + column.name, column.type);
    declare("op", {Type::string});
    for (const Field& column : columns_) declare("before." + column.name, column.type);
  }

  void declare_by_position() {
    std::vector<std::string> names;
    for (const Field& column : columns_) names.push_back(column.name);
    const std::vector<std::string> first = first_cells();
    has_op_ = first.size() > names.size() && (layout_.has_changes || is_same_name(first.front(), "op"));
    const auto after_op = first.begin() + (has_op_ ? 1 : 0);
    skips_header_ = std::is_permutation(names.begin(), names.end(), after_op, first.end(), is_same_name);
    file_.header = false;

    // By cell. Only a header can say that they are in another order.
    std::vector<std::optional<FieldType>> types(names.size());
    for (const Field& column : columns_) {
      std::size_t cell = 0;
      while (types[cell] || (skips_header_ && !is_same_name(after_op[cell], column.name))) ++cell;
      types[cell] = column.type;
      selected_.push_back(fmt::format("cell {}", cell + (has_op_ ? 2 : 1)));
    }
    if (has_op_) declare("cell 1", {Type::string});
    for (const std::optional<FieldType>& type : types) {
      declared_.push_back({fmt::format("cell {}", declared_.size() + 1), *type});
    }
  }

  /// Calls `visit(letter, is_quoted)` for each letter of the file.
  template <typename Visit>
  void each_letter(Visit visit) const {
    bool is_quoted = false;
    read_lines(file_, [&](std::string_view block) {
      for (const char letter : block) {
        if (letter == '"' && file_.quote == true) is_quoted = !is_quoted;
        visit(letter, is_quoted);
      }
    });
  }

  [[nodiscard]] std::vector<std::string> first_cells() const {
    std::vector<std::string> cells(1);
    bool has_ended = false;
    char before = 0;
    each_letter([&](char letter, bool is_quoted) {
      has_ended = has_ended || (!is_quoted && (letter == '\n' || letter == '\r'));
      if (has_ended) return;
      if (letter == separator() && !is_quoted) {
        cells.emplace_back();
      } else if (letter != '"' || (is_quoted && before == '"')) {
        cells.back() += letter;
      }
      before = letter;
    });
    for (std::string& cell : cells) cell.erase(0, has_apostrophes_ && cell.starts_with('\'') ? 1 : 0);
    return cells;
  }

  /// A source skips a line of nothing but separators. In an output without window bounds, that is a row of nulls.
  void pass_blank_rows(const WrittenCallback& on_row) const {
    const std::vector<Value> nulls(columns_.size());
    std::size_t separators = 0;
    std::size_t others = 0;
    each_letter([&](char letter, bool is_quoted) {
      if (letter == '\n' && !is_quoted) {
        if (others == 0 && separators + 1 == nulls.size()) on_row(nulls, 1);
        separators = others = 0;
      } else if (letter != '\r') {
        ++(letter == separator() ? separators : others);
      }
    });
  }

  FileSpec file_;
  std::string shown_;
  const OutputLayout& layout_;
  std::vector<Field> columns_;
  bool has_bounds_;
  FileHandle copy_;
  /// What the file has, and of that the columns, then `op`, and then an event's old columns.
  std::vector<Field> declared_;
  std::vector<std::string> selected_;
  bool has_op_ = false;
  bool has_events_ = false;
  bool skips_header_ = false;
  /// An apostrophe at the start of a text is not part of it.
  bool has_apostrophes_ = false;
};

/// From the folder `name=value` in the file's path, where some letters are written as in `%2F`.
std::string partition_of(const std::filesystem::path& file, const std::string& name) {
  for (std::filesystem::path folder = file.parent_path(); folder.has_filename(); folder = folder.parent_path()) {
    const std::string escaped = folder.filename().string();
    std::string text;
    for (std::size_t at = 0; at < escaped.size(); ++at) {
      unsigned code = 0;
      const char* const digits = escaped.data() + at + 1;
      const bool is_code = escaped[at] == '%' && at + 2 < escaped.size() &&
                           std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2;
      text += is_code ? static_cast<char>(code) : escaped[at];
      at += is_code ? 2 : 0;
    }
    if (text.starts_with(name + "=")) return text.substr(name.size() + 1);
  }
  throw Error(ErrorKind::data,
              fmt::format("{}: it is in no folder {}=…. Give --against the folder that this output wrote.",
                          file.string(), name));
}

}  // namespace

void read_written(const FileSpec& file, const Pipeline& pipeline, std::size_t output, const Columns& columns,
                  const Workspace& workspace, const WrittenCallback& on_row) {
  const PipelineSpec& spec = pipeline.spec();
  if (!spec.sql.empty() && !columns.layout.lines) {
    lab::refuse(
        fmt::format("What \"{}\" writes cannot be read back. Write it as JSON, or as CSV with the usual quote "
                    "and escape characters.",
                    spec.outputs[output].name));
  }
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(file.path, ignored);
  std::vector<Value> values;
  for (const std::string& path : is_folder ? list_files(file.path) : std::vector{file.path}) {
    std::vector<std::string> partitions;
    for (const Field& column : std::span(columns.fields).last(columns.partitions)) {
      partitions.push_back(partition_of(path, column.name));
    }
    WrittenFile({.path = path, .format = file.format}, columns, workspace, spec.outputs[output].spreadsheet)
        .read(spec.time.resolution, [&](std::span<const Value> row, int sign) {
          values.assign(row.begin(), row.end());
          for (const std::string& text : partitions) values.emplace_back(std::string_view(text));
          on_row(values, sign);
        });
  }
}

}  // namespace weir::reconcile
