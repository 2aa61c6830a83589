#include "frontend/sql/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "plan/place.hpp"
#include "types/limits.hpp"

namespace weir {
namespace {

const std::string& key_of_option(const Option& option) { return option.key.text; }
const std::string& name_of_definition(const ColumnDefinition& column) { return column.name.text; }

/// Adds to a table what it takes from the one that it is LIKE.
class LikeMerger {
 public:
  LikeMerger(const JobText& job, const TableSyntax& own, const TableSyntax& base) : job_(job), own_(own), base_(base) {
    std::set<std::string> parts;
    for (const auto& [way, part] : own.like_options) {
      if (!parts.insert(part.text).second) job.refuse(part.written, "LIKE names this part twice. Remove one.");
      const bool can_overwrite =
          part.text == "generated" || part.text == "metadata" || part.text == "options" || part.text == "watermarks";
      if (way.text != "overwriting" || can_overwrite) continue;
      job.refuse(way.written, "only GENERATED, METADATA, OPTIONS and WATERMARKS can be overwritten. Use EXCLUDING.");
    }
  }

  [[nodiscard]] TableSyntax merged() const {
    TableSyntax table{own_.name};
    for (const ColumnDefinition& column : base_.columns) {
      if (part_of(column).empty() || takes(part_of(column))) table.columns.push_back(column);
    }
    const auto inherited = std::ssize(table.columns);
    for (const ColumnDefinition& column : own_.columns) {
      const auto end = table.columns.begin() + inherited;
      const auto same = std::ranges::find(table.columns.begin(), end, column.name.text, name_of_definition);
      if (same == end || part_of(column).empty() || part_of(column) != part_of(*same)) {
        table.columns.push_back(column);
        continue;
      }
      require_overwriting(part_of(column), column.name);
      *same = column;
    }
    table.watermark = takes("watermarks") ? base_.watermark : std::nullopt;
    if (own_.watermark && table.watermark) require_overwriting("watermarks", own_.watermark->column);
    if (own_.watermark) table.watermark = own_.watermark;
    table.primary_key = one_of_two(own_.primary_key, base_.primary_key, "constraints");
    table.partitioned_by = one_of_two(own_.partitioned_by, base_.partitioned_by, "partitions");
    if (takes("options")) table.options = base_.options;
    for (const Option& option : own_.options) {
      if (way_for("options") != "including" || !std::ranges::count(base_.options, option.key.text, key_of_option))
        continue;
      require_overwriting("options", option.key);
    }
    table.options.insert(table.options.end(), own_.options.begin(), own_.options.end());
    return table;
  }

 private:
  static std::string_view part_of(const ColumnDefinition& column) noexcept {
    return column.computed ? "generated" : column.metadata ? "metadata" : "";
  }

  [[nodiscard]] std::string_view way_for(std::string_view wanted) const {
    for (const std::string_view name : {wanted, std::string_view("all")}) {
      for (const auto& [way, part] : own_.like_options) {
        if (part.text == name) return way.text;
      }
    }
    return wanted == "options" ? "overwriting" : "including";
  }
  [[nodiscard]] bool takes(std::string_view part) const { return way_for(part) != "excluding"; }

  [[noreturn]] void refuse_clash(const Name& own, std::string_view way, std::string_view part) const {
    std::string words = fmt::format("{} {}", way, part);
    for (char& letter : words) letter = letter >= 'a' ? static_cast<char>(letter - 'a' + 'A') : letter;
    job_.refuse(own.written, fmt::format("the table {} has one already. Remove this, or write LIKE {} ({}).",
                                         in_quotes(base_.name.text), base_.name.text, words));
  }
  void require_overwriting(std::string_view part, const Name& own) const {
    if (way_for(part) != "overwriting") refuse_clash(own, "overwriting", part);
  }
  [[nodiscard]] std::vector<Name> one_of_two(const std::vector<Name>& own, const std::vector<Name>& inherited,
                                             std::string_view part) const {
    if (inherited.empty() || !takes(part)) return own;
    if (!own.empty()) refuse_clash(own.front(), "excluding", part);
    return inherited;
  }

