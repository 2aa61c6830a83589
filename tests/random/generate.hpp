#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "random/dice.hpp"
#include "random/scenario.hpp"

namespace weir::reference {

/// Small cases have dozens of rows and are easy to read. Large ones have thousands, to fill slabs and split tables.
enum class Size : std::uint8_t { small, large };

/// What to draw. Each trait gives a seed another scenario, so adding one leaves the others' seeds as they are.
struct Traits {
  Size size = Size::small;
  /// A window is 30 to 300 slides long. Only for small cases.
  bool high_ratio = false;
  /// Three or four streams, which have no key in common.
  bool several_keys = false;
};

[[nodiscard]] Scenario generate(std::uint64_t seed, Traits traits);

// Its parts.

/// What the pipeline and its rows must agree on, so that windows hold some rows and some rows are late.
struct Proportions {
  Size size = Size::small;
  /// Every time and duration is a multiple of this many ticks.
  std::int64_t step = 1;
  /// In ticks.
  std::int64_t start = 0;
  /// In steps: about how long a window is, and how long the input.
  std::int64_t window = 0;
  std::int64_t span = 0;
  /// About so many for each source.
  std::int64_t rows = 0;
  std::int64_t keys = 0;
  std::int64_t second_keys = 2;
};

/// A value that is not null, from a range small enough for values to meet.
[[nodiscard]] Datum any_value(Dice& dice, Domain domain);
void generate_rows(Dice& dice, const Proportions& proportions, Scenario& scenario);

/// Makes well-typed expressions over the given fields. They are too small to overflow.
class ExpressionMaker {
 public:
  ExpressionMaker(Dice& dice, std::vector<Expression> fields) : dice_(dice), fields_(std::move(fields)) {}

  [[nodiscard]] Expression field() { return dice_.pick(fields_); }
  [[nodiscard]] Expression any();
  [[nodiscard]] Expression number(int depth);
  [[nodiscard]] Expression condition(int depth);
  /// A condition with no `=`, which a join would take for a part of its key.
  [[nodiscard]] Expression join_condition();

 private:
  [[nodiscard]] Expression like(const Expression& other);
  [[nodiscard]] Expression comparison();

  Dice& dice_;
  std::vector<Expression> fields_;
  bool may_equate_ = true;
};

/// The fields of these inputs that a pipeline may use.
[[nodiscard]] std::vector<Expression> fields_of(const Scenario& scenario, const std::vector<std::size_t>& inputs);
/// A key for the join of `stream` to the inputs `earlier`, which has no part of `first_key` in it.
[[nodiscard]] std::vector<KeyTerm> generate_other_key(Dice& dice, const Scenario& scenario, std::size_t stream,
                                                      const std::vector<std::size_t>& earlier,
                                                      const std::vector<Column>& first_key);
[[nodiscard]] Output generate_output(Dice& dice, const Scenario& scenario);

}  // namespace weir::reference
