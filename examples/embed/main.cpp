// Joins an order to its user, and prints the row.

#include <chrono>
#include <iostream>
#include <weir/builder.hpp>
#include <weir/engine.hpp>
#include <weir/error.hpp>

using namespace std::chrono_literals;

namespace {

void print(const weir::RowView& row) {
  std::cout << row["orderId"].as_string() << ',' << row["userName"].as_string() << ',' << row["amount"].to_string()
            << '\n';
}

}  // namespace

int main() try {
  const weir::Pipeline pipeline =
      weir::PipelineBuilder()
          .source("orders", {"orderId:string", "userId:string", "amount:decimal(2)", "time:timestamp"}, "time")
          .source("users", {"userId:string", "userName:string", "time:timestamp"}, "time")
          .join("users", "orders.userId = users.userId")
          .with_window(weir::sliding(10s, 5s))
          .with_lag(2s)
          .select({"orderId", "userName", "amount"})
          .emit(weir::Emit::once)
          .on_row(print)
          .build();

  weir::Engine engine(pipeline);
  weir::Producer orders = engine.producer("orders");
  weir::Producer users = engine.producer("users");

  const auto now = std::chrono::system_clock::now();
  users.push({"U1001", "Alice", now});
  orders.push({"O10001", "U1001", weir::Decimal{29900, 2}, now + 1s});  // This call prints the match.
  engine.finish();
} catch (const weir::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
