#include "io/json/json_parser.hpp"

#include <algorithm>
#include <array>

#include "io/json/json_changes.hpp"
#include "io/text/lines.hpp"
#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

constexpr std::array<std::pair<std::string_view, TimeUnit>, 4> epoch_units = {
    {{"s", TimeUnit::s}, {"ms", TimeUnit::ms}, {"us", TimeUnit::us}, {"ns", TimeUnit::ns}}};

/// Two fields may read one scalar: `id` and `row.id` of a late row.
constexpr std::size_t most_readings = 2;

}  // namespace

JsonParser::JsonParser(const InputPlan& input, const ValueParser& values)
    : input_(input), shapes_(input), texts_(values), numbers_(values.for_literals()) {
  late_numbers_.emplace_back(FileSpec{.epoch_unit = input.file.epoch_unit});
  for (const auto& [name, unit] : epoch_units) late_numbers_.emplace_back(FileSpec{.epoch_unit = unit});
  for (std::size_t field = 0; field < input.fields.size(); ++field) {
    quick_numbers_.emplace_back(numbers_, input.fields[field].type, input.own_unit(field));
    quick_texts_.emplace_back(texts_, input.fields[field].type, input.own_unit(field));
  }
}

[[gnu::always_inline]] inline bool JsonParser::convert(const Row& row, std::size_t text_size, BatchFiller& filler) {
  for (const std::size_t field : filler.used_fields()) {
    Value value;
    const JsonPlace place = row.places.fields[field];
    const QuickReader& quick = quick_numbers_[field];
    if (place.kind == JsonPlace::Kind::scalar && !row.places.is_envelope) [[likely]] {
      const JsonToken& token = shapes_.tokens()[place.index];
      const bool is_text = quick.type().type == Type::string;
      const bool is_plain = token.kind == (is_text ? JsonKind::string : JsonKind::number);
      if (is_plain && !quick.could_spell_null(token.size)) {
        if (is_text) value = token.text();
        if (is_text || quick.try_read_any(token.text(), value)) {
          filler.column(field).set(filler.next_row(), value);
          continue;
        }
      }
    }
    // All the room at once, so that earlier values stay in place.
    if (unescaped_.empty()) static_cast<void>(unescaped_.room(most_readings * text_size));
    if (!read_value(row, place, field, unescaped_, value)) return false;
    filler.column(field).set(filler.next_row(), value);
  }
  return true;
}

std::optional<Progress> JsonParser::parse(Lines lines, std::size_t stop, BatchFiller& filler) {
  const Progress progress = parse_lines(lines.text, stop, filler);
  parsed_text_ = lines.text.substr(0, progress.bytes);
  filler_ = &filler;
  return progress;
}

bool JsonParser::respell(std::span<const JsonSpelling> spellings) {
  if (std::ranges::equal(spellings, spellings_)) return false;
  spellings_.assign(spellings.begin(), spellings.end());
  shapes_.set_spellings(spellings);
  return true;
}

void JsonParser::parse_again(RowBatch& batch) {
  filler_->start(batch);
  static_cast<void>(parse_lines(parsed_text_, parsed_text_.size(), *filler_));
  filler_->finish();
}

Progress JsonParser::parse_lines(std::string_view text, std::size_t stop, BatchFiller& filler) {
  unescaped_.clear();
  Progress at;
  for (; at.bytes < stop; ++at.lines) {
    const std::size_t start = at.bytes;
    const JsonShapes::Line line = shapes_.read({text.data() + start, text.size() - start});
    const std::string_view row_text(text.data() + start, line.end);
    at.bytes = next_line(text, start + row_text.size());
    filler.reserve(1);
    if (row_text.size() > limits::row_bytes) [[unlikely]] {
      filler.reject_too_long(at.lines, row_text);
    } else if (line.places == nullptr) [[unlikely]] {
      if (!shapes_.fault().empty()) filler.reject(at.lines, shapes_.fault(), row_text);
    } else if (convert({*line.places, row_text}, text.size(), filler)) [[likely]] {
      *filler.next_lines() = at.lines;
      *filler.next_starts() = static_cast<std::uint32_t>(start);
      filler.commit(1);
    } else {
      filler.reject(at.lines, fault_, row_text);
    }
  }
  return at;
}

