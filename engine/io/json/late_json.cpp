#include "io/json/late_json.hpp"

#include <algorithm>

#include "io/json/json_encoder.hpp"
#include "types/time_unit.hpp"

namespace weir {

LateJson::LateJson(const PipelineSpec& spec) : resolution_(spec.time.resolution) {
  for (const SourceSpec& source : spec.sources) {
    if (source.file.epoch_unit.value_or(resolution_) != resolution_ ||
        std::ranges::any_of(source.fields, [](const std::string& field) { return declared_unit(field).has_value(); })) {
      in_other_units_.push_back(source.name);
    }
  }
}

void LateJson::append(const LateRow& late, Bytes& out) const {
  append_json_member(out, '{', "source", late.source);
  if (!late.file.empty()) append_json_member(out, ',', "file", late.file);
  append_json_member(out, ',', "line", late.line);
  append_json_member(out, ',', "watermark", late.watermark);
  // Times are written in the resolution. Read again under the source's own `epoch_unit`, they would be wrong.
  if (std::ranges::find(in_other_units_, late.source) != in_other_units_.end()) {
    append_json_member(out, ',', "epoch_unit", unit_name(resolution_));
  }
  out.append(",\"row\":");
  for (std::size_t i = 0; i < late.row.size(); ++i) {
    append_json_member(out, i == 0 ? '{' : ',', late.row.fields()[i].name, late.row.values()[i]);
  }
  out.append("}}");
}

}  // namespace weir
