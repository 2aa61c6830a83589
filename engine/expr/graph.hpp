#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <weir/value.hpp>

#include "expr/node.hpp"

namespace weir {

inline constexpr FieldType int_type{Type::integer};
inline constexpr FieldType float_type{Type::floating};
inline constexpr FieldType bool_type{Type::boolean};
inline constexpr FieldType string_type{Type::string};

/// One bit for each stream, in the order in which they are joined.
using StreamSet = std::uint64_t;

[[nodiscard]] constexpr StreamSet only(std::size_t stream) noexcept { return StreamSet{1} << stream; }

/// What decides where an expression may be evaluated.
struct Facts {
  /// The streams that it reads, directly or through the tables whose keys they supply.
  StreamSet streams = 0;
  /// It is null wherever one of these is padded.
  StreamSet null_with = 0;
  bool reads_bounds = false;
  /// It reads a table that is looked up in the joined frame.
  bool needs_joined_row = false;
  /// Or fail in another way.
  bool can_overflow = false;
  bool has_call = false;
  /// The same row may give another value later.
  bool reads_clock = false;
  std::size_t depth = 1;

  /// The stream from whose row alone it can be computed.
  [[nodiscard]] std::optional<std::size_t> sole_stream() const noexcept {
    if (!std::has_single_bit(streams) || reads_bounds || needs_joined_row) return std::nullopt;
    return static_cast<std::size_t>(std::countr_zero(streams));
  }
};

/// Builds nodes so that equal expressions have equal ids. It checks no types.
class Graph {
 public:
  Graph() = default;
  /// The nodes keep their ids, even those that are equal.
  explicit Graph(const std::vector<Node>& nodes);

  /// The references last until the next node is added.
  [[nodiscard]] const Node& operator[](NodeId id) const { return nodes_[id]; }
  [[nodiscard]] const Facts& facts(NodeId id) const { return facts_[id]; }
  [[nodiscard]] FieldType type(NodeId id) const { return nodes_[id].type; }

  NodeId add(Node node);
  NodeId add(Op op, FieldType type, std::vector<NodeId> arguments);
  /// `written` is for the message of a kernel that can fail.
  NodeId call(std::shared_ptr<const Kernel> kernel, FieldType type, std::vector<NodeId> arguments,
              std::string_view written = {});
  /// The node's value, if its arguments are constants and it does not fail. Else the node. `add` does this for calls.
  NodeId folded(NodeId id);
  NodeId column(std::size_t index, FieldType type, const Facts& facts = {});
  NodeId cell(NodeId row, std::size_t index, FieldType type);
  NodeId constant(const Value& value);
  NodeId null(FieldType type);
  NodeId is_not_null(NodeId id);
  NodeId choose(NodeId condition, NodeId chosen, NodeId otherwise);
  /// The `and` of the terms. Empty if there are none.
  std::optional<NodeId> all_of(std::span<const NodeId> terms);
  /// The same value, such that equal values have equal bytes: a float's -0 becomes 0.
  NodeId canonical(NodeId id);

  /// The parts between the outermost `and`s.
  [[nodiscard]] std::vector<NodeId> terms_of(NodeId condition) const;
  [[nodiscard]] std::vector<Node> take_nodes() && { return std::move(nodes_); }

 private:
  [[nodiscard]] std::optional<NodeId> simplified(const Node& node);
  [[nodiscard]] std::optional<NodeId> value_of(const Node& node);
  [[nodiscard]] Facts facts_of(const Node& node) const;
  NodeId intern(Node node, const Facts& facts);

  std::vector<Node> nodes_;
  std::vector<Facts> facts_;
  std::map<std::string, NodeId> ids_;
};

}  // namespace weir
