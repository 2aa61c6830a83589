#include "random/expression.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

namespace weir::reference {
namespace {

std::int64_t ten_to(int power) { return power == 0 ? 1 : 10 * ten_to(power - 1); }

std::int64_t units_at(const Datum& value, int scale) { return value.units * ten_to(scale - value.domain.scale); }

Datum converted(const Datum& value, Domain domain) {
  if (!value.known || domain.kind == Kind::text) return value;
  if (domain.kind == Kind::real) return Datum::of_real(value.as_real());
  return Datum::exact(domain, units_at(value, domain.scale));
}

enum Binding : std::uint8_t { either, both, negation, comparison, sum, product, atom };

Binding binding_of(const std::string& op) {
  if (op == "field" || op == "constant" || op == "coalesce") return atom;
  if (op == "or") return either;
  if (op == "and") return both;
  if (op == "not") return negation;
  if (op == "+" || op == "-") return sum;
  if (op == "*" || op == "/") return product;
  return comparison;
}

Domain result_domain(const std::string& op, Domain left, Domain right) {
  if (binding_of(op) <= comparison) return {Kind::truth};
  if (op == "/" || left.kind == Kind::real || right.kind == Kind::real) return {Kind::real};
  if (left.kind == Kind::decimal || right.kind == Kind::decimal) {
    return {Kind::decimal, op == "*" ? left.scale + right.scale : std::max(left.scale, right.scale)};
  }
  if (op == "-" && right.kind == Kind::time) return {Kind::integer};
  return left;
}

Datum calculate(const std::string& op, Domain domain, const Datum& left, const Datum& right) {
  if (domain.kind == Kind::real) {
    const double a = left.as_real();
    const double b = right.as_real();
    if (op == "/") return b == 0 ? Datum{} : Datum::of_real(a / b);
    if (op == "*") return Datum::of_real(a * b);
    return Datum::of_real(op == "+" ? a + b : a - b);
  }
  if (op == "*") return Datum::exact(domain, left.units * right.units);
  const std::int64_t a = units_at(left, domain.scale);
  const std::int64_t b = units_at(right, domain.scale);
  return Datum::exact(domain, op == "+" ? a + b : a - b);
}

bool compare(const std::string& op, const Datum& left, const Datum& right) {
  if (op == "=") return left == right;
  if (op == "!=") return left != right;
  if (op == "<") return left < right;
  if (op == "<=") return left <= right;
  if (op == ">") return left > right;
  return left >= right;
}

/// `and` is settled by one false operand, and `or` by one true one.
Datum connect(bool settling, const Datum& left, const Datum& right) {
  const Datum settled = Datum::of_truth(settling);
  if (left == settled || right == settled) return Datum::of_truth(settling);
  return left.known && right.known ? Datum::of_truth(!settling) : Datum{};
}

std::string print_at(const Expression& expression, int least_binding) {
  return binding_of(expression.op) >= least_binding ? expression.print() : "(" + expression.print() + ")";
}

}  // namespace

double Datum::as_real() const {
  return domain.kind == Kind::real ? real : static_cast<double>(units) / static_cast<double>(ten_to(domain.scale));
}

std::string Datum::print() const {
  if (!known || domain.kind == Kind::text) return text;
  if (domain.kind == Kind::truth) return units != 0 ? "true" : "false";
  if (domain.kind == Kind::real) {
    std::array<char, 40> digits{};
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), real).ptr};
  }
  if (domain.scale == 0) return std::to_string(units);
  const std::int64_t one = ten_to(domain.scale);
  return (units < 0 ? "-" : "") + std::to_string(std::abs(units) / one) + "." +
         std::to_string(one + (std::abs(units) % one)).substr(1);
}

std::weak_ordering operator<=>(const Datum& left, const Datum& right) {
  if (!left.known || !right.known) return left.known <=> right.known;
  if (left.domain.kind == Kind::text) return left.text.compare(right.text) <=> 0;
  if (left.domain.kind == Kind::real || right.domain.kind == Kind::real) {
    return std::weak_order(left.as_real(), right.as_real());
  }
  const int scale = std::max(left.domain.scale, right.domain.scale);
  return units_at(left, scale) <=> units_at(right, scale);
}

Expression Expression::of_field(std::string name, Domain domain, std::size_t input, std::size_t field) {
  return {.op = "field", .domain = domain, .input = input, .field = field, .name = std::move(name)};
}

Expression Expression::of_constant(Datum value) {
  const Domain domain = value.domain;
  return {.op = "constant", .domain = domain, .constant = std::move(value)};
}

Expression Expression::of(std::string op, std::vector<Expression> operands) {
  const Domain domain = result_domain(op, operands.front().domain, operands.back().domain);
  return {.op = std::move(op), .domain = domain, .operands = std::move(operands)};
}

Datum Expression::evaluate(const Frame& frame) const {
  if (op == "field") return frame[input] == nullptr ? Datum{} : frame[input]->cells[field];
  if (op == "constant") return constant;

  const Datum left = operands.front().evaluate(frame);
  if (op == "is null") return Datum::of_truth(!left.known);
  if (op == "is not null") return Datum::of_truth(left.known);
  if (op == "not") return left.known ? Datum::of_truth(left.units == 0) : Datum{};

  const Datum right = operands.back().evaluate(frame);
  if (op == "coalesce") return converted(left.known ? left : right, domain);
  if (op == "and" || op == "or") return connect(op == "or", left, right);
  if (!left.known || !right.known) return {};
  return domain.kind == Kind::truth ? Datum::of_truth(compare(op, left, right)) : calculate(op, domain, left, right);
}

bool Expression::holds(const Frame& frame) const {
  const Datum value = evaluate(frame);
  return value.known && value.units != 0;
}

std::string Expression::print() const {
  if (op == "field") return name;
  if (op == "constant") return domain.kind == Kind::text ? "'" + constant.text + "'" : constant.print();
  if (op == "coalesce") return "coalesce(" + operands.front().print() + ", " + operands.back().print() + ")";
  const Binding binding = binding_of(op);
  if (op == "not") return "not " + print_at(operands.front(), binding);
  const std::string head = print_at(operands.front(), binding == comparison ? sum : binding) + " " + op;
  return operands.size() == 1 ? head : head + " " + print_at(operands.back(), binding + 1);
}

}  // namespace weir::reference
