#pragma once

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

/// An empty one is null.
template <typename Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(ordered_json& json, const std::optional<Value>& value) {
    if (value) json = *value;
  }
};

namespace weir::cli {

/// Its members keep their order.
using Json = nlohmann::ordered_json;

/// Drops the digits that are the noise of converting units, and the `.0` of whole numbers.
inline void round_numbers(Json& json) {
  if (json.is_structured()) {
    for (Json& item : json) round_numbers(item);
  } else if (json.is_number_float() && std::isfinite(json.get<double>())) {
    const auto number = json.get<double>();
    json = Json::parse(std::abs(number) < 1 ? fmt::format("{:.6g}", number)
                                            : fmt::format("{:.15g}", std::round(number * 1e6) / 1e6));
  }
}

/// A name or a message may hold bytes that are not UTF-8. They become U+FFFD.
[[nodiscard]] inline std::string document_of(Json json) {
  round_numbers(json);
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace weir::cli
