#include "runtime/metrics/log.hpp"

#include <latch>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "support/catch.hpp"

namespace weir {

TEST_CASE("a writer does not wait for another thread's log callback", "[threads]") {
  std::latch has_entered(1);
  std::latch may_leave(1);
  std::string seen;
  Log log(
      [&](LogLevel, std::string_view message) {
        seen += message;
        if (message != "a") return;
        has_entered.count_down();
        may_leave.wait();
      },
      LogLevel::info);
  const std::jthread slow([&] { log.write(LogLevel::info, "a"); });
  has_entered.wait();
  log.write(LogLevel::info, "b");
  log.write(LogLevel::debug, "x");
  log.write(LogLevel::warning, "c");
  CHECK(seen == "a");
  may_leave.count_down();
  log.flush();
  CHECK(seen == "abc");
}

TEST_CASE("the messages of many threads all come, one at a time and in each thread's order", "[threads]") {
  constexpr int messages = 2000;
  std::vector<int> next(4);
  int out_of_order = 0;
  Log log(
      [&](LogLevel, std::string_view message) {
        out_of_order += std::to_string(next[message.front() - '0']++) == message.substr(1) ? 0 : 1;
      },
      LogLevel::info);
  {
    std::vector<std::jthread> threads;
    for (std::size_t thread = 0; thread < next.size(); ++thread) {
      threads.emplace_back([&log, thread] {
        for (int i = 0; i < messages; ++i) log.write(LogLevel::info, std::to_string(thread) + std::to_string(i));
      });
    }
  }
  CHECK(out_of_order == 0);
  CHECK(next == std::vector<int>(4, messages));
}

TEST_CASE("behind a blocked callback, messages wait in order up to a limit, and the rest are counted", "[threads]") {
  std::latch may_return(1);
  std::vector<std::string> seen;
  Log log(
      [&](LogLevel, std::string_view message) {
        may_return.wait();
        seen.emplace_back(message);
      },
      LogLevel::info);
  log.start([] {});
  std::vector<std::string> due;
  for (std::int64_t n = 0; n < Log::capacity + 7; ++n) log.write(LogLevel::info, due.emplace_back(std::to_string(n)));
  due.resize(Log::capacity);
  due.emplace_back("The log was read too slowly. Messages left out here: 7.");
  may_return.count_down();
  if (GENERATE(true, false)) {
    log.catch_up();
    log.write(LogLevel::info, due.emplace_back("next"));
  }
  log.stop();
  CHECK(seen == due);
}

TEST_CASE("a log callback that throws loses no later message") {
  std::string seen;
  Log log(
      [&](LogLevel, std::string_view message) {
        seen += message;
        if (message == "a") throw std::runtime_error("no");
      },
      LogLevel::info);
  log.post(LogLevel::info, "a");
  CHECK(seen.empty());
  CHECK_THROWS_AS(log.write(LogLevel::info, "b"), std::runtime_error);
  log.write(LogLevel::info, "c");
  CHECK(seen == "abc");
}

}  // namespace weir
