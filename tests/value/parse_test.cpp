#include "types/parse.hpp"

#include <random>
#include <weir/error.hpp>

#include "support/catch.hpp"
#include "types/parse_quickly.hpp"

namespace weir {
namespace {

constexpr FieldType integer{Type::integer};
constexpr FieldType floating{Type::floating};
constexpr FieldType cents{Type::decimal, 2};
constexpr FieldType millis{Type::timestamp, 3};
constexpr FieldType nanos{Type::timestamp, 9};

struct Spelling {
  FieldType type;
  std::string text;
  /// The value as written, or a part of the reason why there is none.
  std::string expected;
  FileSpec file{};
};

TEST_CASE("good values") {
  const FileSpec paris{.time_zone = "Europe/Paris"};
  const std::vector<Spelling> spellings = {
      {integer, "+007", "7"},
      {integer, "-9223372036854775808", "-9223372036854775808"},
      {integer, "5.0", "5"},
      {integer, "1e+05", "100000"},
      {integer, "12,34,567", "1234567", {.thousands_mark = ','}},
      {cents, "-.5", "-0.50"},
      {cents, "\u22121,5", "-1.50", {.decimal_mark = ','}},
      {floating, "\u22121.5", "-1.5"},
      {cents, "3.", "3.00"},
      {cents, "1.2300000000000000000000000", "1.23"},
      {cents, "1.5e3", "1500.00"},
      {cents, "0e999999999999", "0.00"},
      {cents, "-92233720368547758.08", "-92233720368547758.08"},
      {cents, "1\u202F234,5", "1234.50", {.decimal_mark = ',', .thousands_mark = ' '}},
      {floating, "+1.5e-3", "0.0015"},
      {floating, "1,234", "1.234", {.decimal_mark = ','}},
      {{Type::boolean}, "YES", "true"},
      {{Type::boolean}, "0", "false"},
      {{Type::boolean}, "t", "true"},
      {{Type::boolean}, "F", "false"},
      {millis, "2024-03-01 07:00:00.25 +0100 CET", "1709272800250"},
      {millis, "2024-03-01 06:00:00 +0000 UTC m=+0.001000001", "1709272800000"},
      {millis, "2024-03-01 03:00:00 -0300 -03 m=-12.5", "1709272800000"},
      {millis, "2024-03-01T07:00+01:00[Europe/Paris]", "1709272800000"},
      {millis, "2024-03-01T06:00:00.250Z[UTC]", "1709272800250"},
      {millis, "2024-03-01T06:00", "1709272800000"},
      {millis, "2024-03-01 06:00:00,250", "1709272800250"},
      {millis, "01 Mar 2024 06:00:00,250", "1709272800250"},
      {millis, "Fri, 1 Mar 2024 06:00:00 GMT", "1709272800000"},
      {millis, "Fri Mar 01 06:00:00 UTC 2024", "1709272800000"},
      {millis, "Fri Mar  1 07:00:00 CET 2024", "1709272800000"},
      {millis, "Fri Mar 01 11:30:00 GMT+05:30 2024", "1709272800000"},
      {millis, "Fri Mar 01 00:00:00 CST 2024", "1709272800000", {.time_zone = "America/Chicago"}},
      {millis, "Fri Mar 01 14:00:00 CST 2024", "1709272800000", {.time_zone = "Asia/Shanghai"}},
      {millis, "Fri Mar 01 14:00:00 SGT 2024", "1709272800000", {.time_zone = "Asia/Singapore"}},
      {millis, "Sun Nov 05 01:30:00 CDT 2023", "1699165800000", {.time_zone = "America/Chicago"}},
      {millis, "Sun Nov 05 01:30:00 CST 2023", "1699169400000", {.time_zone = "America/Chicago"}},
      {millis,
       "2024-10-27 02:30",
       "1729989000000",
       {.time_zone = "Europe/Paris", .repeated_hour = RepeatedHour::earlier}},
      {millis,
       "2024-10-27 02:30",
       "1729992600000",
       {.time_zone = "Europe/Paris", .repeated_hour = RepeatedHour::later}},
      // The clocks skipped the first of these midnights, and showed the second twice.
      {millis, "2018-11-04", "1541300400000", {.time_zone = "America/Sao_Paulo"}},
      {millis, "05.11.2023", "1699156800000", {.time_format = "%d.%m.%Y", .time_zone = "America/Havana"}},
      {millis, "01/03/2024", "1709251200000", {.time_format = "%d/%m/%Y %H:%M:%S.%f %z"}},
      {millis, "3/1/2024", "1709247600000", {.time_format = "%m/%d/%Y, %I:%M %p", .time_zone = "+01:00"}},
      {millis, "20240301", "1709251200000", {.time_format = "%Y%m%dT%H%M%S"}},
      {millis, "-1", "-1"},
      {millis, "20240301", "20240301"},
      {millis, "1700000000.25", "1700000000250", {.epoch_unit = TimeUnit::s}},
      {millis, "-1500", "-2", {.epoch_unit = TimeUnit::us}},
      {millis, "2024-03-01", "1709251200000"},
      {millis, "2024-03-01 06:00", "1709272800000"},
      {millis, "2024/3/1 6:00:00 UTC", "1709272800000"},
      {millis, "20240301T060000Z", "1709272800000"},
      {millis, "2024-03-01T07:00:00+01", "1709272800000"},
      {millis, "2024-03-01T11:30:00,5+0530", "1709272800500"},
      {millis, "2024-02-29T24:00:00-06:00", "1709272800000"},
      {millis, "1969-12-31T23:59:59.9999Z", "-1"},
      {nanos, "2024-03-01T06:00:00.123456789Z", "1709272800123456789"},
      {millis, "2024-03-01 14:00", "1709272800000", {.time_zone = "+08:00"}},
      {millis, "2024-03-01 07:00", "1709272800000", paris},
      {millis, "2024-03-01 06:00Z", "1709272800000", paris},
      {millis, "2050-07-01 02:00", "2540246400000", paris},
      {millis, "01/03/2024 06:00", "1709272800000", {.time_format = "%d/%m/%Y %H:%M"}},
      {millis, "3/1/24 6:00:00.25 PM", "1709316000250", {.time_format = "%m/%d/%y %I:%M:%S.%f %p"}},
      {millis, "01/Mar/2024:07:00:00 +0100", "1709272800000", {.time_format = "%d/%b/%Y:%T %z"}},
      {millis, "2024 061", "1709251200000", {.time_format = "%Y %j"}},
      {millis, "2024-03", "1709251200000", {.time_format = "%Y-%m"}},
  };
  for (const auto& [type, text, expected, file] : spellings) {
    CAPTURE(text);
    Value value;
    CHECK(ValueParser(file).parse(text, type, value) == Flaw::none);
    CHECK(value.to_string() == expected);
  }
}

TEST_CASE("bad values say why") {
  const FileSpec paris{.time_zone = "Europe/Paris"};
  const std::vector<Spelling> spellings = {
      {integer, "9223372036854775808", "out of range"},
      {integer, "1.5", "not a whole number"},
      {integer, "1.000", "thousands_mark"},
      {integer, "1,234", "thousands_mark"},
      {integer, "1,23", "not an int", {.thousands_mark = ','}},
      {integer, "1.23457E+11", "exponent"},
      {integer, "+-1", "not an int"},
      {cents, "1.234", "more digits"},
      {cents, "92233720368547758.08", "out of range"},
      {cents, "1,5", "decimal_mark = \",\""},
      {cents, "1.5", "decimal_mark = \".\"", {.decimal_mark = ','}},
      {cents, ".", "not a decimal(2)"},
      {cents, "#DIV/0!", "null"},
      {floating, "+-1", "not a float", {.decimal_mark = ','}},
      {floating, "nan", "null"},
      {floating, "-inf", "null"},
      {floating, "1e999", "out of range"},
      {floating, "0x10", "not a float"},
      {{Type::boolean}, "maybe", "yes"},
      {{Type::string}, "\xC0\x80", "encoding"},
      {millis, "03/04/2024 06:00", "time_format = \"%d/%m/%Y %H:%M\" or \"%m/%d/%Y %H:%M\""},
      {millis, "2023-02-29", "not a timestamp"},
      {millis, "2024-03-01T25:00", "not a timestamp"},
      {millis, "2024-03-01 06:00 IST", "time_zone"},
      {millis, "Fri Mar 01 00:00:00 CST 2024", "time_zone"},
      {millis, "Fri Mar 01 00:00:00 CST 2024", "time_zone", paris},
      {millis, "2024-03-01 06:00 PM", "not a timestamp"},
      {millis, "01 Mar 2024 06:00 PM", "not a timestamp"},
      {millis, "2024-03-01T07:00[Europe/Paris]", "not a timestamp"},
      {millis, "2024-03-01 07:00:00 +0100 +0200", "not a timestamp"},
      {millis, "2024-03-01 07:00:00 +0100 CET m=", "not a timestamp"},
      {millis, "01/03/2024 06", "time_format", {.time_format = "%d/%m/%Y %H:%M"}},
      {millis, "Mar 1", "time_format", {.time_format = "%b %d %H:%M %Y"}},
      {millis, "1.7E+12", "exponent"},
      {millis, "1700000000000000000", "epoch_unit", {.epoch_unit = TimeUnit::s}},
      {nanos, "9999-12-31", "out of range"},
      {millis, "2024-10-27 02:30", "repeated_hour", paris},
      {millis, "2024-03-31 02:30", "skipped", paris},
      {millis, "20241301", "time_format", {.time_format = "%Y%m%d"}},
      {millis, "31/02/2024", "time_format", {.time_format = "%d/%m/%Y"}},
      {millis, "01/02/24", "time_format", {.time_format = "%d/%m/%Y"}},
  };
  for (const auto& [type, text, expected, file] : spellings) {
    const ValueParser parser(file);
    Value value;
    const Flaw flaw = parser.parse(text, type, value);
    const std::string reason = parser.explain(flaw, text, type);
    CAPTURE(reason);
    CHECK(flaw != Flaw::none);
    CHECK(reason.find(expected) != std::string::npos);
  }
}

TEST_CASE("keys that cannot give a time are refused") {
  CHECK_THROWS_AS(ValueParser(FileSpec{.time_zone = "Mars/Olympus"}), Error);
  for (const char* pattern : {"dd/MM/yyyy", "%H:%M", "%F %Z", "%s", "%F %I:%M", "%Y-%M-%d", "%F %", "%F %-"}) {
    CAPTURE(pattern);
    CHECK_THROWS_AS(ValueParser(FileSpec{.time_format = pattern}), Error);
  }
}

TEST_CASE("the fast paths agree with the full parser") {
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 40'000; ++round) {
    const std::size_t size = random() % 22;
    std::string text(size + 8, '0');
    for (char& c : text) c = random() % 12 == 0 ? "..-/:\xB0"[random() % 6] : static_cast<char>('0' + (random() % 10));
    const auto scale = static_cast<unsigned>(random() % (round % 2 == 0 ? 4 : 19));
    const auto agrees = [&](Parsed full, std::int64_t quick) {
      ++accepted;
      if (!full.ok() || full.bits != quick) FAIL(text.substr(0, size) << " at scale " << scale);
    };
    std::int64_t number = 0;
    if (try_int(text.data(), size, number)) agrees(parse_int({text.data(), size}, {}), number);
    if (try_decimal(text.data(), size, scale, '.', number)) {
      agrees(parse_value({text.data(), size}, {Type::decimal, static_cast<std::uint8_t>(scale)}).value().raw_bits(),
             number);
    }
  }
  CHECK(accepted > 20'000);
}

}  // namespace
}  // namespace weir
