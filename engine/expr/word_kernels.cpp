#include <algorithm>
#include <functional>

#include "expr/kernels.hpp"
#include "types/multiversion.hpp"

// These loops have no branch, so that the compiler vectorises them. They let a result wrap round, and only note how
// large the arguments were. That says afterwards whether any can have.

namespace weir {
namespace {

/// No scaled argument was larger in size.
struct WordBounds {
  Int128 left;
  Int128 right;
};

template <typename Word, typename Operation>
[[gnu::always_inline]] inline WordBounds each_word(ScaledWords left, ScaledWords right, RowNumbers rows,
                                                   std::int64_t* out, Operation operation) {
  std::int64_t left_bits = 0;
  std::int64_t right_bits = 0;
  const auto run = [&](std::uint64_t left_factor, std::uint64_t right_factor) __attribute__((always_inline)) {
    each_row(rows, [&](std::size_t row) {
      const std::int64_t a = left.words[row];
      const std::int64_t b = right.words[row];
      left_bits |= a ^ (a >> 63);
      right_bits |= b ^ (b >> 63);
      out[row] = static_cast<std::int64_t>(operation(static_cast<Word>(static_cast<std::uint64_t>(a) * left_factor),
                                                     static_cast<Word>(static_cast<std::uint64_t>(b) * right_factor)));
    });
  };
  // Most need no multiplication.
  left.factor == 1 && right.factor == 1 ? run(1, 1) : run(left.factor, right.factor);
  return {(Int128{left_bits} + 1) * left.factor, (Int128{right_bits} + 1) * right.factor};
}

template <typename Operation>
[[gnu::always_inline]] inline bool combine_words(ScaledWords left, ScaledWords right, RowNumbers rows,
                                                 std::int64_t* out, Operation operation) {
  const WordBounds bounds = each_word<std::uint64_t>(left, right, rows, out, operation);
  return fits_64_bits(std::same_as<Operation, std::multiplies<>> ? bounds.left * bounds.right
                                                                 : bounds.left + bounds.right);
}

template <typename Comparison>
[[gnu::always_inline]] inline bool compare_words(ScaledWords left, ScaledWords right, RowNumbers rows,
                                                 std::int64_t* out, Comparison holds) {
  if (left.factor == 1 && right.factor == 1) {
    each_row(rows, [=](std::size_t row) { out[row] = holds(left.words[row], right.words[row]) ? 1 : 0; });
    return true;
  }
  const WordBounds bounds = each_word<std::int64_t>(left, right, rows, out, holds);
  return fits_64_bits(std::max(bounds.left, bounds.right));
}

}  // namespace

WEIR_MULTIVERSION bool run_on_words(Op op, ScaledWords left, ScaledWords right, RowNumbers rows,
                                    std::int64_t* out) noexcept {
  switch (op) {
    case Op::add: return combine_words(left, right, rows, out, std::plus<>());
    case Op::subtract: return combine_words(left, right, rows, out, std::minus<>());
    case Op::multiply: return combine_words(left, right, rows, out, std::multiplies<>());
    case Op::convert: return combine_words(left, right, rows, out, [](std::uint64_t a, std::uint64_t) { return a; });
    case Op::equal: return compare_words(left, right, rows, out, std::equal_to<>());
    case Op::not_equal: return compare_words(left, right, rows, out, std::not_equal_to<>());
    case Op::less: return compare_words(left, right, rows, out, std::less<>());
    case Op::less_equal: return compare_words(left, right, rows, out, std::less_equal<>());
    default: return false;
  }
}

}  // namespace weir
