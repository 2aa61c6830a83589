#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "expr/kernel.hpp"
#include "functions/calendar.hpp"
#include "functions/expression_binder.hpp"
#include "functions/per_row.hpp"

namespace weir {

using SqlKind = SqlType::Kind;

inline constexpr SqlType sql_boolean{SqlKind::boolean};
inline constexpr SqlType sql_int{SqlKind::integer};
inline constexpr SqlType sql_bigint{SqlKind::bigint};
inline constexpr SqlType sql_double{SqlKind::double_precision};
inline constexpr SqlType sql_string{SqlKind::string};
inline constexpr SqlType sql_date{SqlKind::date};

inline const Kernel::Traits may_fail{.identity = {}, .can_fail = true};
inline const Kernel::Traits sees_nulls{.identity = {}, .takes_nulls = true};

/// One written operator or call while it is bound, and the means to make its nodes.
struct Site {
  ExpressionBinder& binder;
  /// In lower case.
  std::string_view name;
  std::string_view written;
  std::vector<Typed> arguments{};
  /// Of a call that is written out, for its clauses.
  const Syntax* syntax = nullptr;

  /// For a step of this one.
  [[nodiscard]] Site step(std::string_view step_name, std::vector<Typed> step_arguments) const {
    return {binder, step_name, written, std::move(step_arguments)};
  }
  [[nodiscard]] const Typed& operator[](std::size_t index) const { return arguments[index]; }
  [[nodiscard]] Graph& graph() const noexcept { return binder.graph(); }
  [[nodiscard]] bool is_pipeline() const noexcept { return binder.rules().dialect == Dialect::pipeline; }
  [[nodiscard]] Ticks ticks() const noexcept { return Ticks(binder.rules().resolution); }
  [[nodiscard]] FieldType stored(SqlType type) const noexcept { return field_type(type, binder.rules().resolution); }
  /// As the dialect spells it.
  [[nodiscard]] std::string spelled(SqlType type) const;
  [[noreturn]] void refuse(const std::string& message) const { binder.refuse(written, message); }

  [[nodiscard]] Typed null(SqlType type) const { return {graph().null(stored(type)), type}; }
  [[nodiscard]] Typed word(std::int64_t bits, SqlType type = sql_int) const;
  [[nodiscard]] Typed text(std::string_view value) const { return {graph().constant(value), sql_string}; }
  /// Gives an optional argument its value, if it is the next and was left out.
  void fill_in(std::size_t index, const Typed& value) {
    if (arguments.size() == index) arguments.push_back(value);
  }

  // Empty unless that argument is a constant, and not null.
  [[nodiscard]] std::optional<std::string> constant_text(std::size_t index) const;
  [[nodiscard]] std::optional<std::int64_t> constant_word(std::size_t index) const;
  /// Refuses any other. `role` is what the message calls it.
  [[nodiscard]] std::string required_text(std::size_t index, std::string_view role) const;

  /// A built-in operation.
  [[nodiscard]] Typed apply(Op op, SqlType type, std::vector<NodeId> nodes, bool can_fail = false) const;
  [[nodiscard]] Typed is_null(const Typed& value) const;
  [[nodiscard]] Typed negation(const Typed& value) const { return apply(Op::negation, sql_boolean, {value.node}); }
  /// The AND or OR of conditions, of which there is at least one.
  [[nodiscard]] Typed connected(Op op, std::span<const Typed> conditions) const;

  /// A call of `body(call)` on the arguments. The name and the types are added to the kernel's identity.
  template <typename Body>
  [[nodiscard]] Typed by_column(SqlType type, Kernel::Traits traits, Body body) const {
    struct Computed final : Kernel {
      Computed(Traits own_traits, Body own_body) : Kernel(std::move(own_traits)), compute(std::move(own_body)) {}
      void run(const Call& call) const override { compute(call); }
      Body compute;
    };
    return added(type, new Computed(identified(type, std::move(traits)), std::move(body)));
  }
  /// The same for a function of one row's values, as `run_per_row` takes it.
  template <typename Compute>
  [[nodiscard]] Typed by_row(SqlType type, Kernel::Traits traits, Compute function) const {
    return by_column(type, std::move(traits), [function](const Call& call) { run_per_row(call, function); });
  }

 private:
  [[nodiscard]] Kernel::Traits identified(SqlType type, Kernel::Traits traits) const;
  /// It takes the kernel over. A `make_shared` for each function would double the time to compile them.
  [[nodiscard]] Typed added(SqlType type, const Kernel* kernel) const;
};

}  // namespace weir
