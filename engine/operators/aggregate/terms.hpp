#pragma once

#include <cmath>
#include <cstddef>
#include <memory_resource>
#include <numeric>
#include <utility>
#include <vector>

namespace weir {

/// Floats that do not overlap and whose sum is exact, smallest first, so that a term taken out leaves no trace.
using Terms = std::pmr::vector<double>;

/// Shewchuk's exact addition: each step keeps what rounding would lose.
inline void add_term(Terms& terms, double term) {
  std::size_t kept = 0;
  for (double other : terms) {
    if (std::abs(term) < std::abs(other)) std::swap(term, other);
    const double sum = term + other;
    const double lost = other - (sum - term);
    if (lost != 0 && std::isfinite(sum)) terms[kept++] = lost;
    term = sum;
  }
  terms.resize(kept);
  terms.push_back(term);
}

inline void add_product(Terms& terms, double left, double right) {
  const double product = left * right;
  add_term(terms, product);
  if (const double lost = std::fma(left, right, -product); lost != 0) add_term(terms, lost);
}

[[nodiscard]] inline double sum_of(const Terms& terms) noexcept {
  return std::accumulate(terms.begin(), terms.end(), 0.0);
}

}  // namespace weir
