#include "functions/site.hpp"

#include <fmt/core.h>

#include "types/limits.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

/// As much of an expression as a node keeps for its message.
std::string shortened(std::string_view written) {
  const std::string_view start = start_of_text(written, 200);
  return fmt::format("{}{}", start.empty() ? "an expression" : start, start.size() < written.size() ? "..." : "");
}

}  // namespace

std::string Site::spelled(SqlType type) const {
  return is_pipeline() && type.kind < SqlKind::interval ? to_string(stored(type)) : to_string(type);
}

Typed Site::word(std::int64_t bits, SqlType type) const {
  return {graph().constant(Value::from_bits(stored(type), bits)), type};
}

std::optional<std::string> Site::constant_text(std::size_t index) const {
  const Node& node = graph()[arguments[index].node];
  return node.op == Op::constant && !node.is_null && node.type == string_type ? std::optional(node.text) : std::nullopt;
}

std::optional<std::int64_t> Site::constant_word(std::size_t index) const {
  const Node& node = graph()[graph().folded(arguments[index].node)];
  const bool is_word = node.op == Op::constant && !node.is_null && node.type != string_type && node.text.empty();
  return is_word ? std::optional(node.bits) : std::nullopt;
}

std::string Site::required_text(std::size_t index, std::string_view role) const {
  if (std::optional<std::string> found = constant_text(index)) return *std::move(found);
  refuse(fmt::format("in {}, the {} must be a constant. Write it in 'single quotes'.", in_quotes(written), role));
}

Typed Site::apply(Op op, SqlType type, std::vector<NodeId> nodes, bool can_fail) const {
  const NodeId id = graph().add(
      {.op = op, .type = stored(type), .arguments = std::move(nodes), .text = can_fail ? shortened(written) : ""});
  // What a pipeline's rows hold follows from its nodes, and checkpoints hold those rows.
  return {is_pipeline() ? id : graph().folded(id), type};
}

Typed Site::is_null(const Typed& value) const { return apply(Op::is_null, sql_boolean, {value.node}); }

Typed Site::connected(Op op, std::span<const Typed> conditions) const {
  if (conditions.size() == 1) return {conditions.front().node, sql_boolean};
  // Balanced, so that many stay shallow.
  const std::size_t half = conditions.size() / 2;
  return apply(op, sql_boolean,
               {connected(op, conditions.first(half)).node, connected(op, conditions.subspan(half)).node});
}

Kernel::Traits Site::identified(SqlType type, Kernel::Traits traits) const {
  std::string identity = fmt::format("{} {}", name, to_string(type));
  for (const Typed& argument : arguments) identity += " " + to_string(argument.type);
  traits.identity = identity + ": " + traits.identity;
  return traits;
}

Typed Site::added(SqlType type, const Kernel* kernel) const {
  std::shared_ptr<const Kernel> shared(kernel);
  std::vector<NodeId> nodes;
  for (const Typed& argument : arguments) {
    nodes.push_back(argument.type.kind == SqlKind::null ? graph().null(string_type) : argument.node);
  }
  return {graph().call(std::move(shared), stored(type), std::move(nodes), shortened(written)), type};
}

void check_text_size(const Call& call, Int128 bytes) {
  if (bytes <= static_cast<Int128>(limits::row_bytes)) return;
  call.fail(fmt::format("the result is past the limit on a text, {} MiB. Make it shorter, or leave such rows out.",
                        limits::row_bytes >> 20U));
}

}  // namespace weir
