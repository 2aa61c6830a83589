#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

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

  /// `stream_rows` is by stream: how many of its rows there are for each joined row. Left out, it is 1.
  /// `partner_counts` is as in `MatchModel`.
  ValueModel(const Plan& plan, const AllObservations& seen, std::vector<double> stream_rows = {},
             std::map<std::size_t, double> partner_counts = {})
      : plan_(plan), seen_(seen), stream_rows_(std::move(stream_rows)), partner_counts_(std::move(partner_counts)) {
    stream_rows_.resize(plan.streams.size(), 1);
  }

  /// Over a run of `rows` rows.
  [[nodiscard]] Spread of(std::span<const NodeId> values, Frame frame, double rows = 1) const;
  [[nodiscard]] Spread of(NodeId value, Frame frame, double rows = 1) const;
  [[nodiscard]] Spread of_field(std::size_t input, std::size_t field, double rows) const;

  /// Of a value over the joined frame.
  [[nodiscard]] bool reads_only_first_stream(NodeId value) const;

 private:
  /// `known` holds the parts that are done, as an expression may read one many times.
  [[nodiscard]] Spread of(NodeId value, Frame frame, double rows, std::map<NodeId, Spread>& known) const;
  [[nodiscard]] Spread of_cell(NodeId row, std::size_t cell, Frame frame, double rows) const;

  const Plan& plan_;
  const AllObservations& seen_;
  std::vector<double> stream_rows_;
  std::map<std::size_t, double> partner_counts_;
};

}  // namespace weir
