// Latency from a push to its match, beside what the machine itself allows. Prints a line of JSON for each run.

#include <fmt/format.h>

#include <atomic>
#include <boost/lockfree/spsc_queue.hpp>
#include <cstdio>
#include <string>
#include <thread>
#include <weir/engine.hpp>

#include "latency_harness.hpp"

namespace weir::bench {
namespace {

void report(std::string_view name, const LatencyHarness& harness, std::uint64_t held_rows) {
  const std::vector<std::int64_t> latencies = harness.latencies();
  fmt::print(R"({{"name": "{}", "state_rows": {})", name, held_rows);
  for (const double percent : {50.0, 90.0, 99.0, 99.9, 99.99}) {
    const auto rank = static_cast<std::size_t>(percent / 100 * static_cast<double>(latencies.size()));
    fmt::print(R"(, "p{}_ns": {})", percent, latencies[rank]);
  }
  fmt::print(", \"max_ns\": {}}}\n", latencies.back());
}

void run_empty(const Cores& cores) {
  LatencyHarness harness;
  harness.send_all(cores.sender, [&](std::int64_t row) {
    if (row % 2 == 1) harness.receive(row);
  });
  report("empty", harness, 0);
}

void run_ring(const Cores& cores) {
  LatencyHarness harness;
  boost::lockfree::spsc_queue<std::int64_t> ring(EngineSpec().max_pending);
  std::atomic<bool> is_ready = false;
  std::thread receiver([&] {
    const Pinned pinned(cores.receiver);
    is_ready = true;
    for (std::int64_t row = 0; row + 1 < LatencyHarness::timed_rows;) {
      if (ring.pop(row) && row % 2 == 1) harness.receive(row);
    }
  });
  while (!is_ready) std::this_thread::yield();
  harness.send_all(cores.sender, [&](std::int64_t row) {
    while (!ring.push(row)) {
    }
  });
  receiver.join();
  report("ring", harness, 0);
}

/// Orders joined to payments, with a window and a lag that together hold at least `held_rows` at the harness's rate.
/// Event time keeps pace with the clock. A payment is for the order of half a window before, long gone from the cache.
class PaidOrders {
 public:
  PaidOrders(LatencyHarness& harness, Mode mode, const Cores& cores, std::int64_t held_rows)
      : slide_ms_(std::max<std::int64_t>(1, held_rows / LatencyHarness::rows_in_ms / 10)),
        warm_up_rows_(15 * slide_ms_ * LatencyHarness::rows_in_ms),
        engine_(pipeline(harness), {.mode = mode,
                                    .cores = mode == Mode::sharded ? std::vector{cores.receiver} : std::vector<int>{},
                                    .wait = Wait::spin,
                                    .reserve_bytes = static_cast<std::size_t>(held_rows) * 128}),
        orders_(engine_.producer("orders")),
        payments_(engine_.producer("payments")) {
    for (std::int64_t row = -warm_up_rows_; row < 0; ++row) push(row);
    engine_.flush();
    before_ = engine_.stats();
  }

  void push(std::int64_t row) {
    const Timestamp time{1'700'000'000'000 + ((warm_up_rows_ + row) / LatencyHarness::rows_in_ms)};
    const std::int64_t order = 100'000'000 + warm_up_rows_ + row;
    if (row % 2 == 0) {
      orders_.push({order, Decimal{29900, 2}, time});
    } else {
      payments_.push({order - 1 - (slide_ms_ * LatencyHarness::rows_in_ms * 5 / 2), row, time});
    }
  }

  /// Waits for the last results, checks that the run was as described, and returns the rows held at its end.
  [[nodiscard]] std::uint64_t end() {
    engine_.flush();
    const Stats after = engine_.stats();
    if (after.outputs[0].rows - before_.outputs[0].rows != LatencyHarness::timed_rows / 2) {
      throw std::runtime_error("Not every payment had exactly one match.");
    }
    if (after.watermark->ticks - before_.watermark->ticks < slide_ms_) {
      throw std::runtime_error("No window closed during the run. Hold fewer rows.");
    }
    return after.state.rows;
  }

 private:
  [[nodiscard]] Pipeline pipeline(LatencyHarness& harness) const {
    const std::chrono::milliseconds slide(slide_ms_);
    const auto on_match = [&harness](const RowView& match) {
      if (const std::int64_t row = match[0].as_int(); row >= 0) harness.receive(row);
    };
    return Pipeline({
        .sources = {{.name = "orders", .fields = {"id:int", "amount:decimal(2)", "time:timestamp"}, .time = "time"},
                    {.name = "payments", .fields = {"id:int", "sent:int", "time:timestamp"}, .time = "time"}},
        .joins = {{.with = "payments", .on = "orders.id = payments.id"}},
        .window = sliding(5 * slide, slide),
        .time = {.lag = 6 * slide},
        .outputs = {{.name = "paid", .select = {"sent", "amount"}, .emit = Emit::once, .on_row = on_match}},
    });
  }

  std::int64_t slide_ms_;
  std::int64_t warm_up_rows_;
  Engine engine_;
  Producer orders_;
  Producer payments_;
  Stats before_;
};

void run_engine(std::string_view name, Mode mode, const Cores& cores, std::int64_t held_rows) {
  LatencyHarness harness;
  PaidOrders join(harness, mode, cores, held_rows);
  harness.send_all(cores.sender, [&](std::int64_t row) { join.push(row); });
  report(name, harness, join.end());
}

/// Two seconds after much memory is freed, Linux hands it back to a virtual machine's host, which stops a core for tens
/// of milliseconds. That would fall into the next run.
void let_freed_memory_settle() { std::this_thread::sleep_for(std::chrono::milliseconds(2500)); }

void run_rounds(std::int64_t held_rows, int rounds) {
  if (held_rows < 1) throw std::runtime_error("HELD_ROWS must be above 0.");
  const Cores cores;
  for (int round = 0; round < rounds; ++round) {
    let_freed_memory_settle();
    run_empty(cores);
    run_engine("inline-small", Mode::inlined, cores, held_rows / 20);
    run_engine("inline", Mode::inlined, cores, held_rows);
    let_freed_memory_settle();
    run_ring(cores);
    run_engine("shard-small", Mode::sharded, cores, held_rows / 20);
    run_engine("shard", Mode::sharded, cores, held_rows);
  }
}

}  // namespace
}  // namespace weir::bench

int main(int count, char** arguments) {
  if (count != 3) {
    std::fputs("usage: weir_bench_latency HELD_ROWS ROUNDS\n", stderr);
    return 2;
  }
  try {
    weir::bench::run_rounds(std::stoll(arguments[1]), std::stoi(arguments[2]));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "weir_bench_latency: {}\n", error.what());
    return 1;
  }
}
