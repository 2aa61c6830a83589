#include "io/csv/csv_header.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <weir/error.hpp>

#include "plan/input_rules.hpp"
#include "plan/place.hpp"
#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir {

CsvHeader::CsvHeader(const InputPlan& input, const CsvRow& row, std::span<const std::uint32_t> cell_ends,
                     char separator, Progress above)
    : input_(&input),
      line_(above.lines + 1),
      layout_{.separator = separator,
              .cells = row.cells,
              .columns = std::vector<std::optional<std::size_t>>(input.fields.size()),
              .preamble = {above.bytes + row.extent.bytes, above.lines + row.extent.lines}},
      weight_(row.cells) {
  Bytes unescaped;
  for (std::size_t cell = 0; cell < row.cells; ++cell) {
    names_.emplace_back(
        trimmed(read_cell_text(cell_at(row.text, cell_ends, cell), unescaped, {separator, input}).text));
  }
  match(false);
  match(true);
  for (std::size_t field = 0; field < input.fields.size(); ++field) {
    if (is_parsed(input, field) && !layout_.columns[field]) ++missing_;
  }
}

void CsvHeader::match(bool in_any_case) {
  const auto key_of = [&](const std::string& name) {
    return in_any_case ? fold_case(name) : std::u32string(name.begin(), name.end());
  };
  std::vector<bool> taken(names_.size());
  std::map<std::u32string, std::size_t> wanted;
  for (std::size_t field = 0; field < layout_.columns.size(); ++field) {
    if (const auto column = layout_.columns[field]) {
      taken[*column] = true;
    } else if (is_in_row(*input_, field)) {
      wanted.emplace(key_of(input_->fields[field].name), field);
    }
  }
  for (std::size_t column = 0; column < names_.size(); ++column) {
    const auto entry = taken[column] ? wanted.end() : wanted.find(key_of(names_[column]));
    if (entry == wanted.end()) continue;
    const std::size_t field = entry->second;
    if (!layout_.columns[field]) {
      layout_.columns[field] = column;
      ++found_;
    } else if (is_parsed(*input_, field)) {
      doubled_ = field;
    }
  }
}

bool CsvHeader::is_surely_the_header() const noexcept {
  const std::size_t declared = input_->given_fields();
  return found_ * 2 >= declared && names_.size() >= declared;
}

bool CsvHeader::fits_better_than(const CsvHeader& other) const noexcept {
  const auto rank = [](const CsvHeader& header) {
    return std::tuple(header.names_used_fields(), header.found_, header.weight_);
  };
  return rank(*this) > rank(other);
}

void CsvHeader::weigh_by_width(Lines below, std::span<std::uint32_t> cell_ends) {
  const bool is_title = std::ssize(names_) - std::ranges::count(names_, std::string()) <= 1;
  weight_ = is_title ? 0 : 1;
  // A last column with no name and no value is a trailing separator.
  bool is_trailing = names_.back().empty();
  const std::size_t width = names_.size() - (is_trailing ? 1 : 0);
  // All count down to the same line, so that no row outweighs its header.
  for (std::size_t line = layout_.preamble.lines; !is_title && !below.text.empty() && line < 2 * searched_csv_rows;) {
    const CsvRow row = split_row(below, {layout_.separator, *input_}, cell_ends);
    if (row.fault == RowFault::incomplete) break;
    below.text.remove_prefix(row.extent.bytes);
    line += row.extent.lines;
    if (is_empty_row(row.text, layout_.separator)) continue;
    const bool ends_empty = ends_in_separator(row, cell_ends);
    if (row.cells == names_.size() && !ends_empty) is_trailing = false;
    if (row.cells == width || row.cells == names_.size() || (row.cells == width + 1 && ends_empty)) ++weight_;
  }
  if (is_trailing && !is_title) names_.pop_back();
}

CsvLayout CsvHeader::layout(const std::string& place) const {
  const std::string prefix = place + ":" + std::to_string(line_) + ": ";
  for (std::size_t field = 0; field < input_->fields.size(); ++field) {
    if (!is_parsed(*input_, field) || layout_.columns[field]) continue;
    throw Error(ErrorKind::data, prefix + describe_missing(input_->fields[field].name));
  }
  if (found_ == 0 && !input_->fields.empty())
    throw Error(ErrorKind::data, prefix + describe_missing(input_->fields.front().name));
  if (doubled_) {
    throw Error(ErrorKind::data, prefix + "two columns are named " + quoted_excerpt(input_->fields[*doubled_].name) +
                                     ". Rename one of them.");
  }
  CsvLayout layout = layout_;
  layout.names = names_;
  return layout;
}

std::string CsvHeader::describe_missing(const std::string& name) const {
  constexpr std::size_t most_listed = 40;
  std::string message = "there is no column " + quoted_excerpt(name) + ". The header has ";
  for (std::size_t column = 0; column < std::min(names_.size(), most_listed); ++column) {
    message += (column > 0 ? ", " : "") + quoted_excerpt(names_[column]);
  }
  if (names_.size() > most_listed) message += " and " + std::to_string(names_.size() - most_listed) + " more";
  message += ". ";

  if (names_.front().starts_with('{')) return message + "If this is JSON Lines, set format = \"jsonl\".";
  if (!std::ranges::all_of(names_, is_utf8)) {
    return message + "It is not UTF-8: name the file's encoding, such as encoding = \"windows-1252\".";
  }
  if (const std::string* near = closest(name, names_)) return message + "Did you mean " + quoted_excerpt(*near) + "?";
  if (found_ > 0) return message + "Use one of these names in fields.";
  if (names_.size() == 1 && input_->given_fields() > 1) message += "If that is several columns, set separator. ";
  return message + "If the file has no header, set header = false.";
}

}  // namespace weir
