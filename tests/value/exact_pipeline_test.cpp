#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>
#include <weir/engine.hpp>
#include <weir/error.hpp>

#include "support/catch.hpp"
#include "support/says.hpp"
#include "support/scratch.hpp"
#include "value/exact.hpp"

namespace weir::exact {
namespace {

using reference::Dice;
using Lines = std::multiset<std::string>;
using Maybe = std::optional<Number>;

std::string cell_of(const Maybe& number) { return number ? number->text() : ""; }

/// A folder with `p.toml`.
struct Folder : test::Scratch {
  /// Inline if `shards` is 0.
  [[nodiscard]] Engine start(std::size_t shards, bool saves = false) const {
    const std::array overrides{fmt::format("engine.shards={}", std::max<std::size_t>(shards, 1))};
    PipelineSpec spec = load_spec(path("p.toml"), overrides);
    spec.engine.pin = false;
    return Engine(Pipeline(std::move(spec)), {.mode = shards == 0 ? Mode::inlined : Mode::sharded,
                                              .chunk_bytes = 700,
                                              .checkpoint_folder = saves ? path("saved") : ""});
  }

  /// The net rows of an output.
  [[nodiscard]] Lines rows_of(const std::string& name) const {
    std::istringstream text(read(name));
    std::string line;
    std::getline(text, line);
    const bool has_op = line.starts_with("op,");
    Lines rows;
    while (std::getline(text, line)) {
      if (!has_op || line[0] == '+') {
        rows.insert(line.substr(has_op ? 2 : 0));
      } else {
        REQUIRE(rows.extract(line.substr(2)));
      }
    }
    return rows;
  }

