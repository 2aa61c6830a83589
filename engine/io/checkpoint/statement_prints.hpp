#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

struct StatementPrint {
  /// Such as "table.1", "query.2" or a setting's key.
  std::string name;
  std::uint64_t checksum = 0;
};

/// What the statements of a valid SQL job mean, whatever their spacing, comments and keywords' letter case. It leaves
/// out secrets, and the options that only tune the job or that the spec holds. This is a stored format.
[[nodiscard]] std::vector<StatementPrint> statement_prints(std::string_view job);

}  // namespace weir
