#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/program.hpp"
#include "support/scratch.hpp"

namespace weir::test {
namespace {

/// Round the sizes at which a row is no longer copied, and at which its first cell has a longer size.
std::string note_of(std::size_t key) {
  const std::vector<std::size_t> sizes{1, 8, 60, 61, 62, 63, 64, 253, 254, 255, 20'000};
  std::string note(sizes[std::min(key, sizes.size() - 1)], static_cast<char>('a' + (key % 26)));
  return note;
}

}  // namespace

TEST_CASE("stored rows share a wide row of a table that never changes") {
  const std::string second =
      "[[source]]\nname = 'b'\npath = 'rows.csv'\nfields = ['id:int', 't:timestamp']\ntime = 't'\n";
  const std::string join = second + "[[join]]\nwith = 'b'\non = 'a.id = b.id'\n";
  const std::string shape = GENERATE_COPY(as<std::string>(), "[window]\nlength = '1h'\n", "[window]\nlength = 2000\n",
                                          join + "[window]\nlength = '1h'\n", join + "within = ['0s', '1h']\n");
  INFO(shape);
  constexpr std::size_t keys = 100;
  const Scratch scratch;
  std::string rows = "id,k,t\n";
  for (std::size_t row = 0; row < 2000; ++row) rows += fmt::format("{0},{1},{0}\n", row, row % keys);
  scratch.write("rows.csv", rows);
  std::string notes = "k,note,n\n";
  std::string expected;
  for (std::size_t key = 0; key < keys; ++key) notes += fmt::format("{},{},{}\n", key, note_of(key), key + 1);
  for (std::size_t key = 0; key < 12; ++key) expected += fmt::format("{},{},{}\n", key, note_of(key), key + 1);
  scratch.write("notes.csv", notes);
  // A `where` with arithmetic is tested only after rows are stored. Copies of their notes would take 36 MB.
  scratch.write("p.toml", R"(
    [[source]]
    name = 'a'
    path = 'rows.csv'
    fields = ['id:int', 'k:int', 't:timestamp']
    time = 't'
    [[table]]
    name = 'notes'
    path = 'notes.csv'
    fields = ['k:int', 'note:string', 'n:int']
    key = ['k']
    [[output]]
    name = 'out'
    select = ['a.id', 'note', 'n']
    where = 'a.id + 1 <= 12'
    [engine]
    shards = 2
    memory_limit = '16MiB'
    [[join]]
    with = 'notes'
    on = 'a.k = notes.k'
  )" + shape);
  const Outcome run = run_shell("weir run p.toml | tail -n +2 | sort -n", scratch.path(""));
  INFO(run.err);
  REQUIRE(run.status == 0);
  CHECK(run.out == expected);
}

}  // namespace weir::test