  [[nodiscard]] std::string failure() const {
    try {
      start(0).finish();
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }
};

/// The fields a, b and c are decimals, and d is an int.
using Row = std::array<Maybe, 4>;

struct Formula {
  std::string text;
  unsigned scale = 0;
  bool is_int = false;
  /// Throws `std::overflow_error`.
  std::function<Maybe(const Row&)> of;
};

Number checked(const Number& number, bool is_int) {
  if (!(is_int ? number.fits_int() : number.fits_decimal())) throw std::overflow_error(number.text());
  return number;
}

Formula combined(char op, const Formula& left, const Formula& right) {
  const unsigned scale = op == '*' ? left.scale + right.scale : std::max(left.scale, right.scale);
  const bool is_int = left.is_int && right.is_int;
  const auto of = [=](const Row& row) -> Maybe {
    const Maybe a = left.of(row);
    if (op == '?' && a) return checked({a->at_scale(scale), scale}, is_int);
    const Maybe b = right.of(row);
    if (op == '?' && b) return checked({b->at_scale(scale), scale}, is_int);
    if (!a || !b) return std::nullopt;
    if (op == '*') return checked({a->units * b->units, scale}, is_int);
    return checked({a->at_scale(scale) + (b->at_scale(scale) * (op == '+' ? 1 : -1)), scale}, is_int);
  };
  return {op == '?' ? fmt::format("coalesce({}, {})", left.text, right.text)
                    : fmt::format("({} {} {})", left.text, op, right.text),
          scale, is_int, of};
}

Formula draw_formula(Dice& dice, const std::array<unsigned, 4>& scales, int depth) {
  if (depth == 0 && dice.chance(15)) {
    const Number literal{abs(draw_units(dice)), dice.pick({0U, 2U, 20U})};
    return {literal.text(), literal.scale, literal.scale == 0 && literal.fits_int(),
            [=](const Row&) { return literal; }};
  }
  if (depth == 0) {
    const std::size_t field = dice.below(4);
    return {std::string(1, "abcd"[field]), scales[field], field == 3, [=](const Row& row) { return row[field]; }};
  }
  const Formula left = draw_formula(dice, scales, depth - 1);
  const Formula right = draw_formula(dice, scales, static_cast<int>(dice.below(static_cast<std::size_t>(depth))));
  const char op = dice.pick({'+', '-', '*', '*', '?'});
  return combined(op == '*' && left.scale + right.scale > 38 ? '-' : op, left, right);
}

/// The columns x, y, x < y, x = y and x / 1.
std::string results_of(const Maybe& x, const Maybe& y) {
  const std::string order =
      x && y ? fmt::format("{},{}", x->at_scale(38) < y->at_scale(38), x->at_scale(38) == y->at_scale(38)) : ",";
  return fmt::format("{},{},{},{}", cell_of(x), cell_of(y), order, x ? fmt::format("{}", x->nearest_float()) : "");
}

TEST_CASE("random arithmetic on decimals is exact, or stops the run") {
  std::size_t wide_results = 0;
  std::size_t overflows = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Dice dice(seed);
    const auto draw_scale = [&] { return dice.pick({0U, 1U, 2U, 2U, 8U, 10U, 18U, 19U, 38U}); };
    const std::array scales{draw_scale(), draw_scale(), draw_scale(), 0U};
    const Formula x = draw_formula(dice, scales, static_cast<int>(seed % 3));
    const Formula y = draw_formula(dice, scales, static_cast<int>(seed % 2));
    CAPTURE(seed, x.text, y.text);
    const Folder folder;
    folder.write("p.toml", fmt::format(R"toml([[source]]
name = "in"
path = "in.csv"
fields = ["a:decimal({2})", "b:decimal({3})", "c:decimal({4})", "d:int"]
[[output]]
name = "out"
path = "out.csv"
select = ["{0} as x", "{1} as y", "{0} < {1} as below", "{0} = {1} as same", "{0} / 1 as real"])toml",
                                       x.text, y.text, scales[0], scales[1], scales[2]));
    std::string good = "a,b,c,d,unused\n";
    std::string bad;
    Lines expected;
    for (int count = 0; count < 120; ++count) {
      Row row;
      std::string line;
      for (std::size_t field = 0; field < row.size(); ++field) {
        Number number{dice.chance(40) ? Big(dice.between(-9, 9)) : draw_units(dice), scales[field]};
        // Whole batches of 64-bit values take other loops.
        while ((field == 3 || count < 60) && !number.fits_int()) number.units /= 1000;
        if (!dice.chance(10)) row[field] = number;
        line += cell_of(row[field]) + ",";
      }
      try {
        const Maybe result = x.of(row);
        expected.insert(results_of(result, y.of(row)));
        wide_results += result && !result->fits_int() ? 1 : 0;
        good += line + "0\n";
      } catch (const std::overflow_error&) {
        if (bad.empty() || dice.chance(10)) bad = line + "0\n";
      }
    }
    folder.write("in.csv", good);
    REQUIRE(folder.failure().empty());
    REQUIRE(folder.rows_of("out.csv") == expected);
    if (bad.empty()) continue;
    folder.write("in.csv", good + bad);
    CHECK_SAYS(folder.failure(), "overflow: the result does not fit");
    ++overflows;
  }
  CHECK(wide_results > 1000);
  CHECK(overflows > 30);
}

/// Sales, of which some are joined to a note whose key has another scale.
class Sales : public Folder {
 public:
  Sales(std::uint64_t seed, std::int64_t slide, bool has_grace) : dice_(seed), slide_(slide) {
    std::string sales = "k,g,v,t\n";
    std::string notes = "id,at\n";
    for (std::int64_t time = 0; time < 900; time += 15) {
      const Big group = dice_.pick<Big>({5, ten_to(30), ten_to(30) + (Big(1) << 64U)});
      for (const Maybe& value : draw_values()) {
        const Number key{(Big(sales_.size()) * dice_.pick<Big>({1, ten_to(17)}) * 1000) + sales_.size(), 2};
        sales_.push_back({time, group, value, dice_.chance(60)});
        sales += fmt::format("{},{},{},{}\n", key.text(), group.str(), cell_of(value), time);
        // One that differs in its last place must not match.
        notes += fmt::format("{},{}\n", Number{key.at_scale(14) + (sales_.back().has_note ? 0 : 1), 14}.text(), time);
      }
      if (!has_grace || time < 300) continue;
      const Sale& late = sales_.emplace_back(Sale{time - 250, group, Number{draw_units(dice_) / 1000, 20}, false});
      sales += fmt::format("-1,{},{},{}\n", group.str(), cell_of(late.value), late.time);
    }
    write("sales.csv", sales);
    write("notes.csv", notes);
    write("p.toml", fmt::format(pipeline, slide, has_grace ? "grace = '1s'" : tops));
  }

  void check(bool has_tops) const {
    std::map<std::int64_t, std::map<Big, std::vector<const Sale*>>> windows;
    for (const Sale& sale : sales_) {
      for (std::int64_t start = sale.time / slide_ * slide_; start > sale.time - 200; start -= slide_) {
        windows[start][sale.group].push_back(&sale);
      }
    }
    Lines totals;
    Lines lowest;
    Lines best;
    for (const auto& [start, groups] : windows) {
      std::multiset<Big> values;
      std::set<std::pair<Big, Big>> sums;
      for (const auto& [group, sales] : groups) {
        totals.insert(fmt::format("{},{},{},{}", start, start + 200, group.str(), totals_of(sales)));
        Big sum = 0;
        for (const Sale* sale : sales) sum += sale->value ? *values.insert(sale->value->units) : 0;
        sums.emplace(sum, group);
      }
      const Big third = *std::next(values.begin(), 2);
      for (const Big& value : values) {
        if (value <= third) lowest.insert(fmt::format("{},{}", start, Number{value, 20}.text()));
      }
      const auto& [sum, group] = *sums.rbegin();
      best.insert(fmt::format("{},{},{},{}", start, start + 200, group.str(), Number{sum, 20}.text()));
    }
    CHECK(rows_of("totals.csv") == totals);
    if (!has_tops) return;
    CHECK(rows_of("lowest.csv") == lowest);
    CHECK(rows_of("best.csv") == best);
  }

 private:
  struct Sale {
    std::int64_t time;
    Big group;
    Maybe value;
    bool has_note;
  };

