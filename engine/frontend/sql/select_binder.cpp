#include <fmt/core.h>

#include <algorithm>

#include "frontend/sql/over_binder.hpp"
#include "frontend/sql/query_binder.hpp"
#include "frontend/sql/subqueries.hpp"
#include "plan/relational/rewrites.hpp"

namespace weir {
namespace {

bool has_subquery(const Syntax& syntax) {
  return syntax.kind == Syntax::Kind::subquery || std::ranges::any_of(syntax.arguments, has_subquery);
}

bool has_aggregate(const Syntax& syntax) {
  if (is_aggregate_call(syntax)) return true;
  if (syntax.kind != Syntax::Kind::over) return std::ranges::any_of(syntax.arguments, has_aggregate);
  const Syntax& call = syntax.arguments.front();
  const auto orders_by_one = [](const OrderSyntax& entry) { return has_aggregate(entry.expression); };
  return std::ranges::any_of((call.kind == Syntax::Kind::filtered ? call.arguments.front() : call).arguments,
                             has_aggregate) ||
         std::ranges::any_of(syntax.over->order_by, orders_by_one);
}

bool is_group_window(const Syntax& syntax) {
  return syntax.kind == Syntax::Kind::call &&
         (syntax.value == "tumble" || syntax.value == "hop" || syntax.value == "session");
}

/// As in Flink, a second `id` that comes from a star is `id0`.
void number_repeated_names(std::vector<Typed>& columns, std::size_t first) {
  std::set<std::string> taken;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::string name = columns[i].name;
    for (std::size_t number = 0; !taken.insert(columns[i].name).second && i >= first; ++number)
      columns[i].name = name + std::to_string(number);
  }
}

/// Binds the clauses in the order in which they apply.
class SelectBinder {
 public:
  /// With a `grouping_set`, it binds only that, and leaves DISTINCT, ORDER BY and LIMIT to the caller.
  SelectBinder(QueryBinder& binder, const QuerySyntax& query, Correlation* correlation,
               const std::vector<std::size_t>* grouping_set = nullptr)
      : binder_(binder),
        symbols_(binder.symbols),
        query_(query),
        select_(query.select),
        correlation_(correlation),
        grouping_set_(grouping_set),
        overs_(binder, select_.windows, [this](const Syntax& part) { return result(part, false); }) {}

  BoundRows bind() && {
    rows_ = select_.from ? binder_.bind(*select_.from) : binder_.one_row(select_.written);
    if (select_.where) bind_where(*select_.where);
    const auto aggregates = [](const ColumnSyntax& column) { return has_aggregate(column.expression); };
    if (!select_.group_by.empty() || grouping_set_ != nullptr || select_.having ||
        std::ranges::any_of(select_.columns, aggregates))
      bind_groups();

    std::vector<Typed> columns;
    for (const ColumnSyntax& column : select_.columns) bind_column(column, columns);
    reads_aliases_ = true;
    std::vector<NodeId> qualify;
    if (select_.qualify) add_terms(*select_.qualify, true, qualify);
    std::vector<Typed> order;
    for (const OrderSyntax& entry :
         std::span(query_.order_by).first(grouping_set_ != nullptr ? 0 : query_.order_by.size())) {
      const Typed* column = output_column(binder_, columns, entry.expression);
      order.push_back(column != nullptr ? *column : result(entry.expression, true));
    }
    if (aggregate_) add_aggregate(columns.front());
    add_later_subqueries();
    if (is_correlated() && (!overs_.empty() || query_.limit || query_.offset != 0)) {
      binder_.refuse(select_.written,
                     "a subquery that reads the outer query can have neither OVER nor LIMIT. Write "
                     "it as a join.");
    }
    if (grouping_set_ != nullptr && !overs_.empty())
      binder_.refuse(select_.written, "OVER cannot stand beside grouping sets. Put it in an outer query.");
    overs_.add_to(rows_);
    add_filter(symbols_, rows_.relation, std::move(qualify));

    Definitions defined;
    rows_.columns.clear();
    for (const Typed& column : columns) rows_.columns.push_back({{}, binder_.define(column, defined)});
    for (Typed& value : order) value = binder_.define(value, defined);
    add_columns(rows_.relation, std::move(defined));
    if (grouping_set_ != nullptr) return std::move(rows_);
    if (select_.is_distinct) keep_distinct(order);
    if (correlation_ == nullptr || query_.limit) bind_order(binder_, query_, order, rows_);
    return std::move(rows_);
  }

