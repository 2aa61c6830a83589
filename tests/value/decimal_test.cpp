#include "types/decimal.hpp"

#include <algorithm>
#include <string>
#include <vector>
#include <weir/builder.hpp>
#include <weir/engine.hpp>
#include <weir/error.hpp>

#include "support/catch.hpp"
#include "types/cell.hpp"
#include "types/parse.hpp"
#include "value/exact.hpp"

namespace weir::exact {
namespace {

FieldType decimal_type(unsigned scale) { return {Type::decimal, static_cast<std::uint8_t>(scale)}; }
Int128 units_of(const Big& units) {
  const auto size = (Int128{static_cast<std::int64_t>(abs(units) >> 64U)} << 64U) |
                    static_cast<std::uint64_t>(abs(units) % (Big(1) << 64U));
  return units < 0 ? -size : size;
}

TEST_CASE("a decimal of any size and scale is read, stored, written and made a float") {
  reference::Dice dice(1);
  for (int round = 0; round < 3000; ++round) {
    const Number number{draw_units(dice), static_cast<unsigned>(dice.below(39))};
    const std::string text = number.text();
    CAPTURE(text);
    Int128 wide = 0;
    const Value value = parse_value(text, decimal_type(number.scale), &wide).value();
    REQUIRE(value.is_wide() == !number.fits_int());
    REQUIRE((value.as_wide_decimal() == WideDecimal{units_of(number.units), value.scale()}));
    REQUIRE(to_float(value.raw_units(), number.scale) == number.nearest_float());

    Bytes cell;
    append_cell(cell, value);
    const Big size = number.units < 0 ? -number.units - 1 : number.units;
    REQUIRE(cell.size() == 2 + (size == 0 ? 0 : (msb(size) + 1) / 8));
    REQUIRE(read_cell(cell.data(), decimal_type(number.scale)).to_string() == text);
  }
}

TEST_CASE("a number of 39 digits is no decimal") {
  Int128 wide = 0;
  for (const char* text : {"1e36", "-1000000000000000000000000000000000000", "3402823669209384634633746074317682114.57",
                           "1e999999999999"}) {
    CHECK(!parse_value(text, decimal_type(2), &wide));
  }
  CHECK(!parse_value("1", decimal_type(38), &wide));
  CHECK(!parse_value("9223372036854775808", {Type::integer}, &wide));
  CHECK_THROWS_AS(Value(WideDecimal{decimal_bound, 0}), Error);
  CHECK_THROWS_AS(Value(WideDecimal{1, 39}), Error);
}

TEST_CASE("a scaled term that is past 128 bits can still be part of a sum that fits") {
  const Int128 shifted = 19 * wide_powers_of_ten[36];
  CHECK((clamped_sum(shifted, 1, 1 - decimal_bound) == (9 * wide_powers_of_ten[37]) + 1));
  CHECK((clamped_sum(-shifted, 1, 1 - decimal_bound) == -decimal_bound));
}

TEST_CASE("the parts of a key are the same at every scale, and give the number back") {
  reference::Dice dice(2);
  for (int round = 0; round < 3000; ++round) {
    const Number number{draw_units(dice), static_cast<unsigned>(dice.below(39))};
    const auto scale = static_cast<unsigned>(dice.below(39));
    CAPTURE(number.text(), scale);
    const Number other{number.units * ten_to(scale) / ten_to(number.scale), scale};
    const bool is_same = other.fits_decimal() && other.at_scale(38) == number.at_scale(38);
    const SplitNumber parts = SplitNumber::of(units_of(number.units), number.scale);
    const std::optional<Int128> back = parts.units_as(decimal_type(scale));
    REQUIRE((back == (is_same ? std::optional(units_of(other.units)) : std::nullopt)));
    if (!other.fits_decimal()) continue;
    const SplitNumber others = SplitNumber::of(units_of(other.units), scale);
    REQUIRE((parts.whole == others.whole && parts.fraction == others.fraction) == is_same);
  }
  // As checkpoints have it.
  CHECK((SplitNumber::of(-1250, 2).fraction == -500'000'000'000'000'000));
}

TEST_CASE("wide decimals are pushed, and come back through callbacks", "[threads]") {
  std::vector<std::string> seen;
  const auto on_row = [&](const RowView& row) {
    seen.push_back(row[0].to_string());
    if (row[0].is_wide()) seen.back() += row[0].as_wide_decimal().scale == 20 ? " wide" : " wrong";
  };
  const auto on_late = [&](const LateRow& late) { seen.push_back("late " + late.row[0].to_string()); };
  const auto on_rejected = [&](const RejectedRow& row) { seen.push_back("bad " + std::string(row.text)); };
  Engine engine(PipelineBuilder()
                    .source("rows", {"d:decimal(20)", "t:timestamp"}, "t")
                    .with_window(tumbling(std::chrono::seconds(1)))
                    .with_late_rows(on_late)
                    .with_rejected_rows(on_rejected)
                    .select({"d"})
                    .on_row(on_row)
                    .build(),
                {.mode = GENERATE(Mode::inlined, Mode::sharded)});
  Producer rows = engine.producer("rows");
  rows.push({WideDecimal{1 - decimal_bound, 20}, 5000});
  rows.push({WideDecimal{wide_powers_of_ten[28], 30}, 5001});
  rows.push({7, 5002});
  rows.push({Decimal{25, 1}, 1});
  rows.push({WideDecimal{wide_powers_of_ten[20] + 1, 21}, 5003});
  rows.push({highest_int, 5004});
  engine.finish();
  std::ranges::sort(seen);
  CHECK(seen == std::vector<std::string>{"-999999999999999999.99999999999999999999 wide", "0.01000000000000000000",
                                         "7.00000000000000000000 wide", "bad 0.100000000000000000001,5003",
                                         "bad 9223372036854775807,5004", "late 2.50000000000000000000"});

  CHECK(Value(WideDecimal{lowest_int, 2}).as_decimal() == Decimal{lowest_int, 2});
  CHECK_THROWS_AS(Value(WideDecimal{Int128{lowest_int} - 1, 2}).as_decimal(), Error);
}

}  // namespace
}  // namespace weir::exact
