#include "formats/csv_layout.hpp"

#include <algorithm>
#include <weir/error.hpp>

#include "formats/csv_header.hpp"
#include "formats/csv_row.hpp"
#include "formats/format.hpp"
#include "formats/lines.hpp"
#include "value/text.hpp"
#include "value/utf8.hpp"

namespace weir {
namespace {

class LayoutSearch {
 public:
  LayoutSearch(const InputPlan& input, const InputFile& file, const ValueParser& values, Lines head)
      : input_(input), file_(file), values_(values), head_(head), cell_ends_(limits::fields) {
    separators_ = take_separators(input.file, head.text);
    if (head.text.size() < head_.text.size()) skip_line();
  }

  std::optional<CsvLayout> run() {
    skip_empty_rows();
    if (!rest().text.empty()) return input_.file.header ? find_header() : fit_fields();
    if (!head_.more_follows) return CsvLayout{.columns{}, .preamble = at_};
    if (head_.text.size() > limits::row_bytes)
      refuse("there are only empty rows in the first " + row_limit_text() + ".");
    return std::nullopt;
  }

 private:
  [[nodiscard]] Lines rest() const { return {head_.text.substr(at_.bytes), head_.more_follows}; }
  [[nodiscard]] std::string_view line() const { return rest().text.substr(0, find_line_end(rest().text, 0)); }
  void skip_line() { at_ = {next_line(head_.text, at_.bytes), at_.lines + 1}; }
  [[nodiscard]] std::string place() const { return file_.place() + ":" + std::to_string(at_.lines + 1) + ": "; }
  [[noreturn]] void refuse(const std::string& reason) const { throw Error(ErrorKind::data, place() + reason); }

  void skip_empty_rows() {
    const auto is_empty_with = [&](char separator) { return is_empty_row(line(), separator); };
    while (!rest().text.empty() && std::ranges::any_of(separators_, is_empty_with)) skip_line();
  }

  /// The header is the first row that names every used field. What stands above it is a title.
  std::optional<CsvLayout> find_header() {
    std::optional<CsvHeader> closest;
    const Progress first = at_;
    std::size_t tried = 0;
    for (; tried < searched_csv_rows && !rest().text.empty(); ++tried, skip_line(), skip_empty_rows()) {
      bool is_open = false;
      std::optional<CsvHeader> best = read_as_header(is_open);
      if (best && best->names_used_fields()) return best->layout(file_.place());
      if (is_open) return std::nullopt;
      if (best && (!closest || best->fits_better_than(*closest))) closest = std::move(best);
      // Whoever feeds a pipe should hear of a misspelt name at once.
      if (file_.is_live() && closest && closest->is_surely_the_header()) return closest->layout(file_.place());
    }
    if (head_.more_follows && tried < searched_csv_rows && head_.text.size() <= limits::row_bytes) return std::nullopt;
    at_ = first;
    if (!closest) refuse("a quote in the header is not closed, or has text after it. Mend the header.");
    return closest->layout(file_.place());
  }

  /// Tries each separator on the next row. Sets `is_open` if one of them leaves it waiting for a quote to close.
  std::optional<CsvHeader> read_as_header(bool& is_open) {
    std::optional<CsvHeader> best;
    for (const char separator : separators_) {
      const CsvRow row = split_row(rest(), separator, cell_ends_);
      if (row.fault == RowFault::too_long) refuse("the row is longer than the limit of " + row_limit_text() + ".");
      if (row.cells > limits::fields) {
        refuse("the row has " + std::to_string(row.cells) + " cells, and the limit is " +
               std::to_string(limits::fields) + ". Export fewer columns.");
      }
      is_open |= row.fault == RowFault::incomplete;
      if (row.fault != RowFault::none) continue;
      CsvHeader header(input_, row, cell_ends_, separator, at_);
      if (!best || header.fits_better_than(*best)) best = std::move(header);
    }
    return best;
  }

  /// With no header, the separator is the one that fits the fields best.
  std::optional<CsvLayout> fit_fields() {
    CsvLayout layout{.separator = separators_.front(), .cells = input_.fields.size(), .columns{}, .preamble = at_};
    for (std::size_t field = 0; field < layout.cells; ++field) layout.columns.emplace_back(field);
    if (layout.cells == 1 || separators_.size() == 1) return layout;

    std::vector<std::size_t> votes;
    for (const char separator : separators_) votes.push_back(count_votes(separator));
    const auto winner = std::ranges::max_element(votes);
    if (*winner == 0) {
      const bool is_open = split_row(rest(), layout.separator, cell_ends_).fault == RowFault::incomplete;
      return is_open ? std::nullopt : std::optional(layout);
    }
    layout.separator = separators_[winner - votes.begin()];
    // Such rows as `a;1,5` fit both ways.
    if (const auto rival = std::find(winner + 1, votes.end(), *winner); rival != votes.end()) {
      refuse("the rows fit the fields with two separators. Set separator = " + quoted_excerpt({&layout.separator, 1}) +
             " or separator = " + quoted_excerpt({&separators_[rival - votes.begin()], 1}) + ".");
    }
    return layout;
  }

  /// Whether the used cells of the row just split are of their types. An empty cell is of any.
  [[nodiscard]] bool fits_types(std::string_view row, char separator) const {
    ValueParser parser = values_;
    if (separator != ',') parser.allow_decimal_commas(false);
    Bytes unescaped;
    for (std::size_t field = 0; field < input_.fields.size(); ++field) {
      const std::string_view text = read_cell_text(cell_at(row, cell_ends_, field), unescaped).text;
      if (!input_.used[field] || text.empty() || parser.spells_null(text)) continue;
      Value value;
      if (parser.parse(text, input_.fields[field].type, value) == Flaw::malformed) return false;
    }
    return true;
  }

  /// One for each row of the right width, and another if it has the right types.
  std::size_t count_votes(char separator) {
    Lines lines = rest();
    std::size_t votes = 0;
    // How much of a pipe has arrived must not matter.
    for (std::size_t left = file_.is_live() ? 1 : searched_csv_rows; left > 0 && !lines.text.empty(); --left) {
      const CsvRow row = split_row(lines, separator, std::span(cell_ends_).first(input_.fields.size()));
      if (row.fault == RowFault::incomplete) break;
      if (row.cells == input_.fields.size()) votes += fits_types(row.text, separator) ? 2 : 1;
      lines.text.remove_prefix(row.extent.bytes);
    }
    return votes;
  }

  const InputPlan& input_;
  const InputFile& file_;
  const ValueParser& values_;
  Lines head_;
  /// The candidates, the likeliest first.
  std::string separators_;
  Progress at_;
  std::vector<std::uint32_t> cell_ends_;
};

}  // namespace

std::string take_separators(const FileSpec& spec, std::string_view& lines) {
  std::string separators = format_of(spec.path, spec.format) == Format::tsv ? "\t,;|" : ",;\t|";
  std::string_view line = lines.substr(0, find_line_end(lines, 0));
  if (line.size() == 7 && line.starts_with('"') && line.ends_with('"')) line = line.substr(1, 5);
  if (line.size() == 5 && equal_in_any_case(line.substr(0, 4), "sep=") && line.back() != '"') {
    separators = line.substr(4);
    lines.remove_prefix(next_line(lines, 0));
  }
  return spec.separator ? std::string(1, *spec.separator) : separators;
}

std::optional<CsvLayout> find_csv_layout(const InputPlan& input, const InputFile& file, const ValueParser& values,
                                         Lines head) {
  return LayoutSearch(input, file, values, head).run();
}

}  // namespace weir
