#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "survey/observations.hpp"

namespace weir {

/// What some values are like, taken together.
struct Spread {
  /// Of their cells, on average.
  double bytes = 0;
  double distinct = 1;
};

/// Works out the spread of a plan's expressions from that of the fields that they read, taken to be independent.
class ValueModel {
 public:
  /// The frame of an input, as `AllObservations` numbers them, or if empty the joined frame.
  using Frame = std::optional<std::size_t>;

  ValueModel(const Plan& plan, const AllObservations& seen) : plan_(plan), seen_(seen) {}

  /// Over a run of `rows` rows.
  [[nodiscard]] Spread of(std::span<const NodeId> values, Frame frame, double rows = 1) const;
  [[nodiscard]] Spread of(NodeId value, Frame frame, double rows = 1) const;
  [[nodiscard]] Spread of_field(std::size_t input, std::size_t field, double rows) const;

 private:
  [[nodiscard]] Spread of_cell(NodeId row, std::size_t cell, Frame frame, double rows) const;

  const Plan& plan_;
  const AllObservations& seen_;
};

}  // namespace weir
