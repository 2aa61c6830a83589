#include <algorithm>

#include "random/generate.hpp"

// Keys for the later joins of streams that have no key in common.

namespace weir::reference {
namespace {

class KeyMaker {
 public:
  KeyMaker(Dice& dice, const Scenario& scenario, std::size_t stream, const std::vector<Column>& first_key)
      : dice_(dice), scenario_(scenario), stream_(stream), has_free_key_(std::ranges::count(first_key, key2) == 0) {}

  KeyTerm field_of(std::size_t input) {
    if (has_free_key_ && dice_.chance(25)) return {input, key2, key2};
    return dice_.pick<KeyTerm>({{input, number, number},
                                {input, number, number},
                                {input, label, label},
                                {input, label, label},
                                {input, flag, flag},
                                {input, number, money},
                                {input, money, number},
                                {input, real, real}});
  }

  /// Both fields have few values, or next to no rows would match.
  std::vector<KeyTerm> fields_of_both(std::size_t one, std::size_t other) {
    const Column first = dice_.pick({number, label});
    const Column second = has_free_key_ && dice_.chance(40) ? key2 : flag;
    return {{one, first, first}, {other, second, second}};
  }

  /// Some read two inputs, and some have a value where their input is padded.
  KeyTerm expression_over(std::size_t one, std::size_t other) {
    const Expression mine = scenario_.field(one, number);
    const Expression theirs = scenario_.field(other, number);
    const Expression added = scenario_.field(stream_, number);
    const Expression small = Expression::of_constant(Datum::of_int(dice_.between(1, 2)));
    const Expression text = Expression::of_constant(Datum::of_text("x"));
    switch (dice_.below(7)) {
      case 0: return equating(Expression::of(dice_.pick({"+", "-", "*"}), {mine, small}), added);
      case 1: return equating(mine, Expression::of(dice_.pick({"+", "-", "coalesce"}), {added, small}));
      case 2: return equating(Expression::of(dice_.pick({"+", "-"}), {mine, theirs}), added);
      case 3: return equating(Expression::of("coalesce", {mine, theirs}), added);
      case 4: return equating(Expression::of("coalesce", {scenario_.field(one, money), theirs}), added);
      case 5: return equating(Expression::of("<=", {mine, theirs}), scenario_.field(stream_, flag));
      default:
        return equating(Expression::of("coalesce", {scenario_.field(one, label), text}),
                        scenario_.field(stream_, label));
    }
  }

 private:
  static KeyTerm equating(Expression earlier, Expression joined) {
    return {.earlier_value = std::move(earlier), .joined_value = std::move(joined)};
  }

  Dice& dice_;
  const Scenario& scenario_;
  std::size_t stream_;
  bool has_free_key_;
};

}  // namespace

std::vector<KeyTerm> generate_other_key(Dice& dice, const Scenario& scenario, std::size_t stream,
                                        const std::vector<std::size_t>& earlier, const std::vector<Column>& first_key) {
  KeyMaker maker(dice, scenario, stream, first_key);
  const std::size_t one = dice.below(stream);
  const std::size_t other = (one + 1 + dice.below(stream - 1)) % stream;
  std::vector<std::size_t> tables = earlier;
  std::erase_if(tables, [&](std::size_t input) { return input < scenario.sources; });
  if (!tables.empty() && dice.chance(60)) {
    const std::size_t table = dice.pick(tables);
    if (dice.chance(60)) return {maker.field_of(table)};
    return dice.chance(50) ? maker.fields_of_both(table, one) : std::vector{maker.expression_over(table, one)};
  }
  switch (dice.below(4)) {
    case 0: return maker.fields_of_both(one, other);
    case 1: return {maker.expression_over(one, other)};
    default: return {maker.field_of(one)};
  }
}

}  // namespace weir::reference
