#pragma once

#include <string_view>
#include <weir/spec.hpp>

#include "value/text.hpp"

namespace weir {

/// The format that was asked for, else the one that the path's extension names, else CSV.
[[nodiscard]] inline Format format_of(std::string_view path, Format format) noexcept {
  if (format != Format::by_extension) return format;
  const std::size_t dot = path.rfind('.');
  const std::string_view extension = dot == std::string_view::npos ? "" : path.substr(dot);
  if (equal_in_any_case(extension, ".tsv")) return Format::tsv;
  if (equal_in_any_case(extension, ".jsonl") || equal_in_any_case(extension, ".ndjson")) return Format::jsonl;
  if (equal_in_any_case(extension, ".weir")) return Format::weir;
  return Format::csv;
}

}  // namespace weir
