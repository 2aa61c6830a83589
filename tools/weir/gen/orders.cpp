// Paid orders and dashboard: one stream of orders, joined to their payments or to their users.

#include "gen/stream.hpp"
#include "gen/workload.hpp"

namespace weir::gen {
namespace {

enum OrderPurpose : std::uint8_t {
  order_key,
  user_key,
  order_row,
  order_amount,
  payment_event,
  payment_row,
  user_row,
  user_update
};

constexpr std::int64_t user_count = 100'000;
constexpr std::int64_t item_count = 10'000;
constexpr std::int64_t longest_wait_for_payment_ms = 3000;
constexpr std::array<std::string_view, 4> methods{"card", "wallet", "bank", "cash"};
constexpr std::array<std::string_view, 4> levels{"basic", "silver", "gold", "platinum"};

Label order_id(const Settings& settings, std::int64_t order) {
  return settings.long_keys ? Label(Random(settings.seed, order_key, order)) : Label("O", 10'000'000 + order);
}

Label user_id(const Settings& settings, std::int64_t user) {
  return settings.long_keys ? Label(Random(settings.seed, user_key, user)) : Label("U", user);
}

Decimal amount_of(const Settings& settings, std::int64_t order) {
  return {100 + Random(settings.seed, order_amount, order).below(49'900), 2};
}

/// The key options apply to the join key alone, which for the dashboard is the user.
template <bool ByUser>
void write_orders(const Settings& settings, const WriteRow& write) {
  Settings for_orders = settings;
  Settings for_users = settings;
  (ByUser ? for_orders : for_users).long_keys = false;
  const Zipf users(user_count, ByUser ? settings.skew : 0);
  deliver_events(settings, order_row, every_event, [&](std::int64_t order, Timestamp time) {
    Random random(settings.seed, order_row, order);
    write({order_id(for_orders, order).text(), user_id(for_users, users.draw(random)).text(),
           Label("I", random.below(item_count)).text(), amount_of(settings, order), time});
  });
}

void write_payments(const Settings& settings, const WriteRow& write) {
  Random method_draws(settings.seed, payment_row, 0);
  Arrivals arrivals(settings, payment_row, [&](std::int64_t order, Timestamp time) {
    write({order_id(settings, order).text(), method_draws.one_of(methods), amount_of(settings, order), time});
  });
  // With skew, a payment is for a Zipf draw among a second's worth of orders. Over all orders, few would be in a window
  // with their payments, and the join would have little to do.
  const Zipf in_block(settings.rate, settings.skew);
  for_each_event(settings, [&](std::int64_t number, std::int64_t ms) {
    const std::int64_t in_block_before = number % settings.rate;
    if (in_block_before == 0) arrivals.advance(ms);
    Random random(settings.seed, payment_event, number);
    if (random.below(10) == 0) return;
    const std::int64_t order = settings.skew == 0 ? number : number - in_block_before + in_block.draw(random);
    arrivals.add(order, event_ms(settings, order) + random.below(longest_wait_for_payment_ms + 1));
  });
  arrivals.finish();
}

void write_users(const Settings& settings, const WriteRow& write) {
  for (std::int64_t user = 0; user < user_count; ++user) {
    write({user_id(settings, user).text(), Label("user", user).text(),
           Random(settings.seed, user_row, user).one_of(levels)});
  }
}

void update_user(const Settings& settings, std::int64_t number, const WriteRow& write) {
  Random random(settings.seed, user_update, number);
  const std::int64_t user = random.below(user_count);
  write({user_id(settings, user).text(), Label("user", user).text(), random.one_of(levels)});
}

template <bool ByUser>
Input orders() {
  return {.name = "orders",
          .fields = {"orderId:string", "userId:string", "itemId:string", "amount:decimal(2)", "eventTime:timestamp"},
          .time = "eventTime",
          .generate = write_orders<ByUser>};
}

}  // namespace

Workload paid_orders() {
  Input payments{.name = "payments",
                 .fields = {"orderId:string", "method:string", "paid:decimal(2)", "eventTime:timestamp"},
                 .time = "eventTime",
                 .generate = write_payments};
  return {.name = "paid-orders",
          .summary = "Orders joined to their payments, summed by payment method",
          .takes_skew = true,
          .takes_long_keys = true,
          .inputs = {orders<false>(), std::move(payments)},
          .query = R"toml([[join]]
with = "payments"
on = "orders.orderId = payments.orderId"

[window]
length = "10s"
slide = "5s"

[[output]]
name = "paid"
group_by = ["method"]
aggregate = ["count(*) as orderCount", "sum(amount) as totalAmount"]
)toml"};
}

Workload dashboard() {
  Input users{.name = "users",
              .fields = {"userId:string", "userName:string", "userLevel:string"},
              .key = "userId",
              .generate = write_users,
              .update = update_user};
  return {.name = "dashboard",
          .summary = "Orders joined to a table of users, summed by user level",
          .takes_skew = true,
          .takes_long_keys = true,
          .inputs = {orders<true>(), std::move(users)},
          .query = R"toml([[join]]
with = "users"
on = "orders.userId = users.userId"

[window]
length = "10s"
slide = "5s"

[[output]]
name = "dashboard"
group_by = ["userLevel"]
aggregate = ["count(*) as orderCount", "sum(amount) as totalAmount"]
)toml"};
}

}  // namespace weir::gen