 private:
  [[nodiscard]] bool is_correlated() const noexcept { return correlation_ != nullptr && !correlation_->terms.empty(); }

  /// For an expression over the rows of FROM.
  std::optional<Typed> resolve_input(const Syntax& syntax, bool may_read_outer) {
    if (syntax.kind == Syntax::Kind::subquery) return subqueries_.bind_value(syntax, input_resolver(may_read_outer));
    if (syntax.kind == Syntax::Kind::name && correlation_ != nullptr && !binder_.find(rows_, syntax)) {
      std::optional<Typed> outer = binder_.find(correlation_->outer, syntax);
      if (outer && may_read_outer) return outer;
      if (outer)
        binder_.refuse(syntax.written, "a subquery can read the outer query only in its WHERE. Move this out.");
    }
    return binder_.resolver_for(rows_)(syntax);
  }

  ExpressionBinder::Resolver input_resolver(bool may_read_outer = false) {
    return [this, may_read_outer](const Syntax& syntax) { return resolve_input(syntax, may_read_outer); };
  }

  void bind_where(const Syntax& where) {
    std::vector<const Syntax*> later;
    std::vector<NodeId> plain;
    const auto add_plain = [&] {
      const SymbolSet own = binder_.properties(rows_).columns;
      std::erase_if(plain, [&](NodeId term) {
        if (correlation_ == nullptr || symbols_.reads_only(term, own)) return false;
        correlation_->terms.push_back(term);
        return true;
      });
      add_filter(symbols_, rows_.relation, std::exchange(plain, {}));
    };
    const auto bind_plain = [&](const Syntax& term) {
      const NodeId condition = binder_.expressions.condition(term, input_resolver(true));
      std::ranges::copy(symbols_.graph.terms_of(condition), std::back_inserter(plain));
    };
    for (const Syntax* term : terms_of(where)) has_subquery(*term) ? later.push_back(term) : bind_plain(*term);
    add_plain();
    for (const Syntax* term : later) {
      if (!subqueries_.bind_term(*term, input_resolver())) bind_plain(*term);
      subqueries_.add_to(rows_);
      add_plain();
    }
  }

  /// The clauses behind WHERE may name a column of the result, unless the rows have one of that name.
  [[nodiscard]] const Syntax& behind_alias(const Syntax& entry) const {
    if (entry.kind != Syntax::Kind::name || binder_.find(rows_, entry)) return entry;
    const auto column = std::ranges::find(select_.columns, entry.value, &ColumnSyntax::alias);
    return column != select_.columns.end() ? column->expression : entry;
  }

  void add_group(Symbol symbol) {
    if (std::ranges::count(aggregate_->group_by, symbol) == 0) aggregate_->group_by.push_back(symbol);
  }

