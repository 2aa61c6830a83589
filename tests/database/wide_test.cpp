#include <algorithm>
#include <string>

#include "database/output.hpp"
#include "support/catch.hpp"
#include "types/decimal.hpp"

namespace weir::test {
namespace {

TEST_CASE("wide decimals are stored whole, also in a key, and can be taken back") {
  const Database database(GENERATE(from_range(all_kinds())));
  DatabaseTable table = table_of(selecting(
      database.url(), {"k:decimal(2)", "fine:decimal(38)", "name:string", "d:decimal(30)"}, {"k", "fine", "name"}));
  const auto apply = [&](const char* op, Int128 key, Int128 fine) {
    table.apply(Row{op, WideDecimal{key, 2}, WideDecimal{fine, 38}, "a", WideDecimal{-key, 30}});
  };
  const auto committed = [&] {
    table.commit();
    Lines lines;
    table.read([&](const RowView& row) {
      lines.push_back(row[0].to_string() + " " + row[1].to_string() + " " + row[3].to_string());
    });
    std::ranges::sort(lines);
    return lines;
  };
  // No float tells these keys apart.
  const Int128 most = decimal_bound - 1;
  apply("+", most, -most);
  apply("+", most - 1, -most);
  apply("+", most, 1 - most);
  CHECK(committed().size() == 3);
  apply("-", most - 1, -most);
  apply("-", most, 1 - most);
  CHECK(committed() == Lines{"999999999999999999999999999999999999.99 -0.99999999999999999999999999999999999999 "
                             "-99999999.999999999999999999999999999999"});
}

}  // namespace
}  // namespace weir::test
