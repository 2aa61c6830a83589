#pragma once

#include "functions/site.hpp"

namespace weir {

// The site's name is the operator, and it has two arguments.
/// `+ - * / %`
[[nodiscard]] Typed arithmetic(Site site);
/// `= != < <= > >=`
[[nodiscard]] Typed comparison(Site site);

/// Of a number or an interval, and of its type.
[[nodiscard]] Typed negative(const Site& site, const Typed& value);

}  // namespace weir
