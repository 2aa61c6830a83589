#pragma once

#include <algorithm>
#include <string>
#include <vector>
#include <weir/spec.hpp>

namespace weir::cli {

/// The choices of `--from` and `--to`, in the order of `Format`.
[[nodiscard]] inline std::vector<std::string> format_names() { return {"csv", "tsv", "jsonl", "weir"}; }

/// An option that was left out is empty.
[[nodiscard]] inline Format format_named(const std::string& name) {
  const std::vector<std::string> names = format_names();
  return name.empty() ? Format::by_extension : static_cast<Format>(std::ranges::find(names, name) - names.begin() + 1);
}

}  // namespace weir::cli
