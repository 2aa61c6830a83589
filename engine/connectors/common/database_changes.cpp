#include "connectors/common/database_changes.hpp"

#include <algorithm>
#include <cstdlib>
#include <unordered_map>
#include <utility>

#include "types/cell.hpp"

namespace weir {

void read_changes(std::string_view rows, std::size_t columns, bool has_op, std::vector<Change>& changes) {
  for (const char* at = rows.data(); at != rows.data() + rows.size();) {
    const std::string_view row = leading_cells(has_op ? skip_cell(at) : at, columns);
    changes.push_back({row, !has_op || cell_text(at) == "+"});
    at = row.data() + row.size();
  }
}

void append_change(Bytes& to, const Change& change) {
  for (std::int64_t copy = 0; copy < change.copies; ++copy) {
    append_cell(to, change.adds ? "+" : "-");
    to.append(change.row);
  }
}

std::vector<Change> net_changes(std::span<const Change> changes) {
  std::unordered_map<std::string_view, std::int64_t> counts(changes.size());
  for (const Change& change : changes) counts[change.row] += change.adds ? change.copies : -change.copies;
  std::vector<Change> net;
  for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
    if (const std::int64_t count = std::exchange(counts[change->row], 0); count != 0) {
      net.push_back({change->row, count > 0, std::abs(count)});
    }
  }
  std::ranges::reverse(net);
  return net;
}

}  // namespace weir