  const JobText& job_;
  const TableSyntax& own_;
  const TableSyntax& base_;
};

/// Returns how many there are, members included.
std::size_t check_column_names(const JobText& job, std::span<const ColumnDefinition> columns) {
  std::set<std::string_view> names;
  std::size_t count = 0;
  for (const ColumnDefinition& column : columns) {
    if (!names.insert(column.name.text).second) {
      job.refuse(column.name.written, fmt::format("{} is declared twice. Remove one.", in_quotes(column.name.text)));
    }
    count += 1 + check_column_names(job, column.members);
    if (count <= limits::fields) continue;
    job.refuse(column.name.written,
               fmt::format("the table is past the limit of {} columns. Declare fewer.", limits::fields));
  }
  return count;
}

const ColumnDefinition& named_column(const JobText& job, const TableSyntax& table, const Name& name) {
  const auto found = std::ranges::find(table.columns, name.text, name_of_definition);
  if (found != table.columns.end()) return *found;
  std::vector<std::string> names;
  for (const ColumnDefinition& column : table.columns) names.push_back(column.name.text);
  job.refuse(name.written, fmt::format("unknown column {}. {}", in_quotes(name.text), suggest(name.text, names)));
}

void check_declared_table(const JobText& job, const TableSyntax& table) {
  if (table.columns.empty()) job.refuse(table.name.written, "the table has no columns. Declare them in brackets.");
  check_column_names(job, table.columns);
  if (table.options.size() > limits::fields) {
    job.refuse(table.name.written,
               fmt::format("the table is past the limit of {} options. Remove some.", limits::fields));
  }
  if (table.watermark) named_column(job, table, table.watermark->column);
  for (const std::vector<Name>* names : {&table.primary_key, &table.partitioned_by}) {
    std::set<std::string_view> seen;
    for (const Name& name : *names) {
      const ColumnDefinition& column = named_column(job, table, name);
      if (!seen.insert(name.text).second) job.refuse(name.written, "this column is named twice. Remove one.");
      if (!column.computed && !column.metadata) continue;
      job.refuse(name.written, "a key or a partition is made of plain columns, not of computed or METADATA ones.");
    }
  }
}

/// Gives the options of Flink's first file connector the names of today's, and keeps the last of each name.
void settle_options(std::vector<Option>& options) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> renamed{{
      {"connector.type", "connector"},
      {"connector.path", "path"},
      {"format.type", "format"},
      {"format.field-delimiter", "csv.field-delimiter"},
      {"format.ignore-first-line", "weir.header"},
  }};
  std::set<std::string> seen{"format.derive-schema"};
  std::vector<Option> kept;
  for (; !options.empty(); options.pop_back()) {
    std::string& key = options.back().key.text;
    for (const auto& [old_name, name] : renamed) {
      if (key == old_name) key = name;
    }
    if (seen.insert(key).second) kept.push_back(std::move(options.back()));
  }
  options.assign(kept.rbegin(), kept.rend());
}

/// About how much there is to copy, in bytes of its text.
std::size_t declared_size(std::span<const ColumnDefinition> columns) {
  std::size_t size = 0;
  for (const ColumnDefinition& column : columns) {
    size += 8 + column.name.text.size() + declared_size(column.members);
    if (column.computed) size += column.computed->written.size();
  }
  return size;
}

}  // namespace

Catalog::Catalog(const JobText& job, std::span<const Statement> statements) : job_(job), settings_(job, statements) {
  for (const Statement& statement : statements) {
    const TableSyntax* declared = std::get_if<TableSyntax>(&statement);
    if (declared == nullptr || (declared->if_not_exists && find(declared->name.text) != nullptr)) continue;
    const Name& name = declared->name;
    if (find(name.text) != nullptr) job.refuse(name.written, "a table of this name is declared above. Rename one.");
    const TableSyntax* base = declared->like ? find(declared->like->text) : nullptr;
    if (declared->like && base == nullptr) {
      const std::string& wanted = declared->like->text;
      job.refuse(declared->like->written,
                 fmt::format("no table {} is declared above. {}", in_quotes(wanted), suggest(wanted, names())));
    }
    check_column_names(job, declared->columns);
    if (base != nullptr) count_copy(*base, declared->like->written);
    TableSyntax& table = tables_.emplace_back(base != nullptr ? LikeMerger(job, *declared, *base).merged() : *declared);
    settle_options(table.options);
    check_declared_table(job, table);
    declared_.emplace(name.text, &table);
  }
}

const TableSyntax* Catalog::find(std::string_view name) const {
  const auto found = declared_.find(name);
  return found == declared_.end() ? nullptr : found->second;
}

std::vector<std::string> Catalog::names() const {
  std::vector<std::string> all;
  for (const auto& [name, table] : declared_) all.push_back(name);
  return all;
}

const TableSyntax& Catalog::with_options(const TableSyntax& table, std::span<const Option> options) {
  if (options.empty()) return table;
  std::vector<std::string> identity{table.name.text};
  for (const auto& [key, value] : options) identity.insert(identity.end(), {key.text, value.text});
  if (const auto known = hinted_.find(identity); known != hinted_.end()) return *known->second;

  count_copy(table, options.front().key.written);
  TableSyntax& copy = tables_.emplace_back(table);
  copy.options.insert(copy.options.end(), options.begin(), options.end());
  settle_options(copy.options);
  copy.name.text += fmt::format("#{}", hinted_.size() + 2);
  hinted_.emplace(std::move(identity), &copy);
  return copy;
}

void Catalog::count_copy(const TableSyntax& table, std::string_view written) {
  copied_bytes_ += declared_size(table.columns) + (table.watermark ? table.watermark->expression.written.size() : 0);
  for (const auto& [key, value] : table.options) copied_bytes_ += 8 + key.text.size() + value.text.size();
  for (const auto* list : {&table.primary_key, &table.partitioned_by}) copied_bytes_ += 8 * list->size();
  if (copied_bytes_ <= limits::pipeline_file_bytes) return;
  job_.refuse(written, "with this copy of a table written out, the job is past the limit of its size. Use fewer.");
}

}  // namespace weir