  void bind_groups() {
    aggregate_.emplace();
    Definitions defined;
    const Syntax* window = nullptr;
    for (std::size_t i = 0; i < select_.group_by.size(); ++i) {
      const Syntax& entry = select_.group_by[i];
      const bool is_in_set = grouping_set_ == nullptr || std::ranges::count(*grouping_set_, i) > 0;
      if (is_group_window(entry)) {
        if (!is_in_set) binder_.refuse(entry.written, "a window belongs to every grouping set. Write it before them.");
        if (window != nullptr || entry.arguments.empty())
          binder_.refuse(entry.written, "GROUP BY takes one window, with its time first.");
        window = &entry;
        continue;
      }
      Typed value = binder_.expressions.bind(behind_alias(entry), input_resolver());
      if (value.name.empty()) value.name = entry.written;
      std::vector<NodeId> leaves;
      append_leaves(value, leaves);
      for (const NodeId leaf : leaves) is_in_set_[leaf] |= is_in_set;
      if (!is_in_set) continue;
      leaves.clear();
      append_leaves(binder_.define(value, defined), leaves);
      for (const Symbol leaf : leaves) add_group(leaf);
    }
    for (const auto& [node, is_in_set] : is_in_set_) {
      if (!is_in_set && symbols_.graph[node].op != Op::constant)
        groups_[node] = symbols_.graph.null(symbols_.graph.type(node));
    }
    for (const auto& [symbol, node] : defined) {
      if (symbols_.graph[node].op != Op::constant) groups_[node] = symbol;
    }
    subqueries_.add_to(rows_);
    add_columns(rows_.relation, std::move(defined));
    if (is_correlated()) {
      for (const Symbol symbol : key_of_correlation(binder_, rows_, correlation_->terms, select_.written))
        add_group(symbol);
    }
    if (window != nullptr) {
      const Typed time = binder_.expressions.bind(window->arguments.front(), input_resolver());
      const WindowColumns columns = binder_.add_windows(
          rows_, window->value, time, std::span(window->arguments).subspan(1), aggregate_->group_by, window->written);
      group_window_ = {window, typed_window(columns, time.type)};
      for (const Symbol symbol : {columns.start, columns.end, columns.time}) add_group(symbol);
    }
    const Properties known = binder_.properties(rows_);
    ungrouped_ = known.columns;
    for (const Symbol symbol : aggregate_->group_by) ungrouped_.erase(symbol);
    order_ = binder_.order_of(rows_);
    if (const WindowColumns* columns = known.window_in(aggregate_->group_by)) {
      // A subquery in an aggregate's argument may yet take the window away.
      add_group(columns->time);
      ungrouped_.erase(columns->time);
      rows_.event_time = columns->time;
    }
  }

  /// TUMBLE_START and its kin.
  std::optional<Typed> window_bound(const Syntax& call) {
    const std::size_t cut = call.value.find('_');
    if (call.kind != Syntax::Kind::call || cut == std::string::npos) return std::nullopt;
    const Syntax window{.kind = Syntax::Kind::call, .value = call.value.substr(0, cut)};
    const std::string bound = call.value.substr(cut + 1);
    if (!is_group_window(window) || (bound != "start" && bound != "end" && bound != "rowtime" && bound != "proctime"))
      return std::nullopt;
    const auto is_alike = [&](const Syntax& one, const Syntax& other) {
      return binder_.expressions.bind(one, input_resolver()).node ==
             binder_.expressions.bind(other, input_resolver()).node;
    };
    if (!group_window_ || group_window_->first->value != window.value ||
        !std::ranges::equal(call.arguments, group_window_->first->arguments, is_alike))
      binder_.refuse(call.written, "GROUP BY has no window with these arguments. Repeat them there.");
    return group_window_->second[bound == "start" ? 0 : bound == "end" ? 1 : 2];
  }

  /// GROUPING: a bit for each argument, which is 1 if the grouping set leaves it out.
  Typed grouping_bits(const Syntax& call) {
    if (call.arguments.empty() || call.arguments.size() > 63)
      binder_.refuse(call.written, "GROUPING takes 1 to 63 keys of GROUP BY.");
    std::int64_t bits = 0;
    for (const Syntax& argument : call.arguments) {
      const auto key = is_in_set_.find(binder_.expressions.bind(behind_alias(argument), input_resolver()).node);
      if (key == is_in_set_.end()) binder_.refuse(argument.written, "this is no key of GROUP BY. Add it there.");
      bits = (2 * bits) + (key->second ? 0 : 1);
    }
    return {symbols_.graph.constant(bits), {SqlType::Kind::bigint}};
  }

