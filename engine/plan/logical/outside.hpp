#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include <weir/spec.hpp>

#include "plan/place.hpp"
#include "plan/plan.hpp"

// What inputs and outputs in outside systems share. None expands a variable or repeats a URL.

namespace weir {

/// With `database.latest`, so many values follow an output's columns: the row's event time and its window's end.
inline constexpr std::size_t rank_values = 2;

/// A lookup table's cache, with `expire` and `expire_misses` set.
[[nodiscard]] CacheSpec cache_in_effect(const TableSpec& table);

/// A table in HBase has one row key, and each other field is named `family.qualifier`.
void check_hbase_fields(const TablePlan& table, const Place& part);

/// Takes the keys that say where a part's rows come from or go, each with whether it is set.
void refuse_two_ends(std::initializer_list<std::pair<std::string_view, bool>> ends, const Place& part);
/// `part` is what has the keys `kafka` and `format`.
void check_topic(const KafkaSpec& kafka, Format format, const Place& part);
/// Refuses a malformed URL, and any other scheme. Empty if the scheme comes from a variable.
[[nodiscard]] std::string checked_scheme(std::string_view url, const std::vector<std::string>& schemes,
                                         const Place& place);

}  // namespace weir
