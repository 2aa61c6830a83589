#include "operators/window/reorder_buffer.hpp"

#include <map>
#include <random>
#include <string>

#include "support/catch.hpp"

namespace weir {

TEST_CASE("a reorder buffer gives rows back by time, source and arrival") {
  const auto disorder = GENERATE(as<std::uint64_t>(), 1, 50, 100'000, std::uint64_t{1} << 60U);
  const auto batch = GENERATE(as<std::uint64_t>(), 1, 3000);
  std::mt19937_64 random(disorder + batch);
  Ledger ledger;
  Pool pool(ledger);
  Account account(pool);
  ReorderBuffer buffer(2, account);
  std::map<RowOrder, std::optional<std::string>> expected;
  std::size_t wrong = 0;
  const auto take = [&](std::size_t rows) {
    for (; rows > 0; --rows, buffer.pop()) {
      const ReorderBuffer::Row row = buffer.first();
      const auto first = expected.extract(expected.begin());
      wrong += row.order == first.key() && row.cells == first.mapped() && row.stream != row.order.source ? 0 : 1;
    }
    buffer.trim();
  };
  for (std::int64_t line = 0; line < 12'000;) {
    const std::size_t stream = random() % 2;
    const auto producer = static_cast<std::int64_t>(random() % 2) << 48U;
    for (auto rows = 1 + (random() % batch); rows > 0; --rows, ++line) {
      const RowOrder order{(line / 7) - static_cast<std::int64_t>(random() % disorder), 1 - stream, producer + line};
      const std::size_t size = random() % (line % 500 == 0 ? 40'000 : 30);
      const std::string padded(size + Bytes::padding, static_cast<char>(line));
      const auto cells = line % 9 == 0 ? std::nullopt : std::optional(std::string_view(padded).substr(0, size));
      buffer.add({order, stream, cells});
      expected.emplace(order, cells);
    }
    buffer.commit();
    take(random() % (std::min<std::size_t>(buffer.size(), batch) + 1));
  }
  std::size_t with_cells = 0;
  buffer.each([&](const ReorderBuffer::Row& row) {
    wrong += expected.at(row.order) == row.cells ? 0 : 1;
    with_cells += row.cells ? 1 : 0;
  });
  CHECK(ledger.rows().now() == with_cells);
  REQUIRE(buffer.size() == expected.size());
  take(buffer.size());
  CHECK(wrong == 0);
  CHECK(buffer.empty());
  CHECK(ledger.rows().now() == 0);
}

}  // namespace weir
