#include "state/reclaimer.hpp"

#include <string>

#include "state/table.hpp"
#include "support/catch.hpp"

namespace weir {

TEST_CASE("a table's row stays readable until the readers from before its change have finished") {
  Ledger ledger;
  Pool pool(ledger);
  Account account(pool);
  Table table(account, GENERATE(false, true));
  Reclaimer reclaimer(account);
  Bytes key;
  append_cell(key, "k");
  const auto put = [&](char letter) {
    table.upsert(key.view(), hash_key(key.view()), std::string(100, letter), {});
    return table.row_of(table.keys().find(key.view()), key.view(), 0).raw_text();
  };
  std::atomic<bool> first_reads{false};
  std::atomic<bool> second_reads{false};

  const std::string_view first = put('a');
  const std::size_t bytes_of_one = account.bytes();
  reclaimer.protect(first_reads);
  const std::string_view second = put('b');
  reclaimer.protect(second_reads);
  put('c');
  reclaimer.collect();
  put('d');
  CHECK(first == std::string(100, 'a'));

  const std::size_t bytes_of_all = account.bytes();
  first_reads = false;
  reclaimer.collect();
  CHECK(account.bytes() < bytes_of_all);
  put('e');
  CHECK(second == std::string(100, 'b'));

  second_reads = false;
  reclaimer.collect();
  put('f');
  CHECK(account.bytes() == bytes_of_one);
}

}  // namespace weir
