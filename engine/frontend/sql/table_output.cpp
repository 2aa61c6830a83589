#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "frontend/sql/catalog.hpp"
#include "frontend/sql/output_options.hpp"
#include "plan/place.hpp"

namespace weir {
namespace {

bool is_insertable(const ColumnDefinition& column) noexcept { return !column.computed && !column.is_virtual; }

Typed as_declared(const ColumnDefinition& column) {
  Typed typed{.type = column.type, .name = column.name.text};
  for (const ColumnDefinition& member : column.members) typed.members.push_back(as_declared(member));
  return typed;
}

/// Makes expressions that give values the form in which they are written.
class Speller {
 public:
  Speller(ExpressionBinder& binder, std::string_view written) : binder_(binder), written_(written) {}

  [[nodiscard]] Typed spell(const Typed& value, Spelling spelling, bool keeps_times) const {
    const Kind kind = value.type.kind;
    if (kind == Kind::null) return {binder_.graph().null(string_type), text_type};
    if (spelling == Spelling::none || (keeps_times && value.type.is_time())) return value;
    if (kind == Kind::timestamp || kind == Kind::timestamp_ltz) return spell_time(value, spelling);
    if (value.type.is_float() && spelling == Spelling::java) return as_text(value);
    // The double with a FLOAT's digits: 0.1, and not 0.10000000149011612.
    if (kind == Kind::real) return binder_.cast(as_text(value), {Kind::double_precision}, written_);
    return kind == Kind::date || kind == Kind::interval || kind == Kind::months ? as_text(value) : value;
  }

  /// As in `(1, a)`.
  [[nodiscard]] Typed as_one_value(const Typed& value) const {
    if (value.type.kind != Kind::row) return spell(value, Spelling::local, false);
    Graph& graph = binder_.graph();
    Typed whole = constant("(");
    for (const Typed& member : value.members) {
      const NodeId part = as_text(as_one_value(member)).node;
      if (&member != value.members.data()) whole = joined(whole, constant(", "));
      whole = joined(whole, {graph.add(Op::coalesce, string_type, {part, constant("NULL").node}), text_type});
    }
    return {graph.choose(value.node, joined(whole, constant(")")).node, graph.null(string_type)), text_type};
  }

  [[nodiscard]] Typed as_instant(const Typed& time) const {
    return binder_.cast(time, {Kind::timestamp_ltz, time.type.precision}, written_);
  }
  [[nodiscard]] FieldType type_of(const Typed& value) const { return binder_.graph().type(value.node); }

 private:
  using Kind = SqlType::Kind;
  static constexpr SqlType text_type{Kind::string};

  [[nodiscard]] Typed constant(std::string_view text) const { return {binder_.graph().constant(text), text_type}; }
  [[nodiscard]] Typed as_text(const Typed& value) const { return binder_.cast(value, text_type, written_); }
  [[nodiscard]] Typed joined(const Typed& left, const Typed& right) const {
    return binder_.operate("||", left, right, written_);
  }
  [[nodiscard]] Typed replaced(std::string_view function, const Typed& text, std::string_view from,
                               std::string_view to) const {
    return binder_.call(function, std::vector{text, constant(from), constant(to)}, written_);
  }

  [[nodiscard]] Typed spell_time(Typed time, Spelling spelling) const {
    if (spelling == Spelling::local) return as_text(time);
    // An instant's ticks are also those of the clocks in UTC.
    const bool is_instant = std::exchange(time.type.kind, Kind::timestamp) == Kind::timestamp_ltz;
    if (spelling == Spelling::java) time.type.precision = 9;
    Typed text = as_text(time);
    if (spelling == Spelling::iso || spelling == Spelling::java) text = replaced("replace", text, " ", "T");
    if (spelling == Spelling::java) {
      text = replaced("regexp_replace", text, R"((\.0{9}|0{6}|0{3})$)", "");
      if (!is_instant) text = replaced("regexp_replace", text, ":00$", "");
    }
    return is_instant && spelling != Spelling::utc ? joined(text, constant("Z")) : text;
  }