  /// For an expression of SELECT, HAVING, QUALIFY or ORDER BY.
  std::optional<Typed> resolve_result(const Syntax& syntax, bool allows_over) {
    if (reads_aliases_ && &behind_alias(syntax) != &syntax) {
      reads_aliases_ = false;
      Typed value = binder_.expressions.bind(behind_alias(syntax), result_resolver(allows_over));
      reads_aliases_ = true;
      return value;
    }
    if (syntax.kind == Syntax::Kind::over && allows_over) return overs_.bind(syntax);
    if (syntax.kind == Syntax::Kind::subquery) return later_subqueries_.bind_value(syntax, result_resolver(false));
    if (std::optional<Typed> bound = window_bound(syntax)) return bound;
    if (aggregate_ && is_aggregate_call(syntax)) {
      const auto bind = [this](const Syntax& part) { return binder_.expressions.bind(part, input_resolver()); };
      return bind_aggregate_call(binder_, syntax, bind, order_, aggregate_->results);
    }
    if (aggregate_ && syntax.kind == Syntax::Kind::call) {
      if (syntax.value == "grouping" || syntax.value == "grouping_id") return grouping_bits(syntax);
      binder_.refuse_misplaced(syntax);
      return std::nullopt;
    }
    return resolve_input(syntax, false);
  }

  ExpressionBinder::Resolver result_resolver(bool allows_over) {
    return [this, allows_over](const Syntax& syntax) { return resolve_result(syntax, allows_over); };
  }

  /// Reads from a group's key what is there, and refuses any other column.
  NodeId grouped(NodeId node, std::string_view written) {
    if (!aggregate_) return node;
    node = symbols_.substituted(node, groups_);
    SymbolSet read;
    symbols_.collect(node, read);
    for (const Symbol symbol : read) {
      if (!ungrouped_.contains(symbol)) continue;
      binder_.refuse(written, fmt::format("{0} differs among a group's rows. Add it to GROUP BY, or use an aggregate "
                                          "such as MAX({0}).",
                                          symbols_.name(symbol)));
    }
    return node;
  }

  Typed grouped(Typed value, std::string_view written) {
    value.node = grouped(value.node, written);
    for (Typed& member : value.members) member = grouped(member, written);
    return value;
  }

  Typed result(const Syntax& syntax, bool allows_over) {
    return grouped(binder_.expressions.bind(syntax, result_resolver(allows_over)), syntax.written);
  }

  void bind_star(const Syntax& star, std::vector<Typed>& columns) {
    const std::size_t before = columns.size();
    for (const BoundRows::Column& column : rows_.columns) {
      if (star.parts.empty() ? !column.is_hidden : column.table == star.parts.back())
        columns.push_back(grouped(column.value, star.written));
    }
    if (columns.size() > before) return;
    if (!select_.from) binder_.refuse(star.written, "this stands for the columns of a table. Add FROM.");
    const std::optional<Typed> row = binder_.find(rows_, star);
    if (!row || row->members.empty()) {
      std::vector<std::string> tables;
      for (const BoundRows::Column& column : rows_.columns) {
        if (!column.table.empty() && std::ranges::count(tables, column.table) == 0) tables.push_back(column.table);
      }
      binder_.refuse(star.written, fmt::format("no table or ROW is named {}. {}", in_quotes(star.value),
                                               suggest(star.value, tables)));
    }
    for (const Typed& member : row->members) columns.push_back(grouped(member, star.written));
  }

  void bind_column(const ColumnSyntax& column, std::vector<Typed>& columns) {
    const Syntax& syntax = column.expression;
    if (syntax.kind == Syntax::Kind::star) {
      const std::size_t first = columns.size();
      bind_star(syntax, columns);
      return number_repeated_names(columns, first);
    }
    Typed value = result(syntax, true);
    value.name = column.alias                        ? *column.alias
                 : syntax.kind == Syntax::Kind::name ? syntax.parts.back()
                                                     : fmt::format("EXPR${}", columns.size());
    columns.push_back(std::move(value));
  }

  void add_later_subqueries() {
    later_subqueries_.add_to(rows_, [this](NodeId term, std::string_view written) { return grouped(term, written); });
  }

