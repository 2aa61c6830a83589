#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_set>

#include "functions/casts.hpp"
#include "functions/operators.hpp"
#include "functions/table.hpp"

namespace weir {
namespace {

/// The two are of one type.
Typed chosen(const Site& site, const Typed& condition, const Typed& first, const Typed& second) {
  if (first.type.kind == SqlKind::null) return first;
  Typed result = site.apply(Op::choose, first.type, {condition.node, first.node, second.node});
  for (std::size_t i = 0; i < first.members.size(); ++i) {
    result.members.push_back(chosen(site, condition, first.members[i], second.members[i]));
    result.members.back().name = first.members[i].name;
  }
  return result;
}

Typed bind_case(Site& site) {
  const std::size_t branches = site.arguments.size() / 2;
  site.fill_in(2 * branches, site.null({}));
  std::vector<Typed> results;
  for (std::size_t i = 0; i < branches; ++i) results.push_back(site[(2 * i) + 1]);
  results.push_back(site.arguments.back());
  unify(site, results);
  Typed result = results.back();
  for (std::size_t i = branches; i-- > 0;) {
    result = chosen(site, site.binder.as_condition(site[2 * i], site.written), results[i], result);
  }
  return result;
}

/// As `unify`, but a FLOAT gives way to a DOUBLE wherever it stands.
void unify_arguments(Site& site) {
  if (std::ranges::find(site.arguments, sql_double, &Typed::type) != site.arguments.end()) {
    for (Typed& value : site.arguments) value.type = value.type.is_float() ? sql_double : value.type;
  }
  unify(site, site.arguments);
}

Typed bind_coalesce(Site& site) {
  if (!site.is_pipeline()) unify_arguments(site);
  Typed result = site[0];
  for (const Typed& next : std::span(site.arguments).subspan(1)) {
    std::array pair{result, next};
    unify(site, pair);
    result = pair[0].type.kind == SqlKind::row ? chosen(site, site.is_null(pair[0]), pair[1], pair[0])
                                               : site.apply(Op::coalesce, pair[0].type, {pair[0].node, pair[1].node});
  }
  return result;
}

Typed bind_nullif(Site& site) {
  return chosen(site, comparison(site.step("=", site.arguments)), cast_like(site, site.null({}), site[0]), site[0]);
}

template <typename Plain>
void keep_extremes(const Call& call, bool wants_greatest) {
  for (const std::size_t row : call.rows) {
    auto best = value_at<Plain>(call.arguments[0], row);
    for (const Column& column : call.arguments.subspan(1)) {
      const auto value = value_at<Plain>(column, row);
      best = wants_greatest ? std::max(best, value) : std::min(best, value);
    }
    set_value(call.out, row, best);
  }
}

Typed bind_extreme(Site& site) {
  unify_arguments(site);
  const SqlType type = site[0].type;
  if (type.kind == SqlKind::null) return site[0];
  if (type.kind == SqlKind::row)
    site.refuse(fmt::format("in {}, rows have no order. Name a member.", in_quotes(site.written)));
  return site.by_column(type, {}, [=, wants_greatest = site.name == "greatest"](const Call& call) {
    if (type.kind == SqlKind::string) return keep_extremes<std::string_view>(call, wants_greatest);
    type.is_float() ? keep_extremes<double>(call, wants_greatest) : keep_extremes<Int128>(call, wants_greatest);
  });
}

/// The constants of an IN list, all of one type.
struct ValueSet {
  std::unordered_set<std::int64_t> words;
  /// Texts and wide decimals. They point into `bytes`.
  std::unordered_set<std::string_view> texts;
  std::vector<std::string> bytes;

