#include <array>
#include <ctime>
#include <random>

#include "support/catch.hpp"
#include "types/parse_time.hpp"

namespace weir {
namespace {

Parsed by_pattern(const std::string& pattern, std::string_view text) {
  return TimePattern(pattern).parse(text, TimeUnit::ms, TimeZone());
}

TEST_CASE("a time pattern reads what strftime writes by it") {
  std::mt19937 random(1);
  for (const char* pattern : {"%c", "%D %r", "%F%t%T%n%z", "%Y%m%d%H%M%S", "%A, %e %B %Y %l:%M:%S%p", "%Y %j %k:%M%S",
                              "%R:%S %-d.%-m.%y", "%%%Y %h %d %T"}) {
    for (int round = 0; round < 200; ++round) {
      const auto seconds = static_cast<std::time_t>(random() % 3'000'000'000);
      std::tm parts{};
      std::array<char, 100> text{};
      REQUIRE(std::strftime(text.data(), text.size(), pattern, gmtime_r(&seconds, &parts)) > 0);
      CAPTURE(pattern, text.data());
      REQUIRE(by_pattern(pattern, text.data()).bits == seconds * 1000);
    }
  }
}

TEST_CASE("a time pattern takes fractions anywhere, offsets in each form, and names in any case") {
  for (const auto& [pattern, text] : {std::pair{"%F %T,%f%z", "2024-03-01 06:00:00,2509Z"},
                                      {"%F %T:%f %z", "2024-03-01 11:30:00:25 +05:30"},
                                      {"%Y%m%d%H%M%S%f%z", "20240301050000250-01"},
                                      {"%a %d %b %Y %I:%M.%f%p %z", "FRIDAY 1 march 2024 12:00.25am -0600"}}) {
    CAPTURE(text);
    CHECK(by_pattern(pattern, text).bits == 1'709'272'800'250);
  }
  CHECK(by_pattern("%Y %j", "2024 366").bits == 1'735'603'200'000);
  CHECK(by_pattern("%Y %j", "2023 366").flaw == Flaw::malformed);
  CHECK(by_pattern("%F %T %z", "2024-03-01 06:00:00 +4000").flaw == Flaw::malformed);
  CHECK(by_pattern("%F %I %p", "2024-03-01 13 PM").flaw == Flaw::malformed);
}

}  // namespace
}  // namespace weir