  static constexpr std::string_view pipeline = R"toml(
source = [
  {{ name = "sales", path = "sales.csv", time = "t", fields = ["k:decimal(2)", "g:decimal(0)", "v:decimal(20)", "t:timestamp"] }},
  {{ name = "notes", path = "notes.csv", time = "at", fields = ["id:decimal(14)", "at:timestamp"] }}]
join = [{{ with = "notes", on = "k = id", kind = "left" }}]
window = {{ length = "200ms", slide = "{}ms" }}
[[output]]
name = "totals"
path = "totals.csv"
group_by = ["g"]
aggregate = ["sum(v) as s", "avg(v) as a", "min(v) as low", "max(v) as high", "count_distinct(v) as n", "count(id) as m"]
[time]
lag = "0s"
{})toml";
  static constexpr std::string_view tops = R"toml([[output]]
name = "lowest"
path = "lowest.csv"
select = ["windowStart", "v"]
top = { n = 3, by = "v", ascending = true }
[[output]]
name = "best"
path = "best.csv"
group_by = ["g"]
aggregate = ["sum(v) as s"]
top = { n = 1, by = "s" })toml";

  /// Their sum is far from the limit, though on the way to it that of some is past 128 bits.
  std::vector<Maybe> draw_values() {
    std::vector<Maybe> values{std::nullopt};
    const bool is_narrow = dice_.chance(40);
    for (int count = 0; count < 3; ++count) {
      values.emplace_back(Number{is_narrow ? Big(dice_.between(-99'999, 99'999)) : draw_units(dice_) / 1000, 20});
    }
    if (is_narrow || dice_.chance(50)) return values;
    const Big huge = ten_to(38) - 1 - dice_.below(9);
    for (int count = 0; count < 10; ++count) values.emplace_back(Number{count < 5 ? huge : -huge, 20});
    return values;
  }

  static std::string totals_of(const std::vector<const Sale*>& sales) {
    Number sum{0, 20};
    std::set<Big> values;
    double count = 0;
    for (const Sale* sale : sales) {
      if (!sale->value) continue;
      sum.units += *values.insert(sale->value->units).first;
      ++count;
    }
    return fmt::format("{},{},{},{},{},{}", sum.text(), sum.nearest_float() / count, Number{*values.begin(), 20}.text(),
                       Number{*values.rbegin(), 20}.text(), values.size(),
                       std::ranges::count_if(sales, &Sale::has_note));
  }

  Dice dice_;
  std::int64_t slide_;
  std::vector<Sale> sales_;
};

TEST_CASE("aggregates of wide decimals are exact on any shards, and across a resume", "[threads]") {
  const std::int64_t slide = GENERATE(200, 50);
  const bool has_grace = GENERATE(false, true);
  for (const std::size_t shards : {0, 1, 3}) {
    CAPTURE(slide, has_grace, shards);
    const Sales sales(shards + static_cast<std::size_t>(slide), slide, has_grace);
    sales.start(shards).finish();
    sales.check(!has_grace);

    for (const std::uint64_t rows : {100, 250}) {
      Engine engine = sales.start(0, true);
      while (engine.stats().sources[0].read < rows) REQUIRE(engine.poll(TimePoint()));
      engine.stop();
      engine.finish();
    }
    Engine resumed = sales.start(shards, true);
    resumed.finish();
    CHECK(resumed.stats().resumed_rows >= 250);
    sales.check(!has_grace);
  }
}

TEST_CASE("a sum past 38 digits stops the run, even where 128 bits wrap round to a small one") {
  const Folder folder;
  const auto outcome = [&](const std::string& aggregate, const Big& value, int rows) {
    folder.write("p.toml",
                 "source = [{ name = 'in', path = 'in.csv', time = 't', fields = ['v:decimal(0)', 't:timestamp'] }]\n"
                 "window = { length = '1s' }\noutput = [{ name = 'out', path = 'out.csv', aggregate = ['" +
                     aggregate + " as x'] }]");
    std::string text = "v,t\n";
    for (int row = 0; row < rows; ++row) text += value.str() + ",1\n";
    folder.write("in.csv", text);
    const std::string failure = folder.failure();
    return failure.empty() ? *folder.rows_of("out.csv").begin() : failure;
  };
  CHECK(outcome("sum(v)", ten_to(38) / 3, 3) == "0,1000," + std::string(38, '9'));
  CHECK(outcome("sum(v)", Big(1) << 62U, 4) == "0,1000,18446744073709551616");
  CHECK_SAYS(outcome("sum(v)", ten_to(37), 10), "sum(v): overflow: the result does not fit the 38 digits");
  CHECK_SAYS(outcome("sum(v)", Big(1) << 126U, 4), "overflow");
  CHECK_SAYS(outcome("sum(v)", -(Big(1) << 126U), 1024), "overflow");
  CHECK(outcome("avg(v)", Big(1) << 126U, 1000) == fmt::format("0,1000,{}", 0x1p126));
}

}  // namespace
}  // namespace weir::exact
