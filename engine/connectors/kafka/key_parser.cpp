#include "connectors/kafka/key_parser.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/csv/csv_row.hpp"
#include "io/json/json_encoder.hpp"
#include "plan/input_rules.hpp"
#include "types/utf8.hpp"

namespace weir::kafka {

KeyParser::KeyParser(const MessageFormat& format, bool erases)
    : format_(format),
      erases_(erases),
      input_(erases ? format.tombstones : format.keys),
      filler_(input_),
      parser_(input_, format.values),
      key_(input_.fields),
      cell_ends_(format.key_parts.size()) {
  if (!names_utf8(input_.file.encoding)) transcoder_.emplace(input_.file.encoding, input_.name);
}

void KeyParser::parse(const MessageChunk& chunk, RowBatch& batch) {
  filler_.start(batch);
  text_.clear();
  is_stray_.clear();
  for (std::uint32_t message = 0; message < chunk.messages.size(); ++message) {
    const std::string_view key = chunk.key_of(chunk.messages[message]);
    const std::size_t start = text_.size();
    text_.append("{");
    std::string fault = add_key(key);
    if (fault.empty()) {
      text_.append("}");
    } else if (erases_ && format_.has_change_events()) {
      text_.truncate(start);
    } else if (filler_.used_fields().empty()) {
      text_.truncate(start + 1);
      text_.append("}");
    } else {
      text_.truncate(start);
      filler_.reject(message, std::move(fault), key);
    }
    text_.append("\n");
  }
  if (!text_.empty()) static_cast<void>(parser_.parse({text_.view()}, text_.size(), filler_));
  filler_.finish();
}

std::string KeyParser::add_key(std::string_view key) {
  using Form = MessageKey::Form;
  if (transcoder_) {
    raw_.append(key);
    converted_.clear();
    transcoder_->convert(raw_, false, converted_);
    key = converted_.view();
  }
  if (input_.sql && input_.sql->has_raw_key && !key.empty()) {
    is_stray_.push_back(false);
    if (!is_utf8(key)) return "the message's key is not UTF-8";
    add_name(format_.key_parts.front());
    append_json_string(text_, key);
    return {};
  }
  const Form form = key_.read(key);
  is_stray_.push_back(form == Form::none || key_.members().size() > cell_ends_.size());
  if (form == Form::unreadable) return std::string(key_.text());
  // The source's key need not be the table's, so only its names can tell.
  const auto is_named = [&](std::size_t field) {
    return std::ranges::count(key_.members(), input_.fields[field].name, &MessageKey::Member::name) > 0;
  };
  if (erases_ && format_.has_change_events() && !std::ranges::all_of(filler_.used_fields(), is_named)) {
    return "the key is not the table's";
  }
  if (form == Form::object) return add_members();
  if (form == Form::none && !erases_) return {};
  if (form == Form::none) return "the message has neither a payload nor a key, so it names no row to delete";

  for (const std::size_t field : filler_.used_fields()) {
    if (std::ranges::count(format_.key_parts, field) > 0) continue;
    return fmt::format("the message has no payload, and its key does not hold {}, so it names no row to delete",
                       quoted_excerpt(input_.fields[field].name));
  }
  if (cell_ends_.size() > 1) {
    const bool is_quoted = form == Form::scalar && key_.text().starts_with('"');
    return add_cells(is_quoted ? key_.text().substr(1, key_.text().size() - 2) : key_.text());
  }
  add_name(format_.key_parts.front());
  form == Form::scalar ? text_.append(key_.text()) : append_json_string(text_, key_.text());
  return {};
}

std::string KeyParser::add_members() {
  for (const std::size_t field : erases_ ? filler_.used_fields() : format_.key_parts) {
    const std::string& name = input_.fields[field].name;
    const MessageKey::Member* member = key_.member_for(
        input_.sql && !input_.sql->fields[field].member.empty() ? input_.sql->fields[field].member : name);
    if (member != nullptr && !member->scalar.empty()) {
      add_name(field);
      text_.append(member->scalar);
    } else if (input_.used[field] && (!input_.sql || erases_)) {
      return fmt::format("the message's key has no value named {}: name the field as the key does",
                         quoted_excerpt(name));
    }
  }
  return {};
}

std::string KeyParser::add_cells(std::string_view cells) {
  const std::string line = std::string(cells) + '\n';
  const CsvRow row = split_row({line}, format_.layout.separator, cell_ends_);
  if (row.cells != cell_ends_.size() || row.extent.bytes < line.size()) {
    return fmt::format("the message's key must be a JSON object, or its {} fields as CSV", cell_ends_.size());
  }
  Bytes unescaped;
  for (std::size_t part = 0; part < cell_ends_.size(); ++part) {
    add_name(format_.key_parts[part]);
    append_json_string(text_, read_cell_text(cell_at(row.text, cell_ends_, part), unescaped).text);
  }
  return {};
}

void KeyParser::add_name(std::size_t field) {
  if (!text_.view().ends_with('{')) text_.append(",");
  append_json_string(text_, input_.fields[field].name);
  text_.append(":");
}

std::string_view KeyParser::spelling(std::size_t row, std::size_t field) {
  return parser_.spelling(text_.view().substr(filler_.start_of(row)), field);
}

void KeyParser::whole_row(std::size_t row, std::span<Value> values) {
  parser_.whole_row(text_.view().substr(filler_.start_of(row)), values);
}

std::string KeyParser::text_of(std::size_t row) {
  return std::string(parser_.first_row(text_.view().substr(filler_.start_of(row))));
}

}  // namespace weir::kafka
