#include "expr/kernels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <weir/error.hpp>

#include "expr/kernel.hpp"
#include "types/decimal.hpp"

namespace weir {
namespace {

unsigned digits_of(FieldType type) noexcept { return type.type == Type::decimal ? type.scale : 0; }
double float_of(std::int64_t bits) noexcept { return std::bit_cast<double>(bits); }

class BuiltIn {
 public:
  BuiltIn(const Node& node, const Column& left, const Column& right, RowNumbers rows, ColumnBuffer& out)
      : node_(node), left_(left), right_(right), rows_(rows), out_(out) {}

  void run() {
    switch (node_.op) {
      case Op::cell: return read_cells(left_, node_.index, rows_, out_);
      case Op::add: return combine(std::plus<>());
      case Op::subtract: return combine(std::minus<>());
      case Op::multiply: return combine(std::multiplies<>());
      case Op::divide: return divide();
      case Op::convert: return convert();
      case Op::whole_part:
      case Op::fraction_part: return split_at_point();
      case Op::equal: return compare(std::equal_to<>());
      case Op::not_equal: return compare(std::not_equal_to<>());
      case Op::less: return compare(std::less<>());
      case Op::less_equal: return compare(std::less_equal<>());
      case Op::both: return connect(0);
      case Op::either: return connect(1);
      case Op::negation: return each_known([](std::int64_t a, std::int64_t) { return a ^ 1; });
      case Op::is_null: return each_row(rows_, [this](std::size_t row) { out_.words()[row] = left_.is_null(row); });
      case Op::constant:
      case Op::column:
      case Op::lookup:
      case Op::coalesce:
      case Op::choose:
      case Op::call: break;  // The evaluator's own.
    }
  }

 private:
  /// Gives null to the rows with a null argument, and returns the others.
  RowNumbers known_rows() {
    if (left_.nulls == nullptr && right_.nulls == nullptr) return rows_;
    known_.assign(rows_);
    known_.keep_if([this](std::size_t row) {
      const bool is_null = left_.is_null(row) || right_.is_null(row);
      if (is_null) out_.set_null(row);
      return !is_null;
    });
    return known_;
  }

  /// `function` turns the arguments' words into the result's.
  template <typename Function>
  void each_known(Function function) {
    each_row(known_rows(), [=, left = left_.words(), right = right_.words(), out = out_.words()](std::size_t row) {
      out[row] = function(left[row], right[row]);
    });
  }

  [[nodiscard]] bool takes_floats() const noexcept { return left_.type.type == Type::floating; }

  [[nodiscard]] std::int64_t checked(double number) const {
    if (!std::isfinite(number) && !node_.text.empty()) refuse_overflow(node_.text, node_.type);
    return std::bit_cast<std::int64_t>(number);
  }

  /// Computes in 64 bits if that is sure to do, once the arguments are shifted by so many places. If not, `exactly`
  /// turns their units into the result's.
  template <typename Exactly>
  void each_exact(unsigned left_places, unsigned right_places, Exactly exactly) {
    const RowNumbers rows = known_rows();
    if (left_.wides == nullptr && right_.wides == nullptr && std::max(left_places, right_places) <= word_digits &&
        run_on_words(node_.op, {left_.words(), powers_of_ten[left_places]},
                     {right_.words(), powers_of_ten[right_places]}, rows, out_.words())) {
      return;
    }
    for (const std::size_t row : rows) {
      const Int128 units = exactly(left_.units(row), right_.units(row));
      if (!fits_type(units, node_.type)) refuse_overflow(node_.text, node_.type);
      out_.set_units(row, units);
    }
  }

  /// The same at the larger of the arguments' scales. `finish` gets their clamped sum, or else difference.
  template <typename Finish>
  void each_aligned(bool adds, Finish finish) {
    const unsigned digits = std::max(digits_of(left_.type), digits_of(right_.type));
    const unsigned left_places = digits - digits_of(left_.type);
    const unsigned right_places = digits - digits_of(right_.type);
    each_exact(left_places, right_places, [=](Int128 a, Int128 b) {
      b = adds ? b : -b;
      return finish(left_places > 0 ? clamped_sum(a, left_places, b) : clamped_sum(b, right_places, a));
    });
  }

