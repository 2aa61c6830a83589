#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "plan/relational/relation.hpp"

namespace weir {

/// What is known of a relation's rows. A filter that is added above it can change this.
struct Properties {
  SymbolSet columns{};
  /// Rows can be taken back.
  bool has_changes = false;
  /// Columns that never lie below the watermark, so that windows and bounds can go by them.
  SymbolSet times{};
  /// Those of them that come from the clock.
  SymbolSet clocks{};
  /// The `time` of each is one of `times`.
  std::vector<WindowColumns> windows{};

  /// The window whose start and end are both among these.
  [[nodiscard]] const WindowColumns* window_in(const std::vector<Symbol>& symbols) const noexcept;
};

[[nodiscard]] Properties properties_of(const Symbols& symbols, const Relation& relation);

/// How a join is done.
struct JoinShape {
  JoinBound bound = JoinBound::none;
  /// A node over each input.
  std::vector<std::pair<NodeId, NodeId>> key{};
  /// The terms that the key and the bound leave.
  std::vector<NodeId> rest{};
  // If it has a bound.
  Symbol left_time = 0;
  Symbol right_time = 0;
  WithinPlan within{};
};

[[nodiscard]] JoinShape shape_of(const Symbols& symbols, const relational::Join& join, const Properties& left,
                                 const Properties& right);

/// The time that all rows of a partition share, if the rank can wait until that has passed.
[[nodiscard]] std::optional<Symbol> closing_time(const relational::Rank& rank, const Properties& input);
/// How a rank is done. Empty: as a count over the rows so far.
[[nodiscard]] std::optional<RankPlan::When> when_of(const relational::Rank& rank, const Properties& input);

[[nodiscard]] constexpr bool pads_left(MatchKind kind) noexcept {
  return kind == MatchKind::right || kind == MatchKind::full;
}
[[nodiscard]] constexpr bool pads_right(MatchKind kind) noexcept {
  return kind == MatchKind::left || kind == MatchKind::full;
}
[[nodiscard]] constexpr bool writes_right(MatchKind kind) noexcept {
  return kind != MatchKind::semi && kind != MatchKind::anti;
}

}  // namespace weir
