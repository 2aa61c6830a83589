#pragma once

#include <array>
#include <string_view>

namespace weir {

inline constexpr std::array<std::string_view, 12> month_names{"January",   "February", "March",    "April",
                                                              "May",       "June",     "July",     "August",
                                                              "September", "October",  "November", "December"};
inline constexpr std::array<std::string_view, 2> half_day_names{"AM", "PM"};

}  // namespace weir
