#include "plan/logical/message_fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "plan/logical/steps.hpp"

namespace weir {
namespace {

MessageFields find_message_fields(const KafkaSpec& kafka, const InputPlan& input, const Place& place) {
  MessageFields fields;
  for (const std::string& name : kafka.key_fields) {
    const Place entry = place.at("key_fields").entry(fields.key.size());
    const std::size_t field = declared_field(input, name, entry);
    if (std::ranges::count(fields.key, field) > 0) entry.refuse(in_quotes(name) + " is named twice. Remove one.");
    fields.key.push_back(field);
  }
  if (!kafka.timestamp_field.empty()) {
    const Place key = place.at("timestamp_field");
    const std::size_t field = declared_field(input, kafka.timestamp_field, key);
    if (input.fields[field].type.type != Type::timestamp) {
      key.refuse(fmt::format("this field is no timestamp. Declare it as {}.",
                             in_quotes(input.fields[field].name + ":timestamp")));
    }
    if (std::ranges::count(fields.key, field) > 0) key.refuse("this field is in `key_fields` too. Remove it there.");
    fields.timestamp = field;
  }
  const bool has_cells = input.file.format == Format::csv || input.file.format == Format::tsv;
  if (has_cells && fields.key.size() + (fields.timestamp ? 1 : 0) == input.fields.size()) {
    place.refuse("no field is left for the payload's cells. Add them to `fields`, in their order.");
  }
  return fields;
}

void refuse_message_fields(const std::optional<KafkaSpec>& written, const Place& part) {
  constexpr std::string_view reason = "this says how a message is read, and the topic is written. Remove it.";
  if (written && !written->key_fields.empty()) part.at("kafka").at("key_fields").refuse(reason);
  if (written && !written->timestamp_field.empty()) part.at("kafka").at("timestamp_field").refuse(reason);
}

}  // namespace

MessageFields message_fields_of(const Plan& plan, const InputPlan& input) {
  const auto among = [&](const auto& declared, std::string_view section) -> std::optional<MessageFields> {
    for (std::size_t i = 0; i < declared.size(); ++i) {
      if (declared[i].name != input.name || !declared[i].kafka) continue;
      const Place part = Place(plan.spec).at(section).entry(i, input.name);
      return find_message_fields(*declared[i].kafka, input, part.at("kafka"));
    }
    return std::nullopt;
  };
  const std::optional<MessageFields> of_source = among(plan.spec.sources, "source");
  return of_source ? *of_source : among(plan.spec.tables, "table").value_or(MessageFields());
}

void check_message_fields(const Plan& plan) {
  const PipelineSpec& spec = plan.spec;
  for (const StreamPlan& stream : plan.streams) std::ignore = message_fields_of(plan, stream.input);
  for (const TablePlan& table : plan.tables) std::ignore = message_fields_of(plan, table.input);
  for (std::size_t i = 0; i < spec.outputs.size(); ++i) {
    refuse_message_fields(spec.outputs[i].kafka, Place(spec).at("output").entry(i, spec.outputs[i].name));
  }
  refuse_message_fields(spec.late.kafka, Place(spec).at("late"));
}

}  // namespace weir
