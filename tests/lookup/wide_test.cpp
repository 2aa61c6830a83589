#include <string>

#include "lookup/stores.hpp"
#include "support/catch.hpp"

namespace weir::test {
namespace {

TEST_CASE("wide decimals are looked up by value, in every store") {
  const Scratch scratch;
  const Store store(GENERATE(Backend::file, Backend::redis, Backend::sqlite, Backend::mysql), scratch);
  CAPTURE(store.name());
  // SQLite would round more than 15 digits.
  const TableRows rates{"rates",
                        {"id:decimal(20)", "rate:decimal(20)"},
                        1,
                        {{"1.50000000000000000000", "1234.5"}, {"-7.00000000000000000000", "0.01"}}};
  store.load(rates);
  scratch.write("rows.csv", "k\n1.5\n-7\n1.5000000000000000000001\n8\n");
  run_pipeline(scratch,
               "[[source]]\nname = 'rows'\npath = 'rows.csv'\nfields = ['k:decimal(22)']\n"
               "[[join]]\nwith = 'rates'\non = 'k = id'\n[[output]]\nname = 'out'\npath = 'out.csv'\n"
               "select = ['id', 'rate']\n" +
                   store.declare(rates, GENERATE("", "prewarm = true")));
  CHECK(sorted_lines(scratch.read("out.csv")) ==
        sorted_lines("id,rate\n1.50000000000000000000,1234.50000000000000000000\n"
                     "-7.00000000000000000000,0.01000000000000000000\n"));
}

}  // namespace
}  // namespace weir::test
