#include "io/table_sink.hpp"

#include <algorithm>
#include <array>
#include <clocale>
#include <cwchar>
#include <string>
#include <vector>
#include <weir/error.hpp>

#include "types/code_point.hpp"
#include "types/format.hpp"
#include "types/numbers.hpp"

namespace weir {
namespace {

/// Asks the C library how wide a character is, whatever the program's locale.
class CharacterWidths {
 public:
  CharacterWidths() = default;
  CharacterWidths(const CharacterWidths&) = delete;
  CharacterWidths& operator=(const CharacterWidths&) = delete;
  ~CharacterWidths() {
    if (utf8_ != locale_t{}) freelocale(utf8_);
  }

  /// Of one that is no control. Those that the library does not know are taken to be narrow.
  [[nodiscard]] std::size_t of(char32_t letter) const noexcept {
    if (letter < 0x80 || utf8_ == locale_t{}) return 1;
    const locale_t before = uselocale(utf8_);
    const int width = wcwidth(static_cast<wchar_t>(letter));
    uselocale(before);
    return width < 0 ? 1 : static_cast<std::size_t>(width);
  }

 private:
  locale_t utf8_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", locale_t{});
};

struct Cell {
  std::string text;
  std::size_t width = 0;
};

/// A cell keeps to its line and column.
std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char letter : text) {
    line += letter == '\n' ? "\\n" : letter == '\r' ? "\\r" : letter == '\t' ? "\\t" : std::string_view(&letter, 1);
  }
  return line;
}

class TableSink final : public Sink {
 public:
  TableSink(std::unique_ptr<OutputFile> file, std::span<const Field> columns, bool iso_times)
      : file_(std::move(file)), columns_(columns), iso_times_(iso_times), row_(columns.size()) {
    for (const Field& column : columns) {
      header_.push_back(text_cell(column.name));
      widths_.push_back(header_.back().width);
    }
  }

  [[nodiscard]] const RowEncoder& encoder() const override { return encoder_; }

  void write(std::string_view bytes, std::size_t rows) override {
    for (const char* next = bytes.data(); rows > 0; --rows) {
      next = read_row(next, columns_, row_.data());
      for (std::size_t i = 0; i < row_.size(); ++i) hold(i, cell_of(row_[i]));
      if (held_bytes_ >= page_bytes) write_held();
    }
  }

  void flush() override {
    if (!held_.empty()) write_held();
    file_->flush();
  }

  void close() override {
    write_held();
    file_->close();
  }

  [[nodiscard]] Placement* placement() noexcept override { return file_.get(); }

 private:
  /// Rows are held back up to this much, to learn how wide their columns are.
  static constexpr std::size_t page_bytes = std::size_t{256} * 1024;
  /// A longer cell is written whole, and pushes only its own line out of step.
  static constexpr std::size_t widest_column = 60;

  [[nodiscard]] Cell text_cell(std::string_view text) const {
    Cell cell{escape_controls(on_one_line(text))};
    for (std::string_view rest = cell.text; !rest.empty();) {
      const CodePoint point = first_code_point(rest);
      cell.width += characters_.of(point.value);
      rest.remove_prefix(point.size);
    }
    return cell;
  }

  [[nodiscard]] Cell cell_of(const Value& value) const {
    if (value.type() == Type::string) return text_cell(value.raw_text());
    std::array<char, max_scalar_chars> text{};
    const bool is_iso = iso_times_ && value.type() == Type::timestamp;
    const char* end = is_iso ? write_iso_time(text.data(), value.as_timestamp()) : write_scalar(text.data(), value);
    const auto size = static_cast<std::size_t>(end - text.data());
    return {std::string(text.data(), size), size};
  }

  void hold(std::size_t column, Cell cell) {
    const std::size_t width = std::min(cell.width, widest_column);
    if (width > widths_[column]) {
      // Room to spare for later rows, so that the header is seldom repeated.
      widths_[column] = has_written_ ? std::min(width + 2, widest_column) : width;
      needs_header_ = true;
    }
    held_bytes_ += sizeof cell + cell.text.size();
    held_.push_back(std::move(cell));
  }

  void write_line(std::span<const Cell> cells) {
    std::string line;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string gap(widths_[i] - std::min(widths_[i], cells[i].width), ' ');
      line += is_number(columns_[i].type) ? gap + cells[i].text : cells[i].text + gap;
      line += "  ";
    }
    line.resize(line.find_last_not_of(' ') + 1);
    file_->write(line + '\n');
  }

  void write_held() {
    if (needs_header_) {
      if (has_written_) file_->write("\n");
      write_line(header_);
      std::vector<Cell> rule;
      for (const std::size_t width : widths_) rule.push_back({std::string(width, '-'), width});
      write_line(rule);
    }
    for (std::size_t at = 0; at < held_.size(); at += columns_.size()) write_line({&held_[at], columns_.size()});
    held_.clear();
    held_bytes_ = 0;
    needs_header_ = false;
    has_written_ = true;
  }

  std::unique_ptr<OutputFile> file_;
  std::span<const Field> columns_;
  bool iso_times_;
  RowEncoder encoder_;
  CharacterWidths characters_;
  std::vector<Value> row_;
  std::vector<Cell> header_;
  std::vector<std::size_t> widths_;
  std::vector<Cell> held_;
  std::size_t held_bytes_ = 0;
  bool needs_header_ = true;
  bool has_written_ = false;
};

}  // namespace

std::unique_ptr<Sink> make_table_sink(std::unique_ptr<OutputFile> file, std::span<const Field> columns,
                                      bool iso_times) {
  return std::make_unique<TableSink>(std::move(file), columns, iso_times);
}

}  // namespace weir
