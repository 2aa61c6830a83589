#include "io/csv/csv_layout.hpp"

#include <algorithm>
#include <weir/error.hpp>

#include "io/csv/csv_header.hpp"
#include "io/csv/csv_repeated_header.hpp"
#include "io/csv/csv_row.hpp"
#include "io/format.hpp"
#include "io/text/lines.hpp"
#include "plan/input_rules.hpp"
#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

/// The separators that an input may have, the likeliest first. Removes a first line that names one, as `sep=;` does.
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

class LayoutSearch {
 public:
  LayoutSearch(const InputPlan& input, const InputFile& file, const ValueParser& values, Lines head)
      : input_(input), file_(file), values_(values), head_(head), cell_ends_(limits::fields + 1) {
    separators_ = take_separators(input.file, head.text);
    if (head.text.size() < head_.text.size()) skip_line();
  }

  std::optional<CsvLayout> run() {
    const bool is_by_position = input_.sql && !input_.file.header;
    if (!is_by_position || !keeps_empty_rows(input_)) skip_empty_rows();
    if (!rest().text.empty()) {
      if (is_by_position) return fit_table();
      std::optional<CsvLayout> layout = input_.file.header ? find_header() : fit_fields();
      return layout && fit_first_rows(*layout) ? layout : std::nullopt;
    }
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
      if (best && best->names_used_fields()) {
        CsvLayout layout = best->layout(file_.place());
        if (are_rows(head_.text.substr(first.bytes, at_.bytes - first.bytes), layout)) {
          refuse(
              "this is the header, but the lines above it read as rows, not as a title. Move it to the top, or "
              "remove those lines.");
        }
        return layout;
      }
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

  /// Whether the lines above a header are data, as in a file that was sorted with its header.
  bool are_rows(std::string_view lines, const CsvLayout& layout) {
    const CsvSyntax syntax(layout.separator, input_);
    const auto is_filled = [&](const CsvRow& row, std::size_t column) {
      return !trimmed(cell_at(row.text, cell_ends_, column)).empty();
    };
    std::size_t full_rows = 0;
    bool has_typed_value = false;
    while (!lines.empty()) {
      const CsvRow row = split_row({lines}, syntax, cell_ends_);
      lines.remove_prefix(row.extent.bytes);
      if (is_empty_row(row.text, layout.separator)) continue;
      if (row.cells != layout.cells || !fits(layout, syntax, row)) return false;
      std::size_t filled = 0;
      for (std::size_t column = 0; column < row.cells; ++column) filled += is_filled(row, column) ? 1 : 0;
      if (filled > 1 && filled == row.cells) ++full_rows;
      for (std::size_t field = 0; field < input_.fields.size(); ++field) {
        has_typed_value |= is_parsed(input_, field) && input_.fields[field].type.type != Type::string &&
                           is_filled(row, layout.columns[field].value());
      }
    }
    // Any one line of text may be a title.
    return has_typed_value || full_rows > 1;
  }

  /// Of the row just split.
  [[nodiscard]] bool fits(const CsvLayout& layout, CsvSyntax syntax, const CsvRow& row) const {
    ValueParser parser = values_;
    if (syntax.separator != ',') parser.allow_decimal_commas(false);
    return fits_types(input_, layout, parser, syntax, row.text, cell_ends_);
  }

  /// Tries each separator on the next row. Sets `is_open` if one of them leaves it waiting for a quote to close.
  std::optional<CsvHeader> read_as_header(bool& is_open) {
    std::optional<CsvHeader> best;
    for (const char separator : separators_) {
      const CsvRow row = split_row(rest(), {separator, input_}, cell_ends_);
      // With no fields to end it, the search goes on through rows of data.
      if (input_.fields.empty() && at_.lines > 0 && (row.fault != RowFault::none || row.cells > limits::fields))
        continue;
      if (row.fault == RowFault::too_long) refuse("the row is longer than the limit of " + row_limit_text() + ".");
      if (row.cells > limits::fields) {
        refuse("the row has " + std::to_string(row.cells) + " cells, and the limit is " +
               std::to_string(limits::fields) + ". Export fewer columns.");
      }
      is_open |= row.fault == RowFault::incomplete;
      if (row.fault != RowFault::none) continue;
      CsvHeader header(input_, row, cell_ends_, separator, at_);
      if (input_.fields.empty())
        header.weigh_by_width({rest().text.substr(row.extent.bytes), head_.more_follows}, cell_ends_);
      if (!best || header.fits_better_than(*best)) best = std::move(header);
    }
    return best;
  }

  /// A SQL table's cells go by position. A row that spells the columns' names is its header, if none before it fits
  /// them.
  std::optional<CsvLayout> fit_table() {
    const Progress first = at_;
    for (std::size_t tried = 0; tried < searched_csv_rows && !rest().text.empty(); ++tried, skip_line()) {
      for (const char separator : separators_) {
        CsvLayout layout = layout_by_position(input_, separator);
        const CsvRow row = split_row(rest(), {separator, input_}, cell_ends_);
        if (row.fault == RowFault::incomplete && separator == separators_.front()) return std::nullopt;
        if (row.fault == RowFault::comment || is_empty_row(row.text, separator)) break;
        if (row.fault == RowFault::none && take_names(row, layout)) return layout;
        layout.preamble = first;
        // Flink reads any row where errors are ignored, and never looks for another separator.
        const bool is_row =
            ignores_errors(input_) || (row.cells == layout.cells && fits(layout, {separator, input_}, row));
        if (is_row && !ignores_errors(input_) && may_be_title(row, separator)) break;
        if (is_row && separator == separators_.front()) return layout;
        if (is_row) return at_ = first, fit_fields();
      }
    }
    const bool may_wait = rest().text.empty() && head_.more_follows && head_.text.size() <= limits::row_bytes;
    at_ = first;
    return may_wait ? std::nullopt : fit_fields();
  }

  /// Of the row just split: a spreadsheet pads a title with separators.
  [[nodiscard]] bool may_be_title(const CsvRow& row, char separator) const {
    return row.cells > 2 && is_empty_row(row.text.substr(cell_at(row.text, cell_ends_, 0).size()), separator);
  }

  /// If the row just split is a header, puts it into the layout.
  bool take_names(const CsvRow& row, CsvLayout& layout) const {
    CsvLayout named = layout;
    for (std::size_t field = 0; field < input_.fields.size(); ++field) {
      if (layout.columns[field]) named.names.push_back(input_.fields[field].name);
    }
    const RepeatedHeader::Match match = RepeatedHeader(input_, named, values_).match(row.text);
    if (match == RepeatedHeader::Match::other_columns) {
      refuse(
          "this header has the table's columns in another order, or others too, and CSV is read by position. "
          "Declare the columns as the file has them, or set 'weir.header' = 'true' to find them by name.");
    }
    Bytes unescaped;
    const bool is_lone_name =
        layout.cells == 1 && row.cells == 1 &&
        fold_case(trimmed(read_cell_text(row.text, unescaped, {layout.separator, input_}).text)) ==
            fold_case(named.names[0]);
    if (match == RepeatedHeader::Match::none && !is_lone_name) return false;
    layout = std::move(named);
    layout.preamble = {at_.bytes + row.extent.bytes, at_.lines + row.extent.lines};
    return true;
  }

  /// With no header, the separator is the one that fits the fields best. Rows vote only until one leads with a
  /// well-typed row, so that a pipe need not wait for more and a file reads like it.
  std::optional<CsvLayout> fit_fields() {
    CsvLayout layout = layout_by_position(input_, separators_.front());
    layout.preamble = at_;
    if (layout.cells == 1 || separators_.size() == 1) return layout;

    std::vector<Lines> unread(separators_.size(), rest());
    std::vector<std::size_t> votes(separators_.size());
    const bool may_wait = head_.more_follows && head_.text.size() <= limits::row_bytes;
    for (std::size_t rows = 0; rows < searched_csv_rows; ++rows) {
      std::optional<std::size_t> well_typed;
      for (std::size_t i = 0; i < separators_.size(); ++i) {
        const std::optional<std::size_t> vote = take_vote(layout, separators_[i], unread[i]);
        if (!vote && may_wait) return std::nullopt;
        votes[i] += vote.value_or(0);
        if (vote == 2U && (!well_typed || votes[i] > votes[*well_typed])) well_typed = i;
      }
      const auto keeps_up = [&](std::size_t count) { return count >= votes[*well_typed]; };
      if (well_typed && std::ranges::count_if(votes, keeps_up) == 1) break;
    }
    const auto winner = std::ranges::max_element(votes);
    layout.separator = separators_[winner - votes.begin()];
    // Such rows as `a;1,5` fit both ways.
    if (const auto rival = std::find(winner + 1, votes.end(), *winner); *winner > 0 && rival != votes.end()) {
      refuse("the rows fit the fields with two separators. Set separator = " + quoted_excerpt({&layout.separator, 1}) +
             " or separator = " + quoted_excerpt({&separators_[rival - votes.begin()], 1}) + ".");
    }
    return layout;
  }

  /// Takes a row: one vote if it has the right width, and another for the right types. Empty if no row is whole yet.
  std::optional<std::size_t> take_vote(const CsvLayout& layout, char separator, Lines& lines) {
    if (lines.text.empty()) return std::nullopt;
    const CsvSyntax syntax(separator, input_);
    const std::span ends = std::span(cell_ends_).first(layout.cells + 1);
    const CsvRow row = split_row(lines, syntax, ends);
    if (row.fault == RowFault::incomplete) return std::nullopt;
    lines.text.remove_prefix(row.extent.bytes);
    const bool has_width = row.cells == layout.cells || (row.cells == layout.cells + 1 && ends_in_separator(row, ends));
    if (!has_width || is_empty_row(row.text, separator)) return 0;
    return fits(layout, syntax, row) ? 2 : 1;
  }

  /// Sees whether a separator ends the header alone, or the rows alone. False if it takes more rows. One row that says
  /// so could just be a bad one, so it takes two before any of the stated width.
  bool fit_first_rows(CsvLayout& layout) {
    using Trailing = CsvLayout::Trailing;
    RepeatedHeader header(input_, layout, values_);
    const std::size_t stated = layout.cells;
    std::size_t rows = 0;
    const std::span ends = std::span(cell_ends_).first(stated + 1);
    for (Lines lines{head_.text.substr(layout.preamble.bytes), head_.more_follows}; !lines.text.empty();) {
      const CsvRow row = split_row(lines, {layout.separator, input_}, ends);
      if (row.fault == RowFault::incomplete) return false;
      lines.text.remove_prefix(row.extent.bytes);
      if (is_empty_row(row.text, layout.separator) || header.match(row.text) != RepeatedHeader::Match::none) continue;
      if (row.cells == stated) {
        layout.cells = stated;
        layout.trailing = Trailing::neither;
        return true;
      }
      const bool is_longer = row.cells == stated + 1 && ends_in_separator(row, ends);
      const bool is_shorter = row.cells > 0 && row.cells + 1 == layout.names.size() && layout.names.back().empty();
      if (row.cells == layout.cells || ++rows == searched_csv_rows) return true;
      if (!is_longer && !is_shorter) continue;
      layout.cells = row.cells;
      layout.trailing = is_longer ? Trailing::rows : Trailing::header;
    }
    return !head_.more_follows || head_.text.size() > limits::row_bytes;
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

CsvLayout layout_by_position(const InputPlan& input, char separator) {
  CsvLayout layout{.separator = separator, .cells = 0, .columns{}, .preamble{}};
  for (std::size_t field = 0; field < input.fields.size(); ++field) {
    layout.columns.push_back(is_in_row(input, field) ? std::optional(layout.cells++) : std::nullopt);
  }
  return layout;
}

bool keeps_empty_rows(const InputPlan& input) noexcept {
  if (!input.sql || input.time_field) return false;
  const auto is_no_text = [](const SqlField& field) {
    return field.source == FieldSource::row && field.type.kind != SqlType::Kind::string;
  };
  return input.sql->ignores_errors || std::ranges::count(input.file.null, "") > 0 ||
         std::ranges::none_of(input.sql->fields, is_no_text);
}

bool fits_types(const InputPlan& input, const CsvLayout& layout, const ValueParser& values, CsvSyntax syntax,
                std::string_view row, std::span<const std::uint32_t> cell_ends) {
  Bytes unescaped;
  for (std::size_t field = 0; field < input.fields.size(); ++field) {
    if (!is_parsed(input, field)) continue;
    const CsvCell cell = read_cell_text(cell_at(row, cell_ends, layout.columns[field].value()), unescaped, syntax);
    if (cell.text.empty() || cell.text == "\\N" || values.spells_null(cell.text)) continue;
    Value value;
    if (values.of(field).parse(cell.text, input.fields[field].type, value, input.own_unit(field)) == Flaw::malformed)
      return false;
  }
  return true;
}

std::optional<CsvLayout> find_csv_layout(const InputPlan& input, const InputFile& file, const ValueParser& values,
                                         Lines head) {
  return LayoutSearch(input, file, values, head).run();
}

}  // namespace weir
