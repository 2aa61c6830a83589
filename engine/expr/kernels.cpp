#include "expr/kernels.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <functional>
#include <weir/error.hpp>

#include "state/cell.hpp"
#include "types/numbers.hpp"

namespace weir {
namespace {

unsigned digits_of(FieldType type) noexcept { return type.type == Type::decimal ? type.scale : 0; }
double float_of(const Value& value) noexcept { return std::bit_cast<double>(value.raw_bits()); }
bool is_false(const Value& value) noexcept { return !value.is_null() && value.raw_bits() == 0; }

class Kernel {
 public:
  Kernel(const Node& node, Operand left, Operand right, const Selection& selection, Value* out)
      : node_(node), left_(left), right_(right), selection_(selection), out_(out) {}

  void run() const {
    switch (node_.op) {
      case Op::cell: return read_cells();
      case Op::add: return combine(std::plus<>());
      case Op::subtract: return combine(std::minus<>());
      case Op::multiply: return multiply();
      case Op::divide: return divide();
      case Op::convert: return convert();
      case Op::whole_part:
      case Op::fraction_part: return split_at_point();
      case Op::equal: return compare(std::equal_to<>());
      case Op::not_equal: return compare(std::not_equal_to<>());
      case Op::less: return compare(std::less<>());
      case Op::less_equal: return compare(std::less_equal<>());
      case Op::both:
        return each([](const Value& a, const Value& b) {
          return is_false(a) || is_false(b) ? false : a.is_null() ? a : b;
        });
      case Op::either:
        return each([](const Value& a, const Value& b) {
          return (a.raw_bits() | b.raw_bits()) != 0 ? true : a.is_null() ? a : b;
        });
      case Op::negation: return each_known([](const Value& a, const Value&) { return Value(a.raw_bits() == 0); });
      case Op::is_null: return each([](const Value& a, const Value&) { return Value(a.is_null()); });
      case Op::constant:
      case Op::column:
      case Op::lookup:
      case Op::coalesce:
      case Op::choose: break;  // The evaluator's own.
    }
  }

 private:
  template <typename Function>
  void each(Function function) const {
    const Value* left = left_.values;
    const Value* right = right_.values;
    Value* out = out_;
    for (const std::size_t row : selection_) out[row] = function(left[row], right[row]);
  }
  template <typename Function>
  void each_known(Function function) const {
    each([function](const Value& a, const Value& b) { return a.is_null() || b.is_null() ? Value() : function(a, b); });
  }

  [[nodiscard]] bool takes_floats() const noexcept { return left_.type.type == Type::floating; }
  [[nodiscard]] Value checked(Int128 number) const {
    if (!fits_64_bits(number)) refuse_overflow(node_.text, node_.type);
    return Value::from_bits(node_.type, static_cast<std::int64_t>(number));
  }
  [[nodiscard]] Value checked(double number) const {
    if (!std::isfinite(number)) refuse_overflow(node_.text, node_.type);
    return number;
  }

  /// Calls `function` with both exact numbers at `digits` after the point.
  template <typename Function>
  void each_at_scale(unsigned digits, Function function) const {
    const std::int64_t left_factor = powers_of_ten[digits - digits_of(left_.type)];
    const std::int64_t right_factor = powers_of_ten[digits - digits_of(right_.type)];
    each_known([=](const Value& a, const Value& b) {
      return function(Int128{a.raw_bits()} * left_factor, Int128{b.raw_bits()} * right_factor);
    });
  }

  /// Most cells that are read lie right behind a key of one cell.
  void read_cells() const {
    const std::size_t index = node_.index;
    if (index == 1) return read_cells_at([](const char* row) { return skip_cell(row); });
    read_cells_at([index](const char* row) { return skip_cells(row, index); });
  }

  template <typename Find>
  void read_cells_at(Find find) const {
    const auto read_as = [&](FieldType type) {
      each([=](const Value& row, const Value&) {
        return row.is_null() ? Value() : read_cell(find(row.raw_text().data()), type);
      });
    };
    node_.type.type == Type::string ? read_as({Type::string}) : read_as(node_.type);
  }

  template <typename Operation>
  void combine(Operation operation) const {
    if (takes_floats()) {
      return each_known([&](const Value& a, const Value& b) { return checked(operation(float_of(a), float_of(b))); });
    }
    each_at_scale(digits_of(node_.type), [&](Int128 a, Int128 b) { return checked(operation(a, b)); });
  }

  void multiply() const {
    if (takes_floats()) return combine(std::multiplies<>());
    each_known([this](const Value& a, const Value& b) { return checked(Int128{a.raw_bits()} * b.raw_bits()); });
  }

  void divide() const {
    each_known([this](const Value& a, const Value& b) {
      return float_of(b) == 0 ? Value() : checked(float_of(a) / float_of(b));
    });
  }

  void convert() const {
    if (node_.type.type != Type::floating) {
      return each_at_scale(digits_of(node_.type), [this](Int128 a, Int128) { return checked(a); });
    }
    const unsigned digits = digits_of(left_.type);
    each_known([=](const Value& a, const Value&) { return Value(to_float(a.raw_bits(), digits)); });
  }

  void split_at_point() const {
    const std::int64_t one = powers_of_ten[digits_of(left_.type)];
    const std::int64_t factor = powers_of_ten[Value::max_scale - digits_of(left_.type)];
    const bool whole = node_.op == Op::whole_part;
    each_known(
        [=](const Value& a, const Value&) { return Value(whole ? a.raw_bits() / one : a.raw_bits() % one * factor); });
  }

  template <typename Comparison>
  void compare(Comparison holds) const {
    if (left_.type.type == Type::string) {
      return each_known([=](const Value& a, const Value& b) { return Value(holds(a.raw_text(), b.raw_text())); });
    }
    if (takes_floats()) {
      return each_known([=](const Value& a, const Value& b) { return Value(holds(float_of(a), float_of(b))); });
    }
    each_at_scale(std::max(digits_of(left_.type), digits_of(right_.type)),
                  [=](Int128 a, Int128 b) { return Value(holds(a, b)); });
  }

  const Node& node_;
  Operand left_;
  Operand right_;
  const Selection& selection_;
  Value* out_;
};

}  // namespace

void run_kernel(const Node& node, Operand left, Operand right, const Selection& selection, Value* out) {
  Kernel(node, left, right, selection, out).run();
}

void refuse_overflow(std::string_view expression, FieldType type) {
  const char* way_out = type.type == Type::floating ? "Scale the values down" : "Compute it as a float, as in x / 1";
  throw Error(ErrorKind::data, fmt::format("{}: overflow: the result does not fit a 64-bit {}. {}, or drop such rows "
                                           "with `where`.",
                                           expression, to_string(type), way_out));
}

}  // namespace weir