  [[nodiscard]] static std::int64_t key_of(const Value& value) noexcept {
    return value.type() == Type::floating && std::bit_cast<double>(value.raw_bits()) == 0 ? 0 : value.raw_bits();
  }
  [[nodiscard]] static bool has_bytes(const Value& value) noexcept {
    return value.type() == Type::string || value.is_wide();
  }
  [[nodiscard]] bool holds(const Value& value) const {
    return has_bytes(value) ? texts.contains(value.raw_text()) : words.contains(key_of(value));
  }
};

Typed is_in_set(const Site& site, const Typed& sought, std::span<const NodeId> constants) {
  const auto set = std::make_shared<ValueSet>();
  set->bytes.reserve(constants.size());
  std::string identity;
  for (const NodeId id : constants) {
    const Node& node = site.graph()[id];
    identity += fmt::format("{} {} {}", node.bits, node.text.size(), node.text);
    if (ValueSet::has_bytes(node.value())) {
      set->texts.insert(set->bytes.emplace_back(node.text));
    } else {
      set->words.insert(ValueSet::key_of(node.value()));
    }
  }
  return site.step("in", {sought}).by_column(sql_boolean, {identity}, [set](const Call& call) {
    for (const std::size_t row : call.rows) call.out.words()[row] = set->holds(call.arguments[0][row]) ? 1 : 0;
  });
}

Typed bind_in(Site& site) {
  // Up to here, vector comparisons are quicker than a set.
  constexpr std::size_t longest_chain = 8;
  Graph& graph = site.graph();
  std::vector<Typed> terms;
  // By what is looked for, as the comparisons have converted it.
  std::map<NodeId, std::vector<NodeId>> constants;
  for (const Typed& item : std::span(site.arguments).subspan(1)) {
    const Typed equality = comparison(site.step("=", {site[0], item}));
    const Node node = graph[equality.node];
    if (site.arguments.size() > 1 + longest_chain && node.op == Op::equal &&
        graph[node.arguments[1]].op == Op::constant && !graph[node.arguments[1]].is_null) {
      const SqlType type = sql_type(graph.type(node.arguments[0]));
      const Typed constant{node.arguments[1], sql_type(graph.type(node.arguments[1]))};
      const Typed alike = cast_value(site, constant, type, true);
      const NodeId value = graph.folded(alike.node);
      // One that the type cannot hold stays a comparison.
      if (graph[graph.folded(graph.add(Op::equal, bool_type, {value, constant.node}))].bits == 1) {
        constants[node.arguments[0]].push_back(value);
        continue;
      }
    }
    terms.push_back(equality);
  }
  for (const auto& [sought, values] : constants)
    terms.push_back(is_in_set(site, {sought, sql_type(graph.type(sought))}, values));
  return site.connected(Op::either, terms);
}

Typed bind_between(Site& site) {
  return site.connected(Op::both, std::array{comparison(site.step(">=", {site[0], site[1]})),
                                             comparison(site.step("<=", {site[0], site[2]}))});
}

Typed bind_is_distinct(Site& site) {
  if (site[0].type.kind == SqlKind::row || site[1].type.kind == SqlKind::row) unify(site, site.arguments);
  const Typed one_is_null =
      site.apply(Op::not_equal, sql_boolean, {site.is_null(site[0]).node, site.is_null(site[1]).node});
  if (site[0].type.kind != SqlKind::row) {
    return site.apply(Op::coalesce, sql_boolean, {comparison(site.step("!=", site.arguments)).node, one_is_null.node});
  }
  std::vector<Typed> terms{one_is_null};
  for (std::size_t i = 0; i < site[0].members.size(); ++i) {
    terms.push_back(bind_scalar(site.step(site.name, {site[0].members[i], site[1].members[i]})));
  }
  return site.connected(Op::either, terms);
}

Typed bind_truth(Site& site) {
  const Typed test = site.name == "is_true" ? site[0] : site.negation(site[0]);
  return site.apply(Op::coalesce, sql_boolean, {test.node, site.word(0, sql_boolean).node});
}

Typed bind_row(Site& site) {
  Typed row = site.word(1, {SqlKind::row});
  row.members = site.arguments;
  const bool is_named = site.syntax != nullptr && site.syntax->parts.size() == row.members.size();
  for (std::size_t i = 0; i < row.members.size(); ++i) {
    row.members[i].name = is_named ? site.syntax->parts[i] : fmt::format("EXPR${}", i);
  }
  return row;
}

Typed bind_member(Site& site) {
  const std::string wanted = site.required_text(1, "member's name");
  std::vector<std::string> names;
  for (const Typed& member : site[0].members) {
    if (member.name == wanted) return member;
    names.push_back(member.name);
  }
  site.refuse(fmt::format("in {}, the {} has no member {}. {}", in_quotes(site.written), site.spelled(site[0].type),
                          in_quotes(wanted), suggest(wanted, names)));
}

}  // namespace

ScalarFunctions condition_functions() {
  static constexpr auto table = std::to_array<ScalarFunction>({
      {"case", "CASE [x] WHEN a THEN b … [ELSE c] END", "The result of the first branch that holds, else `c` or null.",
       "aa+", bind_case},
      {"if", "IF(condition, a, b)", "`a` if the condition is true, else `b`.", "baa", bind_case},
      {"coalesce ifnull", "COALESCE(a, b, …)", "The first that is not null. Also `IFNULL`.", "a+", bind_coalesce},
      {"nullif", "NULLIF(a, b)", "Null if the two are equal, else `a`.", "aa", bind_nullif},
      {"greatest", "GREATEST(a, b, …)", "The largest. Null if any is.", "a+", bind_extreme},
      {"least", "LEAST(a, b, …)", "The smallest. Null if any is.", "a+", bind_extreme},
      {"in", "x [NOT] IN (a, b, …)", "Whether `x` equals one of them. Null if it equals none, and one is null.", "aa+",
       bind_in},
      {"between", "x [NOT] BETWEEN a AND b", "Whether `a <= x` and `x <= b`.", "aaa", bind_between},
      {"is_distinct", "a IS [NOT] DISTINCT FROM b", "Whether they differ, where null equals null. Never null.", "aa",
       bind_is_distinct},
      {"is_true is_false", "x IS [NOT] TRUE", "Whether a condition is true. Never null. Also `IS FALSE`.", "b",
       bind_truth},
      {"row", "ROW(a, b, …)", "A row of these members. `(a, b) = (1, 2)` compares them one by one.", "a+", bind_row},
      {"member", "(row).name", "That member of a row.", "as", bind_member},
      {"typeof", "TYPEOF(x)", "The name of its type.", "a",
       [](Site& site) { return site.text(site.spelled(site[0].type)); }},
  });
  return table;
}

}  // namespace weir
