#pragma once

#include <functional>
#include <vector>

#include "frontend/sql/query_binder.hpp"

namespace weir {

/// Binds the calls with OVER of one SELECT. They wait until they are added to the rows that they read.
class OverBinder {
 public:
  /// Binds a part of a call over those rows.
  using Bind = std::function<Typed(const Syntax&)>;

  OverBinder(QueryBinder& binder, const std::vector<OverSyntax>& named, Bind bind)
      : binder_(binder), named_(named), bind_(std::move(bind)) {}

  Typed bind(const Syntax& syntax);
  void add_to(BoundRows& rows);
  [[nodiscard]] bool empty() const noexcept { return overs_.empty() && ranks_.empty(); }

 private:
  struct Pending {
    relational::Over over;
    std::string_view written;
  };

  [[nodiscard]] const OverSyntax& window_of(const Syntax& syntax) const;
  std::vector<Symbol> partition_of(const OverSyntax& window);
  relational::Over& over_of(const OverSyntax& window);
  Typed bind_rank(const Syntax& call, const OverSyntax& window);
  Typed bind_lag(const Syntax& call, const OverSyntax& window);
  void add_over(BoundRows& rows, Pending& pending);
  void add_rank(BoundRows& rows, relational::Rank rank, std::string_view written) const;

  QueryBinder& binder_;
  const std::vector<OverSyntax>& named_;
  Bind bind_;
  Definitions columns_;
  std::deque<Pending> overs_;
  std::vector<std::pair<relational::Rank, std::string_view>> ranks_;
};

/// Binds the parts of an aggregate call, with or without FILTER, and adds what it computes to `results`.
Typed bind_aggregate_call(QueryBinder& binder, const Syntax& syntax, const OverBinder::Bind& bind,
                          std::vector<NodeId> order, std::map<Symbol, AggregatePlan>& results);

}  // namespace weir
