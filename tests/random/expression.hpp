#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// The reference engine's values and expressions. Nothing here comes from engine/, so that a mistake is not made twice.

namespace weir::reference {

enum class Kind : std::uint8_t { text, integer, decimal, real, truth, time };

struct Domain {
  Kind kind = Kind::integer;
  int scale = 0;

  [[nodiscard]] bool is_number() const { return kind == Kind::integer || kind == Kind::decimal || kind == Kind::real; }
};

struct Datum {
  Domain domain{};
  bool known = false;
  /// For every kind but text and real.
  std::int64_t units = 0;
  double real = 0;
  std::string text{};

  [[nodiscard]] static Datum exact(Domain domain, std::int64_t units) { return {domain, true, units}; }
  [[nodiscard]] static Datum of_int(std::int64_t number) { return exact({Kind::integer}, number); }
  [[nodiscard]] static Datum of_truth(bool truth) { return exact({Kind::truth}, truth ? 1 : 0); }
  [[nodiscard]] static Datum of_real(double number) { return {{Kind::real}, true, 0, number}; }
  [[nodiscard]] static Datum of_text(std::string text) { return {{Kind::text}, true, 0, 0, std::move(text)}; }

  [[nodiscard]] double as_real() const;
  /// As an output writes it.
  [[nodiscard]] std::string print() const;

  /// By value, as GROUP BY sees it: nulls are equal, and come first.
  friend std::weak_ordering operator<=>(const Datum& left, const Datum& right);
  friend bool operator==(const Datum& left, const Datum& right) { return std::is_eq(left <=> right); }
};

using Data = std::vector<Datum>;

struct Row {
  Data cells{};
  /// When it happened or, in processing time, when it is pushed.
  std::int64_t time = 0;
  /// Its time cell is not a time.
  bool damaged = false;
  std::size_t source = 0;
  /// Who pushes it, in the runs that have several producers.
  std::size_t producer = 0;
  /// Rises along each source. In processing time it rises across the sources too.
  std::size_t arrival = 0;
};

/// A row of each input, null where there is none, and last a row that holds the window's bounds.
using Frame = std::vector<const Row*>;

struct Expression {
  /// "field", "constant", "coalesce", "is null", "is not null", or an operator as it is written.
  std::string op;
  Domain domain{};
  std::vector<Expression> operands{};
  Datum constant{};
  std::size_t input = 0;
  std::size_t field = 0;
  std::string name{};

  [[nodiscard]] static Expression of_field(std::string name, Domain domain, std::size_t input, std::size_t field);
  [[nodiscard]] static Expression of_constant(Datum value);
  /// Works out the result's type.
  [[nodiscard]] static Expression of(std::string op, std::vector<Expression> operands);

  [[nodiscard]] Datum evaluate(const Frame& frame) const;
  [[nodiscard]] bool holds(const Frame& frame) const;
  /// With no more brackets than it needs.
  [[nodiscard]] std::string print() const;
};

}  // namespace weir::reference
