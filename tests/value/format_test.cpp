#include "types/format.hpp"

#include <array>
#include <weir/error.hpp>

#include "support/catch.hpp"
#include "types/numbers.hpp"

namespace weir {

TEST_CASE("values are written in their plain spelling") {
  CHECK(Value(Decimal{29900, 2}).to_string() == "299.00");
  CHECK(Value(Decimal{-5, 2}).to_string() == "-0.05");
  CHECK(Value(Decimal{lowest_int, 18}).to_string() == "-9.223372036854775808");
  CHECK(Value(0.1).to_string() == "0.1");
  CHECK(Value(true).to_string() == "true");
  CHECK(Value(Timestamp{-15}).to_string() == "-15");
  CHECK(Value().to_string().empty());
}

TEST_CASE("ISO times before 1970 round down") {
  std::array<char, max_scalar_chars> text{};
  CHECK(std::string(text.data(), write_iso_time(text.data(), {-1})) == "1969-12-31T23:59:59.999Z");
}

TEST_CASE("a value refuses to be read as another type") {
  CHECK_THROWS_AS(Value("7").as_int(), Error);
  CHECK_THROWS_AS(Value().as_string(), Error);
  CHECK_THROWS_AS(Value(~std::uint64_t{0}), Error);
}

}  // namespace weir
