#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <weir/spec.hpp>
#include <weir/value.hpp>

namespace weir {

/// For a timestamp that was read from `text` as `ticks`: why it may mean another time, and the keys that settle that.
/// Empty unless it is a number that makes a date of 1990 to 2100 in another unit or as `20240301`, and none as read.
[[nodiscard]] std::string epoch_doubt(const FileSpec& keys, const Field& field, std::int64_t ticks,
                                      std::string_view text);

}  // namespace weir
