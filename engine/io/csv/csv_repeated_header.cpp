#include "io/csv/csv_repeated_header.hpp"

#include <algorithm>

#include "plan/input_rules.hpp"
#include "types/limits.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

void drop_empty_last(std::vector<std::u32string>& names) {
  if (!names.empty() && names.back().empty()) names.pop_back();
}

}  // namespace

RepeatedHeader::RepeatedHeader(const InputPlan& input, const CsvLayout& layout, const ValueParser& values)
    : syntax_(layout.separator, input) {
  for (const std::string& name : layout.names) names_.push_back(fold_case(name));
  drop_empty_last(names_);
  // In one column, the name is as likely a value.
  if (names_.size() < 2) {
    names_.clear();
    return;
  }
  sorted_names_ = names_;
  std::ranges::sort(sorted_names_);
  for (const std::string& name : layout.names) {
    // With doubled quotes, a cell is longer than its name.
    if (!name.empty())
      sizes_[initial(name)] |= name.find('"') == std::string::npos ? size_bit(name) : ~std::uint64_t{0};
  }

  bool is_bad_row = false;
  std::vector<FieldType> tried;
  for (std::size_t field = 0; field < input.fields.size(); ++field) {
    if (!layout.columns[field]) continue;
    columns_.push_back(*layout.columns[field]);
    const FieldType type = input.fields[field].type;
    if (is_bad_row || !is_parsed(input, field) || std::ranges::count(tried, type) > 0) continue;
    tried.push_back(type);
    is_bad_row = std::ranges::none_of(layout.names, [&](const std::string& name) {
      Value value;
      return name.empty() || values.spells_null(name) || values.of(field).parse(name, type, value) == Flaw::none;
    });
  }
  if ((!is_bad_row || ignores_errors(input)) && !columns_.empty()) watched_column_ = columns_.front();
}

RepeatedHeader::Match RepeatedHeader::match(std::string_view row) {
  if (names_.empty()) return Match::none;
  take(row, byte_order_mark);
  const std::string line = std::string(row) + '\n';
  cell_ends_.resize(limits::fields);
  const CsvRow split = split_row({line}, syntax_, cell_ends_);
  if (split.cells > cell_ends_.size()) return Match::none;
  std::size_t likely = 0;
  for (std::size_t cell = 0; cell < split.cells; ++cell) likely += may_be_name(cell_at(line, cell_ends_, cell)) ? 1 : 0;
  if (likely < columns_.size()) return Match::none;

  std::vector<std::u32string> cells;
  Bytes unescaped;
  for (std::size_t cell = 0; cell < split.cells; ++cell) {
    cells.push_back(fold_case(trimmed(read_cell_text(cell_at(line, cell_ends_, cell), unescaped, syntax_).text)));
  }
  drop_empty_last(cells);
  const bool is_in_place = cells.size() == names_.size() &&
                           std::ranges::all_of(columns_, [&](std::size_t at) { return cells[at] == names_[at]; });
  std::ranges::sort(cells);
  // A later export may have gained, lost or renamed a column that is not declared.
  const bool names_fields = columns_.size() > 1 && std::ranges::all_of(columns_, [&](std::size_t at) {
                              return std::ranges::binary_search(cells, names_[at]);
                            });
  if (cells != sorted_names_ && !names_fields) return Match::none;
  return is_in_place ? Match::same_columns : Match::other_columns;
}

}  // namespace weir