  ExpressionBinder& binder_;
  std::string_view written_;
};

class TableOutputBinder {
 public:
  TableOutputBinder(TableOptions& options, std::span<const Typed> columns, ExpressionBinder& binder,
                    std::string_view written)
      : options_(options), syntax_(options.table()), values_(columns), speller_(binder, written) {
    SpecKeys unused;
    settings_ = read_output_options(options, unused);
    for (const ColumnDefinition& column : syntax_.columns) {
      if (is_insertable(column)) declared_.push_back(&column);
    }
  }

  TableOutput bind(bool has_changes) && {
    WrittenTable& table = settings_.table;
    std::vector<std::size_t> key;
    for (const std::string& name : settings_.key) key.push_back(find(name, "key.fields"));
    std::vector<std::size_t> partitions;
    for (const Name& name : syntax_.partitioned_by) {
      if (settings_.connector == Connector::filesystem) partitions.push_back(find(name.text, "PARTITIONED BY"));
    }
    for (std::size_t column = 0; column < declared_.size(); ++column) {
      const bool is_elsewhere = std::ranges::count(partitions, column) > 0 || declared_[column]->metadata ||
                                (!settings_.repeats_key && std::ranges::count(key, column) > 0);
      if (!is_elsewhere) add_to(table.rows, column, settings_.row_spelling);
    }
    if (table.rows.columns.empty()) {
      options_.refuse("format", "no column is left to write. Add one that is neither a partition nor only in the key.");
    }
    add_key(key);
    for (const std::size_t column : partitions) {
      if (values_[column].type.kind == SqlType::Kind::row) refuse(column, "a ROW cannot name a partition.");
      table.partitioned_by.push_back(add(column, Spelling::java));
    }
    for (std::size_t column = 0; column < declared_.size(); ++column) {
      if (declared_[column]->metadata) add_metadata(column);
    }
    if (has_changes) take_changes();
    output_.table = std::make_shared<const WrittenTable>(std::move(table));
    return std::move(output_);
  }

 private:
  using Connector = OutputOptions::Connector;
  using Kind = LineFormat::Kind;

  [[noreturn]] void refuse(std::size_t column, std::string_view message) const {
    options_.job().refuse(declared_[column]->name.written, message);
  }

  [[nodiscard]] std::size_t find(const std::string& name, std::string_view named_in) const {
    std::vector<std::string> names;
    for (std::size_t column = 0; column < declared_.size(); ++column) {
      if (declared_[column]->metadata) continue;
      if (declared_[column]->name.text == name) return column;
      names.push_back(declared_[column]->name.text);
    }
    options_.refuse(named_in, fmt::format("the table stores no column {}. {}", in_quotes(name), suggest(name, names)));
  }

  void flatten(const Typed& value, const ColumnDefinition& column, const std::string& start, Spelling spelling) {
    std::vector<WrittenTable::Column>& columns = settings_.table.columns;
    const std::size_t own = columns.size();
    const Typed spelled = speller_.spell(value, spelling, settings_.table.keeps_times);
    output_.values.push_back(spelled.node);
    output_.fields.push_back({start + column.name.text, speller_.type_of(spelled)});
    columns.push_back({column.name.text, column.type});
    for (std::size_t member = 0; member < column.members.size(); ++member) {
      // A bare NULL has no members.
      const Typed part = member < value.members.size() ? value.members[member] : Typed();
      flatten(part, column.members[member], start + column.name.text + ".", spelling);
    }
    columns[own].inner_columns = columns.size() - own - 1;
  }

  /// Returns its place among the fields.
  std::size_t add(std::size_t column, Spelling spelling) {
    const auto [found, is_new] = added_.try_emplace({column, spelling}, output_.fields.size());
    if (is_new) flatten(values_[column], *declared_[column], "", spelling);
    return found->second;
  }

