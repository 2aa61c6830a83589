#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "expr/graph.hpp"
#include "plan/place.hpp"
#include "plan/plan.hpp"

// The planner works in two steps. First it binds every expression over the fields of the inputs, as SQL sees them,
// with no regard to where they are stored: that is a `Query`. Then it lowers each to the frame in which it is
// evaluated, and a field is parsed or kept only if that reaches it.

namespace weir {

/// What a column of the query's graph stands for.
struct Leaf {
  enum class Kind : std::uint8_t {
    /// Field `index` of stream `owner`.
    field,
    /// The arrival number of the row of stream `owner`.
    arrival,
    /// Null where stream `owner` is padded.
    row,
    /// Null where table `owner` lacks the key.
    lookup,
    /// Field `index` of the row that was looked up in table `owner`.
    table_field,
    /// windowStart or windowEnd.
    bound,
    /// Column `index` of the group frame.
    group_column,
  };

  Kind kind = Kind::field;
  std::size_t owner = 0;
  std::size_t index = 0;
};

/// A source or table at its position: the first source is at 0, and what join `j` adds at `j + 1`.
struct JoinedInput {
  bool is_table = false;
  /// In `Plan::streams` or `Plan::tables`.
  std::size_t index = 0;
  JoinKind kind = JoinKind::inner;
};

struct FieldRef {
  std::size_t position = 0;
  std::size_t field = 0;
};

struct KeyCell {
  NodeId value = 0;
  std::string name;
};

struct StreamQuery {
  std::vector<KeyCell> key;
  std::vector<NodeId> earlier_key;
  // The terms of the `StreamPlan` members of these names.
  std::vector<NodeId> filter;
  std::vector<NodeId> condition;
  std::vector<NodeId> after;
};

struct TableQuery {
  std::size_t position = 0;
  /// By key field: whether the two sides differ in scale.
  std::vector<bool> splits_key;
  /// The arguments of the lookup.
  std::vector<NodeId> probe;
  /// The stream whose rows are looked up as they arrive. Empty: joined rows are.
  std::optional<std::size_t> supplier;
  NodeId lookup = 0;
  /// The terms of `on` that are not the key.
  std::vector<NodeId> conditions;
  /// By field number.
  std::map<std::size_t, NodeId> defaults;
};

class Query {
 public:
  /// The plan has its tables, and gains its streams as the joins are ordered.
  explicit Query(Plan& plan_in_progress) : plan(plan_in_progress), tables(plan.tables.size()) {}

  Plan& plan;
  Graph graph;
  std::vector<JoinedInput> inputs;
  std::vector<StreamQuery> streams;
  std::vector<TableQuery> tables;
  /// By output: the terms of its `where`.
  std::vector<std::vector<NodeId>> where;

  NodeId leaf(const Leaf& leaf, FieldType type, const Facts& facts);
  [[nodiscard]] const Leaf& leaf_of(const Node& column) const { return leaves_[column.index]; }
  /// 0 is windowStart and 1 windowEnd.
  NodeId bound(std::size_t index);
  /// What orders a stream's rows: the partition, then the line or offset. Null where the stream is padded.
  NodeId arrival(std::size_t stream);

  [[nodiscard]] const InputPlan& input_at(std::size_t position) const;
  /// Every field that the name could mean.
  [[nodiscard]] std::vector<FieldRef> fields_named(std::string_view name) const;
  /// Among the first `visible` inputs. Refuses an unknown or ambiguous name.
  [[nodiscard]] FieldRef resolve(std::string_view name, std::size_t visible, const Place& place) const;
  [[nodiscard]] std::string full_name(FieldRef field) const;
  /// A field's value once the first `joined` inputs are joined. The next input's fields are as its `on` sees them.
  NodeId value_of(FieldRef field, std::size_t joined);
  /// The field that `value_of` gave this node for, if any.
  [[nodiscard]] const FieldRef* field_of(NodeId id) const;

  /// The streams that can be padded once the first `joined` inputs are joined.
  [[nodiscard]] StreamSet padded(std::size_t joined) const;
  /// Makes the term a stream's filter, if that gives the same answer as testing it behind the first `joined` inputs.
  bool push_ahead(NodeId term, std::size_t joined);

 private:
  NodeId table_value(FieldRef field, std::size_t joined);
  NodeId any_stream_present(std::size_t joined);

  std::vector<Leaf> leaves_;
  std::map<std::tuple<Leaf::Kind, std::size_t, std::size_t>, std::size_t> leaf_numbers_;
  std::map<NodeId, FieldRef> fields_;
};

/// Appends the cells of one part of a key. With `split`, they are equal for equal numbers of any scale.
void append_key_cells(Graph& graph, NodeId value, bool split, std::vector<NodeId>& cells);

}  // namespace weir
