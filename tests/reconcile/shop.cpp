#include "reconcile/shop.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <random>
#include <sstream>
#include <utility>

#include "support/catch.hpp"

namespace weir::test {
namespace {

constexpr std::string_view orders_text = R"toml(
[rejects]
path = "rejects.jsonl"
[late]
path = "late.jsonl"
[[source]]
name = "orders"
path = "orders.csv"
fields = ["id:string", "user:int", "amount:decimal(2)", "note:string", "at:timestamp"]
time = "at"
lag = "1s"
)toml";

constexpr std::string_view payments_text = R"([[source]]
name = "payments"
path = "payments.jsonl"
fields = ["id:string", "method:string", "at:timestamp"]
time = "at"
[[join]]
with = "payments"
on = "orders.id = payments.id"
)";

constexpr std::string_view users_text = R"([[join]]
with = "users"
on = "orders.user = users.user"
kind = "left"
[[table]]
name = "users"
path = "users.csv"
fields = ["user:int", "level:string", "score:int", "since:timestamp"]
key = ["user"]
)";

}  // namespace

NetRows net_rows(std::string_view csv, NetRows rows) {
  std::istringstream lines{std::string(csv)};
  std::string line;
  std::getline(lines, line);
  const bool has_op = line.starts_with("op,");
  while (std::getline(lines, line)) {
    const std::string row = line.substr(has_op ? 2 : 0);
    // A null on its own has quotes, and behind `op` it has none.
    rows[row == "\"\"" ? "" : row] += has_op && line[0] == '-' ? -1 : 1;
  }
  std::erase_if(rows, [](const auto& row) { return row.second == 0; });
  return rows;
}

Outcome Folder::weir(const std::string& command, Words arguments) const {
  arguments.insert(arguments.begin(), {command, "p.toml"});
  return run_weir(std::move(arguments), "", path(""));
}

Outcome Folder::expect(int status, const std::string& command, Words arguments) const {
  CAPTURE(command, arguments);
  Outcome outcome = weir(command, std::move(arguments));
  CAPTURE(outcome.err);
  REQUIRE(outcome.status == status);
  return outcome;
}

Shop::Shop(std::string rest, int orders) {
  std::mt19937 random(7);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  // The times begin before 1970, and many are equal.
  const auto time_of = [&](int row) { return ((row / 4) * 100) - 3000 - (below(5) == 0 ? 100 * below(90) : 0); };
  const Words notes{"", "\"\"", "\"a, \"\"b\"\"\"", "\x01z", "plain"};
  std::string order_rows = "id,user,amount,note,at\n";
  std::string payment_rows;
  for (int row = 0; row < orders; ++row) {
    const int id = below(10) == 0 ? row - below(40) : row;
    const std::string user = below(30) == 0 ? "" : std::to_string(below(12) - 2);
    const std::string amount = below(100) == 0 ? "twelve" : fmt::format("{}.50", below(300) - 50);
    const std::string& note = notes[below(5)];
    order_rows += fmt::format("O{},{},{},{},{}\n", id, user, amount, note, row == 700 ? 99'000'000 : time_of(row));
    if (below(4) == 0) continue;
    const int method = below(3);
    payment_rows += fmt::format("{{\"id\":\"O{}\",\"method\":\"m{}\",\"at\":{}}}\n", id, method, time_of(row + 20));
  }
  std::string user_rows = "user,level,score,since\n";
  for (int row = 0; row < 24; ++row) {
    user_rows += fmt::format("{},L{},{},{}\n", row % 8, row % 3, row == 23 ? "many" : "1", (row - 8) * 1000);
  }
  write("orders.csv", order_rows);
  write("payments.jsonl", payment_rows);
  write("users.csv", user_rows);
  for (const auto& [name, text] : {std::pair{"$payments\n", payments_text}, std::pair{"$users\n", users_text}}) {
    if (const std::size_t at = rest.find(name); at != std::string::npos)
      rest.replace(at, std::string_view(name).size(), text);
  }
  write("p.toml", "[time]\nmax_ahead = \"1h\"\n" + std::string(orders_text) + rest);
}

}  // namespace weir::test
