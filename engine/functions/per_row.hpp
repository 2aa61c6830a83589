#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "expr/kernel.hpp"

// Makes a loop over columns of a lambda that takes the `Call` and then one row's arguments.

namespace weir {

/// Fails for a result that is past the limit.
void check_text_size(const Call& call, Int128 bytes);

/// An empty string in which to put a result together.
[[nodiscard]] inline std::string& new_text(const Call& call) {
  auto& text = call.scratch<std::string>();
  text.clear();
  return text;
}

[[nodiscard]] inline Text finished(const Call& call, std::string_view text) {
  check_text_size(call, text.size());
  return call.texts.copy(text);
}

template <typename Plain>
[[nodiscard, gnu::always_inline]] inline Plain value_at(const Column& column, std::size_t row) noexcept {
  if constexpr (std::same_as<Plain, std::string_view>) {
    return column.texts()[row].view();
  } else if constexpr (std::same_as<Plain, double>) {
    return std::bit_cast<double>(column.words()[row]);
  } else if constexpr (std::same_as<Plain, Int128>) {
    return column.units(row);
  } else {
    return static_cast<Plain>(column.words()[row]);
  }
}

/// A `string_view` is a part of an argument, or lasts for good. An empty optional is null.
template <typename Plain>
[[gnu::always_inline]] inline void set_value(ColumnBuffer& out, std::size_t row, const Plain& value) {
  if constexpr (requires { value.has_value(); }) {
    value ? set_value(out, row, *value) : out.set_null(row);
  } else if constexpr (std::same_as<Plain, std::string_view>) {
    out.texts()[row] = Text::of(value);
  } else if constexpr (std::same_as<Plain, Text>) {
    out.texts()[row] = value;
  } else if constexpr (std::same_as<Plain, double>) {
    out.words()[row] = std::bit_cast<std::int64_t>(value);
  } else if constexpr (std::same_as<Plain, Int128>) {
    out.set_units(row, value);
  } else {
    out.words()[row] = static_cast<std::int64_t>(value);
  }
}

template <typename Lambda, typename Result, typename... Arguments, std::size_t... places>
void run_per_row(const Call& call, const Lambda& function, Result (Lambda::*)(const Call&, Arguments...) const,
                 std::index_sequence<places...>) {
  const Column columns[] = {call.arguments[places]...};  // NOLINT(*-avoid-c-arrays)
  for (const std::size_t row : call.rows) {
    set_value(call.out, row, function(call, value_at<Arguments>(columns[places], row)...));
  }
}

template <typename Lambda, typename Result, typename... Arguments>
constexpr auto places_of(Result (Lambda::*)(const Call&, Arguments...) const) {
  return std::index_sequence_for<Arguments...>();
}

template <typename Lambda>
void run_per_row(const Call& call, const Lambda& function) {
  run_per_row(call, function, &Lambda::operator(), places_of(&Lambda::operator()));
}

}  // namespace weir