  template <typename Operation>
  void combine(Operation operation) {
    if (takes_floats()) {
      return each_known([&](std::int64_t a, std::int64_t b) { return checked(operation(float_of(a), float_of(b))); });
    }
    if (node_.op == Op::multiply) return each_exact(0, 0, clamped_product);
    each_aligned(node_.op == Op::add, [](Int128 units) { return units; });
  }

  void divide() {
    for (const std::size_t row : known_rows()) {
      const double divisor = float_of(right_.words()[row]);
      if (divisor == 0) {
        out_.set_null(row);
      } else {
        out_.words()[row] = checked(float_of(left_.words()[row]) / divisor);
      }
    }
  }

  void convert() {
    const unsigned digits = digits_of(left_.type);
    if (node_.type.type != Type::floating) {
      const unsigned places = digits_of(node_.type) - digits;
      return each_exact(places, 0, [=](Int128 a, Int128) { return clamped_product(a, wide_powers_of_ten[places]); });
    }
    for (const std::size_t row : known_rows()) {
      out_.words()[row] = std::bit_cast<std::int64_t>(to_float(left_.units(row), digits));
    }
  }

  void split_at_point() {
    for (const std::size_t row : known_rows()) {
      const SplitNumber parts = SplitNumber::of(left_.units(row), digits_of(left_.type));
      out_.set_units(row, node_.op == Op::whole_part ? parts.whole : parts.fraction);
    }
  }

  template <typename Comparison>
  void compare(Comparison holds) {
    if (left_.is_text()) {
      return each_row(known_rows(), [&, left = left_.texts(), right = right_.texts()](std::size_t row) {
        if constexpr (requires { holds(left[row], right[row]); }) {
          out_.words()[row] = holds(left[row], right[row]);
        } else {
          out_.words()[row] = holds(left[row].view(), right[row].view());
        }
      });
    }
    if (takes_floats())
      return each_known([=](std::int64_t a, std::int64_t b) { return holds(float_of(a), float_of(b)); });
    each_aligned(false, [=](Int128 difference) { return holds(difference, 0); });
  }

  /// `and` or `or`: an argument that is `decisive` settles the result, even where the other is null.
  void connect(std::int64_t decisive) {
    each_known([=](std::int64_t a, std::int64_t b) { return decisive != 0 ? a | b : a & b; });
    if (left_.nulls == nullptr && right_.nulls == nullptr) return;
    for (const std::size_t row : rows_) {
      const auto decides = [&](const Column& side) { return !side.is_null(row) && side.words()[row] == decisive; };
      if (decides(left_) || decides(right_)) out_.set(row, decisive != 0);
    }
  }

  const Node& node_;
  const Column& left_;
  const Column& right_;
  RowNumbers rows_;
  ColumnBuffer& out_;
  Selection known_;
};

}  // namespace

void run_kernel(const Node& node, const Column& left, const Column& right, RowNumbers rows, ColumnBuffer& out) {
  BuiltIn(node, left, right, rows, out).run();
}

void Call::fail(std::string_view message) const {
  throw Error(ErrorKind::data, fmt::format("{}: {}", node.text, message));
}

void refuse_overflow(std::string_view expression, FieldType type) {
  const char* way_out = type.type == Type::floating ? "Scale the values down" : "Compute it as a float, as in x * 1e0";
  throw Error(ErrorKind::data, fmt::format("{}: overflow: the result does not fit {} {}. {}, or drop such rows "
                                           "with `where`.",
                                           expression, type.type == Type::decimal ? "the 38 digits of a" : "a 64-bit",
                                           to_string(type), way_out));
}

}  // namespace weir
