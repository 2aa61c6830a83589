#include "connectors/kafka/parcel_parser.hpp"

#include "formats/csv_row.hpp"
#include "formats/json_encoder.hpp"
#include "formats/json_parser.hpp"
#include "formats/lines.hpp"
#include "value/text.hpp"
#include "value/utf8.hpp"

namespace weir::kafka {
namespace {

bool holds(std::string_view text, char letter) noexcept { return text.find(letter) != std::string_view::npos; }
bool holds_line_end(std::string_view text) noexcept { return holds(text, '\n') || holds(text, '\r'); }

}  // namespace

ParcelParser::ParcelParser(const MessageFormat& format, bool erases)
    : format_(format),
      erases_(erases),
      filler_(erases ? format.keys : format.rows),
      parser_(erases ? std::make_unique<JsonParser>(format.keys, format.values) : format.make_row_parser()),
      cell_ends_(erases ? format.key_fields.size() : format.layout.cells) {
  if (!names_utf8(format.rows.file.encoding)) transcoder_.emplace(format.rows.file.encoding, format.rows.name);
}

void ParcelParser::parse(const Parcel& parcel, RowBatch& batch) {
  filler_.start(batch);
  batch.erases = erases_;
  batch.input_bytes = parcel.bytes.size();
  text_.clear();
  lines_.assign(1, 0);
  std::string_view rest = parcel.bytes;
  for (const Parcel::Message& entry : parcel.messages) {
    const std::string_view message = cleaned(rest.substr(0, entry.size_bytes));
    rest.remove_prefix(entry.size_bytes);
    const bool is_header = parcel.first_offset + entry.offset == 0 && !erases_ && format_.is_header(message);
    add_message(is_header ? "" : message);
  }
  if (!text_.empty()) static_cast<void>(parser_->parse({text_.view()}, text_.size(), filler_));
  filler_.finish();
  number_by_offset(parcel, batch);
}

std::string_view ParcelParser::cleaned(std::string_view message) {
  if (transcoder_) {
    raw_.append(message);
    converted_.clear();
    transcoder_->convert(raw_, false, converted_);
    message = converted_.view();
  }
  if (erases_) return message;
  take(message, "\xEF\xBB\xBF");
  while (!message.empty() && is_line_end(message.back())) message.remove_suffix(1);
  return message;
}

void ParcelParser::add_message(std::string_view message) {
  const std::size_t start = text_.size();
  further_lines_ = 0;
  if (message.size() > limits::row_bytes) {
    filler_.reject_too_long(lines_.back(), message);
  } else if (const std::string_view fault = add_text(message); !fault.empty()) {
    text_.truncate(start);
    filler_.reject(lines_.back(), std::string(fault), message);
  }
  text_.append_plain('\n');
  lines_.push_back(lines_.back() + 1 + further_lines_);
}

std::string_view ParcelParser::add_text(std::string_view message) {
  if (erases_) return add_key(message);
  return format_.is_json ? add_json(message) : add_csv(message);
}

std::string_view ParcelParser::add_json(std::string_view message) {
  if (!holds_line_end(message)) {
    text_.append(message);
  } else {
    bool is_in_string = false;
    bool is_escaped = false;
    for (const char letter : message) {
      if (is_in_string && is_line_end(letter)) return "malformed JSON: a line break in a string must be written as \\n";
      if (letter == '"' && !is_escaped) is_in_string = !is_in_string;
      is_escaped = letter == '\\' && !is_escaped;
      text_.append_plain(is_line_end(letter) ? ' ' : letter);
    }
  }
  const std::string_view object = trimmed(text_.view().substr(text_.size() - message.size()));
  if (object.empty() || object.starts_with('{')) return {};
  return "the message is not a JSON object; if the topic holds CSV, set format = \"csv\"";
}

std::string_view ParcelParser::add_csv(std::string_view message) {
  text_.append(message);
  if (!holds(message, '"') && !holds_line_end(message)) return {};
  *text_.room(1) = '\n';
  const std::string_view line(text_.data() + text_.size() - message.size(), message.size() + 1);
  const CsvRow row = split_row({line}, format_.layout.separator, cell_ends_);
  if (row.fault != RowFault::none) return "a quote is not closed, or has text after it: double those inside a cell";
  if (row.extent.bytes < line.size()) return "the message holds more than one row";
  further_lines_ = row.extent.lines - 1;
  return {};
}

/// Spells the key as a JSON object.
std::string_view ParcelParser::add_key(std::string_view key) {
  if (key.empty()) return "the message has neither a payload nor a key, so it names no row to delete";
  if (!is_utf8(key)) return "the key of a message without a payload must be text";
  if (key.starts_with('{') && key.ends_with('}') && holds(key, ':')) return add_json(key);

  const auto name_of = [&](std::size_t part) { return format_.keys.fields[format_.key_fields[part]].name; };
  if (cell_ends_.size() == 1) {
    const bool is_json_string = key.size() >= 2 && key.starts_with('"') && key.ends_with('"') && !holds_line_end(key);
    text_.append("{");
    append_json_string(text_, name_of(0));
    text_.append(":");
    is_json_string ? text_.append(key) : append_json_string(text_, key);
    text_.append("}");
    return {};
  }
  const std::string line = std::string(key) + '\n';
  const CsvRow row = split_row({line}, format_.layout.separator, cell_ends_);
  if (row.cells != cell_ends_.size() || row.extent.bytes < line.size()) {
    return "the key of a message without a payload must be a JSON object, or the key fields as CSV";
  }
  Bytes unescaped;
  for (std::size_t part = 0; part < cell_ends_.size(); ++part) {
    const CsvCell cell = read_cell_text(cell_at(row.text, cell_ends_, part), unescaped);
    append_json_member(text_, part == 0 ? '{' : ',', name_of(part), cell.text);
  }
  text_.append("}");
  return {};
}

void ParcelParser::number_by_offset(const Parcel& parcel, RowBatch& batch) const {
  std::size_t message = 0;
  const auto renumber = [&](std::uint32_t& line) {
    while (lines_[message + 1] <= line) ++message;
    line = parcel.messages[message].offset;
  };
  for (std::uint32_t& line : std::span(batch.lines).first(batch.rows)) renumber(line);
  message = 0;
  for (BadRow& bad : batch.bad_rows) renumber(bad.line);
}

void ParcelParser::whole_row(std::size_t row, std::span<Value> values) {
  parser_->whole_row(text_.view().substr(filler_.start_of(row)), values);
}

std::string ParcelParser::text_of(std::size_t row) {
  return std::string(parser_->first_row(text_.view().substr(filler_.start_of(row))));
}

}  // namespace weir::kafka
