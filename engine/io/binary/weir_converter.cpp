#include "io/binary/weir_converter.hpp"

#include "types/format.hpp"
#include "types/text.hpp"

namespace weir::binary {

bool Converter::changes(FieldType stored, FieldType declared) const noexcept {
  return stored != declared || (stored.type == Type::string && !text_parser_.null_spellings().empty());
}

FieldType Converter::wish(FieldType declared, std::optional<TimeUnit> unit) const noexcept {
  const NumberStyle style = text_parser_.number_style();
  if (!text_parser_.null_spellings().empty() || style.decimal_mark != '.' || style.thousands_mark != 0) return {};
  const bool is_epoch = declared.type == Type::timestamp && text_parser_.epoch_places(declared, unit) == 0U;
  return is_epoch || is_int_or_decimal(declared) ? declared : FieldType{};
}

void Converter::convert(std::span<Value> values, const Field& declared, std::optional<TimeUnit> unit, Bytes& text,
                        Misfits& misfits) const {
  const FieldType type = declared.type;
  char* to = text.room(values.size() * (max_scalar_chars + sizeof(Int128)));
  for (std::size_t row = 0; row < values.size(); ++row) {
    Value& value = values[row];
    if (value.is_null()) continue;
    const bool is_text = value.type() == Type::string;
    std::string_view spelled = value.raw_text();
    if (!is_text) {
      spelled = {to, write_scalar(to, value)};
      to += spelled.size();
    } else if (text_parser_.spells_null(spelled) || (type.type != Type::string && trimmed(spelled).empty())) {
      value = {};
      continue;
    }

    const ValueParser& parser = is_text ? text_parser_ : number_parser_;
    Flaw flaw = Flaw::none;
    if (value.type() != Type::timestamp || type.type != Type::timestamp) {
      Int128 wide = 0;
      flaw = parser.parse(spelled, type, value, unit, &wide);
      if (flaw == Flaw::none && value.is_wide()) {
        value = Value::from_text(type, {to, value.raw_text().size()});
        to = store(to, wide);
      }
    } else if (const auto ticks = rescale(value.raw_bits(), value.scale(), type.scale)) {
      value = Value::from_bits(type, *ticks);
    } else {
      flaw = Flaw::out_of_range;
    }
    if (flaw == Flaw::none) continue;
    value = spelled;
    misfits.try_emplace(row, declared.name + ": " + parser.explain(flaw, spelled, type));
  }
}

}  // namespace weir::binary