const ValueParser& JsonParser::parser_for(const JsonPlaces& places, JsonKind kind) const {
  if (!places.is_envelope) return kind == JsonKind::number ? numbers_ : texts_;
  if (places.epoch_unit.kind == JsonPlace::Kind::scalar) {
    for (std::size_t unit = 0; unit < epoch_units.size(); ++unit) {
      if (shapes_.tokens()[places.epoch_unit.index].text() == epoch_units[unit].first) return late_numbers_[unit + 1];
    }
  }
  return late_numbers_[0];
}

bool JsonParser::read_value(const Row& row, JsonPlace place, std::size_t field, Bytes& unescaped, Value& value) {
  const FieldType type = input_.fields[field].type;
  const auto refuse = [&](std::string_view text, const std::string& reason) {
    fault_ = input_.fields[field].name + ": " + reason;
    value = text;
    return false;
  };
  value = Value();
  if (place.kind == JsonPlace::Kind::missing) return true;
  if (place.kind == JsonPlace::Kind::container) {
    const std::string_view text = container_text(row.text, place.index);
    const Flaw flaw = texts_.parse(text, type, value);
    return flaw == Flaw::none || refuse(text, texts_.explain(flaw, text, type));
  }

  const JsonToken& token = shapes_.tokens()[place.index];
  if (token.kind == JsonKind::null) return true;
  const ValueParser& parser = parser_for(row.places, token.kind);
  std::string_view text = token.text();
  if (token.kind == JsonKind::escaped_string) {
    if (!is_utf8(text)) return refuse(text, parser.explain(Flaw::not_utf8, text, type));
    const std::optional<std::string_view> plain = shapes_.outlines().unescape(token);
    if (!plain) return refuse(text, quoted_excerpt(text) + " holds half of a surrogate pair");
    unescaped.append(*plain);
    text = unescaped.view().substr(unescaped.size() - plain->size());
  }
  if (type.type != Type::string) text = trimmed(text);
  if ((text.empty() && type.type != Type::string) || parser.spells_null(text)) return true;
  if (&parser == &texts_ && quick_texts_[field].try_read_any(text, value)) return true;
  const bool names_unit = row.places.epoch_unit.kind == JsonPlace::Kind::scalar;
  const Flaw flaw = parser.parse(text, type, value, names_unit ? std::nullopt : input_.own_unit(field));
  return flaw == Flaw::none || refuse(text, parser.explain(flaw, text, type));
}

std::string_view JsonParser::first_row(std::string_view text) { return text.substr(0, find_line_end(text, 0)); }

std::string_view JsonParser::spelling(std::string_view text, std::size_t field) {
  const JsonPlaces& places = *shapes_.read(text).places;
  if (places.epoch_unit.kind == JsonPlace::Kind::scalar) return {};
  const JsonToken& token = shapes_.tokens()[places.fields[field].index];
  return token.kind == JsonKind::escaped_string ? shapes_.outlines().unescape(token).value_or("") : token.text();
}

void JsonParser::whole_row(std::string_view text, std::span<Value> values) {
  const JsonShapes::Line line = shapes_.read(text);
  const Row row{*line.places, {text.data(), line.end}};
  row_unescaped_.clear();
  static_cast<void>(row_unescaped_.room(most_readings * row.text.size()));
  for (std::size_t field = 0; field < input_.fields.size(); ++field) {
    static_cast<void>(read_value(row, row.places.fields[field], field, row_unescaped_, values[field]));
  }
}

std::unique_ptr<JsonParser> make_json_parser(const InputPlan& input, const ValueParser& values) {
  if (input.file.format == Format::debezium_json) return std::make_unique<ChangeParser>(input, values);
  return std::make_unique<JsonParser>(input, values);
}

}  // namespace weir