  std::size_t add_to(LineFormat& format, std::size_t column, Spelling spelling) {
    const SqlType type = declared_[column]->type;
    if (type.kind == SqlType::Kind::row && (format.kind == Kind::csv || settings_.connector == Connector::jdbc)) {
      refuse(column, "a ROW does not fit into one cell. Declare its members as columns, or write JSON.");
    }
    if (format.kind == Kind::raw && (type.kind != SqlType::Kind::string || !format.columns.empty())) {
      refuse(column, "the raw format writes one STRING column. Join the values with ||, or write CSV or JSON.");
    }
    const std::size_t first = add(column, spelling);
    for (std::size_t inner = 0; inner <= settings_.table.columns[first].inner_columns; ++inner) {
      format.columns.push_back(first + inner);
    }
    return first;
  }

  void add_key(std::span<const std::size_t> key) {
    WrittenTable& table = settings_.table;
    for (const std::size_t column : key) {
      if (!table.message_key) {
        output_.key.push_back(add(column, settings_.row_spelling));
        continue;
      }
      std::string& name = table.columns[add_to(*table.message_key, column, settings_.key_spelling)].name;
      if (!name.starts_with(settings_.key_prefix)) {
        refuse(column, fmt::format("each column of the key starts with {}.", in_quotes(settings_.key_prefix)));
      }
      name.erase(0, settings_.key_prefix.size());
    }
    if (table.message_key) output_.key = table.message_key->columns;
  }

  void add_metadata(std::size_t column) {
    const bool is_topic = settings_.connector == Connector::kafka || settings_.connector == Connector::upsert_kafka;
    const SqlType::Kind kind = declared_[column]->type.kind;
    if (!is_topic || declared_[column]->metadata->text != "timestamp") {
      refuse(column, "the only metadata that can be written is a message's 'timestamp'. Declare this as VIRTUAL.");
    }
    if (kind != SqlType::Kind::timestamp && kind != SqlType::Kind::timestamp_ltz) {
      refuse(column, "declare a message's timestamp as TIMESTAMP_LTZ(3).");
    }
    settings_.table.message_time = output_.fields.size();
    flatten(speller_.as_instant(values_[column]), *declared_[column], "", Spelling::none);
  }

  void take_changes() {
    WrittenTable& table = settings_.table;
    if (table.is_upsert) return;
    // Only so does a reader get them in their order.
    table.uses_one_partition = table.uses_one_partition || !table.message_key;
    if (table.rows.kind == Kind::raw) {
      options_.refuse("format", "this query takes rows back, which raw text cannot say. Write 'debezium-json'.");
    }
    for (std::size_t column = 0; table.rows.kind == Kind::json && column < declared_.size(); ++column) {
      if (declared_[column]->name.text != "op") continue;
      refuse(column,
             "this query takes rows back, so each gets a member \"op\". Rename this, or write 'debezium-json'.");
    }
  }

  TableOptions& options_;
  const TableSyntax& syntax_;
  std::span<const Typed> values_;
  Speller speller_;
  OutputOptions settings_;
  /// By value.
  std::vector<const ColumnDefinition*> declared_;
  std::map<std::pair<std::size_t, Spelling>, std::size_t> added_;
  TableOutput output_;
};

TableOutput bind_bare_select(std::span<const Typed> columns, const Speller& speller) {
  TableOutput output;
  WrittenTable table;
  for (const Typed& column : columns) {
    const Typed spelled = speller.as_one_value(column);
    table.rows.columns.push_back(table.columns.size());
    table.columns.push_back({column.name, column.type});
    output.fields.push_back({column.name, speller.type_of(spelled)});
    output.values.push_back(spelled.node);
  }
  output.table = std::make_shared<const WrittenTable>(std::move(table));
  return output;
}

}  // namespace

std::vector<Typed> insertable_columns(const TableSyntax& table) {
  std::vector<Typed> columns;
  for (const ColumnDefinition& column : table.columns) {
    if (is_insertable(column)) columns.push_back(as_declared(column));
  }
  return columns;
}

TableOutput bind_table_output(const Catalog& catalog, const TableSyntax* table, std::span<const Typed> columns,
                              bool has_changes, ExpressionBinder& binder, std::string_view written) {
  if (table == nullptr) return bind_bare_select(columns, Speller(binder, written));
  TableOptions options(catalog.job(), *table);
  return TableOutputBinder(options, columns, binder, written).bind(has_changes);
}

}  // namespace weir
