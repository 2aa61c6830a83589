#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.hpp"

namespace weir::test {

using Settings = std::vector<std::string>;

/// A pipeline file with the named inputs of a fixed set (streams a, b and c, tables t and u), each joined in that order
/// on its field `k`, a window of 10 s and the output "out" that selects `a.k`.
[[nodiscard]] std::string pipeline_text(std::string_view inputs);
/// That file, loaded with these `--set` overrides.
[[nodiscard]] PipelineSpec spec_of(std::string_view inputs, const Settings& settings = {});
[[nodiscard]] Plan planned(std::string_view inputs, const Settings& settings = {});

// A node as text, such as `less(x, 5)` in an input frame, `less(a.x, 5)` in the joined frame and `less(#2, 5)` in a
// group frame. An absent one is empty.
[[nodiscard]] std::string in_input(const Plan& plan, std::size_t stream, std::optional<NodeId> id);
[[nodiscard]] std::string in_joined(const Plan& plan, std::optional<NodeId> id);
[[nodiscard]] std::string in_group(const Plan& plan, std::optional<NodeId> id);

}  // namespace weir::test