  void add_terms(const Syntax& syntax, bool allows_over, std::vector<NodeId>& terms) {
    const NodeId condition =
        grouped(binder_.expressions.condition(syntax, result_resolver(allows_over)), syntax.written);
    std::ranges::copy(symbols_.graph.terms_of(condition), std::back_inserter(terms));
  }

  void add_aggregate(const Typed& first_column) {
    std::vector<NodeId> having;
    for (const Syntax* term : select_.having ? terms_of(*select_.having) : std::vector<const Syntax*>()) {
      if (!later_subqueries_.bind_term(*term, result_resolver(false))) add_terms(*term, false, having);
    }
    if (correlation_ != nullptr && select_.group_by.empty()) note_one_row(first_column);
    subqueries_.add_to(rows_);
    rows_.relation = make_relation(*aggregate_, select_.written, std::move(rows_.relation));
    rows_.primary_key.clear();
    add_later_subqueries();
    add_filter(symbols_, rows_.relation, std::move(having));
  }

  void note_one_row(const Typed& first_column) {
    if (select_.having || query_.limit) {
      if (is_correlated()) binder_.refuse(select_.written, "this subquery needs a GROUP BY. Add its key there.");
      return;
    }
    Graph& graph = symbols_.graph;
    std::map<NodeId, NodeId> results;
    for (const auto& [symbol, plan] : aggregate_->results) {
      const bool counts = plan.function == Function::count || plan.function == Function::count_distinct;
      results[symbol] = counts ? graph.constant(0) : graph.null(plan.result);
    }
    correlation_->of_no_rows = symbols_.substituted(first_column.node, results);
  }

  void keep_distinct(const std::vector<Typed>& order) {
    const std::vector<Symbol> selected = leaves_of(rows_);
    for (std::size_t i = 0; i < order.size(); ++i) {
      if (std::ranges::count(selected, order[i].node) == 0)
        binder_.refuse(query_.order_by[i].expression.written,
                       "DISTINCT rows are ordered by their columns. Select this.");
    }
    // What the join with the outer query reads has to stay.
    const std::vector<BoundRows::Column> columns = rows_.columns;
    SymbolSet read;
    for (const NodeId term : is_correlated() ? correlation_->terms : std::vector<NodeId>())
      symbols_.collect(term, read);
    for (const Symbol symbol : binder_.properties(rows_).columns) {
      if (read.contains(symbol)) rows_.columns.push_back({{}, {symbol}});
    }
    binder_.make_distinct(rows_, select_.written);
    rows_.columns = columns;
  }

  QueryBinder& binder_;
  Symbols& symbols_;
  const QuerySyntax& query_;
  const SelectSyntax& select_;
  Correlation* correlation_;
  const std::vector<std::size_t>* grouping_set_;
  bool reads_aliases_ = false;
  BoundRows rows_;
  /// Those that the rows of FROM read, and those that the result does.
  Subqueries subqueries_{binder_, rows_};
  Subqueries later_subqueries_{binder_, rows_};
  OverBinder overs_;

  std::optional<relational::Aggregate> aggregate_;
  /// By expression of GROUP BY: whether the grouping set has it.
  std::map<NodeId, bool> is_in_set_;
  /// What each of those is in a group's row.
  std::map<NodeId, NodeId> groups_;
  SymbolSet ungrouped_;
  std::vector<Symbol> order_;
  /// A window in GROUP BY itself, and its columns.
  std::optional<std::pair<const Syntax*, std::array<Typed, 3>>> group_window_;
};

}  // namespace

BoundRows bind_select(QueryBinder& binder, const QuerySyntax& query, Correlation* correlation) {
  const SelectSyntax& select = query.select;
  if (select.grouping_sets.empty()) return SelectBinder(binder, query, correlation).bind();
  std::vector<BoundRows> inputs;
  for (const std::vector<std::size_t>& set : select.grouping_sets)
    inputs.push_back(SelectBinder(binder, query, nullptr, &set).bind());
  BoundRows rows = binder.unite(std::move(inputs), select.written);
  if (select.is_distinct) binder.make_distinct(rows, select.written);
  bind_order(binder, query, rows);
  return rows;
}

}  // namespace weir
