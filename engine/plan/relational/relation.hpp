#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "expr/graph.hpp"
#include "plan/physical/row_operators.hpp"

// A query of any number of stages, as a tree of relational operators.
//
// A column is a *symbol*: an `Op::column` node whose index no other column of the tree has. An operator passes on the
// symbols of its inputs unless it says otherwise, so nothing is renumbered when a filter moves or a column is dropped.

namespace weir {

using Symbol = NodeId;
using SymbolSet = std::set<Symbol>;
/// Symbols, and what each stands for.
using Definitions = std::map<Symbol, NodeId>;

struct Relation;
using RelationPtr = std::unique_ptr<Relation>;

/// The symbols that say which window a row is in.
struct WindowColumns {
  Symbol start = 0;
  Symbol end = 0;
  /// Its last instant.
  Symbol time = 0;
  /// `end` is an instant too, and not what a zone's clocks show.
  bool ends_at_instant = true;

  friend bool operator==(const WindowColumns&, const WindowColumns&) = default;
};

namespace relational {

/// The rows of a stream.
struct Scan {
  std::size_t stream = 0;
  /// For each field of its input frame.
  std::vector<Symbol> fields{};
  Symbol arrival = 0;
  /// When the row was read, and how to tell that in a job that goes by event time.
  Symbol clock = 0;
  NodeId now = 0;
  std::optional<Symbol> event_time{};
  // Over the fields: as in `TableInput`.
  std::optional<NodeId> is_retraction{};
  std::optional<NodeId> is_replaced{};
  /// Set by `find_time_uses`.
  bool is_timed = false;
};

/// The rows that a pipeline file's joins find. Its definitions are nodes of the plan, over the joined frame.
struct Joined {
  Definitions columns{};
  std::optional<Symbol> event_time{};
  /// How far that may lie below the watermark.
  std::int64_t delay = 0;
};

/// Adds columns.
struct Project {
  Definitions columns{};
};

struct Filter {
  /// In the order in which they are tested.
  std::vector<NodeId> terms{};
};

/// Has only its own symbols.
struct Union {
  std::vector<Symbol> columns{};
  /// By input: what each of them is there.
  std::vector<std::vector<Symbol>> inputs{};
};

/// Has each row once for each of its windows, or in its session.
struct Windows {
  /// The event time or clock that they go by.
  Symbol time = 0;
  /// Its nodes read `time`.
  WindowsPlan grid{};
  /// Makes sessions, in place of the grid.
  std::optional<std::int64_t> gap{};
  std::vector<Symbol> partition_by{};
  /// The longest that a window of the grid lasts.
  std::int64_t span = 0;
  /// How far `columns.time` lies before the end.
  std::int64_t last_step = 1;

  /// The bounds of the grid's window or of the session.
  Symbol first = 0;
  Symbol last = 0;
  WindowColumns columns{};
  /// Of `columns`, over those two.
  Definitions bounds{};
  std::string description{};
};

/// Has only `group_by` and its results. If those hold a row's window, it writes each group once, when that closes.
struct Aggregate {
  std::vector<Symbol> group_by{};
  std::map<Symbol, AggregatePlan> results{};
};

/// Its key and its bound follow from its terms: see `shape_of`.
struct Join {
  MatchKind kind = MatchKind::inner;
  std::vector<NodeId> terms{};
  /// Parts of the key in which null matches null.
  std::vector<std::pair<Symbol, Symbol>> alike{};

  /// For a temporal join, whose right input is the versions.
  struct AsOf {
    Symbol left_time = 0;
    Symbol right_time = 0;
    std::vector<Symbol> key{};
  };
  std::optional<AsOf> as_of{};
};

struct Order {
  Symbol column = 0;
  bool descending = false;
  bool nulls_first = true;

  friend bool operator==(const Order&, const Order&) = default;
};

/// Adds each row's place among those of its partition, and keeps those from `first` to `last`.
struct Rank {
  std::vector<Symbol> partition_by{};
  /// Empty: in the order in which they come.
  std::vector<Order> order{};
  /// The row that came last has place 1, whatever `order` says.
  bool keeps_last = false;
  std::vector<Order> tie_breaks{};
  RankPlan::Numbering numbering = RankPlan::Numbering::row_number;
  Symbol place = 0;
  std::int64_t first = 1;
  std::optional<std::int64_t> last{};
};

/// Adds aggregates of the rows that lead up to each row. With none, it only puts rows in the order of `time`.
struct Over {
  std::vector<Symbol> partition_by{};
  /// Left out: in the order in which they come.
  std::optional<Symbol> time{};
  std::vector<Symbol> tie_breaks{};
  bool counts_rows = false;
  std::optional<std::int64_t> preceding{};
  std::map<Symbol, AggregatePlan> results{};
  std::map<Symbol, OverPlan::Lag> lags{};
};

}  // namespace relational

struct Relation {
  std::variant<relational::Scan, relational::Joined, relational::Project, relational::Filter, relational::Union,
               relational::Windows, relational::Aggregate, relational::Join, relational::Rank, relational::Over>
      kind;
  std::vector<RelationPtr> inputs{};
  /// What a message about it points to.
  std::string_view written{};

  template <typename Kind>
  [[nodiscard]] Kind* as() noexcept {
    return std::get_if<Kind>(&kind);
  }
  template <typename Kind>
  [[nodiscard]] const Kind* as() const noexcept {
    return std::get_if<Kind>(&kind);
  }
};

[[nodiscard]] inline bool passes_rows_on(const Relation& relation) noexcept {
  return relation.as<relational::Project>() != nullptr || relation.as<relational::Filter>() != nullptr;
}

template <typename Kind, typename... Inputs>
[[nodiscard]] RelationPtr make_relation(Kind kind, std::string_view written, Inputs... inputs) {
  auto relation = std::make_unique<Relation>(Relation{std::move(kind), {}, written});
  (relation->inputs.push_back(std::move(inputs)), ...);
  return relation;
}

/// The graph that a tree's nodes are in, and its symbols.
class Symbols {
 public:
  Graph graph;

  /// `name` is for people.
  Symbol add(FieldType type, std::string name);
  /// A symbol for the node, which `columns` then defines unless the node is one already.
  Symbol define(NodeId node, std::string name, Definitions& columns);
  [[nodiscard]] bool is_symbol(NodeId node) const { return graph[node].op == Op::column; }
  [[nodiscard]] const std::string& name(Symbol symbol) const { return names_[graph[symbol].index]; }
  [[nodiscard]] std::size_t size() const noexcept { return names_.size(); }

  /// Adds the symbols that the node reads.
  void collect(NodeId node, SymbolSet& to) const;
  [[nodiscard]] bool reads_only(NodeId node, const SymbolSet& symbols) const;
  /// With each part that is a key of `replacements` replaced.
  NodeId substituted(NodeId node, const std::map<NodeId, NodeId>& replacements);

 private:
  std::vector<std::string> names_;
};

/// Copies an expression into a graph, which may be its own. `copies` has what is not to be copied, and gains the rest.
NodeId copy_node(const Graph& from, NodeId node, Graph& to, std::map<NodeId, NodeId>& copies);

}  // namespace weir
