#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <random>
#include <weir/error.hpp>

#include "formats/written.hpp"
#include "io/binary/weir_reader.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace weir::test {
namespace {

using Lines = std::vector<std::string>;

std::string line_of(std::span<const Value> values) {
  Lines cells;
  for (const Value& value : values) cells.push_back(value.is_null() ? "null" : value.to_string());
  return fmt::format("{}", fmt::join(cells, "|"));
}

Lines lines_of(const ValueRows& rows) {
  Lines lines;
  for (const auto& row : rows) lines.push_back(line_of(row));
  return lines;
}

InputPlan plan_for(FileSpec file, const std::vector<Field>& fields) {
  return {"in", std::move(file), fields, std::vector<bool>(fields.size(), true), std::nullopt};
}

/// Reads with two decoders, the later chunk decoded first.
class Reading {
 public:
  explicit Reading(InputPlan plan) : plan_(std::move(plan)) {
    attempt([&] {
      reader_ = open_weir_reader(plan_, {.log = [](LogLevel, std::string_view) {}});
      for (auto& decoder : decoders_) decoder = reader_->make_decoder();
    });
    resume();
  }

  /// Goes on until the input has ended, is quiet or has failed.
  void resume() {
    for (std::size_t claimed = 2; claimed == 2 && error.empty();) {
      attempt([&] {
        for (claimed = 0; claimed < 2 && (last_claim = decoders_[claimed]->claim()) == Claim::chunk;) ++claimed;
        for (std::size_t i = claimed; i-- > 0;) decoders_[i]->decode(batches_[i]);
        for (std::size_t i = 0; i < claimed; ++i) take(*decoders_[i], batches_[i]);
      });
    }
  }

  Lines rows;
  Lines bad_rows;
  std::string error;
  std::uint64_t bytes = 0;
  Claim last_claim = Claim::nothing_yet;

 private:
  template <typename Call>
  void attempt(const Call& call) try {
    call();
  } catch (const Error& failure) {
    error = failure.what();
  }

  void take(Decoder& decoder, RowBatch& batch) {
    decoder.settle(batch);
    bytes += batch.input_bytes;
    for (const BadRow& bad : batch.bad_rows) {
      bad_rows.push_back(fmt::format("{} after {}: {} [{}]", batch.first_line + bad.line, rows.size() + bad.after_rows,
                                     bad.reason.substr(0, bad.reason.find(' ')), bad.text));
    }
    std::vector<Value> values(plan_.fields.size());
    for (std::size_t row = 0; row < batch.rows; ++row) {
      decoder.whole_row(batch, row, values);
      rows.push_back(line_of(values));
    }
  }

  InputPlan plan_;
  std::unique_ptr<Reader> reader_;
  std::array<std::unique_ptr<Decoder>, 2> decoders_;
  std::array<RowBatch, 2> batches_;
};

/// Three blocks, which between them use every encoding.
const std::vector<ValueRows> sample{
    {{"O0043", lowest_int, 0.1, Decimal{-5, 2}, true, Timestamp{-1}},
     std::vector<Value>(6),
     {"O12345", highest_int, -1e300, Decimal{29900, 2}, false, Timestamp{1700000000250}}},
    {{"Zoë", 1, 2.5, Decimal{0, 2}, true, Timestamp{5}}, {"", 2, {}, Decimal{1, 2}, true, Timestamp{5}}},
    ValueRows(4, {"paid by card", 7, 0.0, {}, false, Timestamp{0}})};

Lines sample_lines() {
  Lines lines;
  for (const ValueRows& block : sample) std::ranges::copy(lines_of(block), std::back_inserter(lines));
  return lines;
}

std::string sample_bytes() {
  const Scratch scratch;
  const std::vector<Field> fields = fields_of_every_type();
  const auto sink = open_sink({.path = scratch.path("a.weir")}, fields);
  for (const ValueRows& block : sample) {
    write_rows(*sink, block);
    sink->flush();
  }
  sink->close();
  return scratch.read("a.weir");
}

bool has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

TEST_CASE("A .weir file of version 1 opens whole") {
  const Reading reading(plan_for({.path = "tests/formats/fixtures/version-1.weir"}, fields_of_every_type()));
  CHECK(reading.error.empty());
  CHECK(reading.rows == sample_lines());
  CHECK(reading.bytes == std::filesystem::file_size("tests/formats/fixtures/version-1.weir"));
}

TEST_CASE("A .weir file gives back random numbers of every width, and texts of every shape") {
  const std::vector<Lines> shapes{{"A1", "A22", "A999999999999999999"},
                                  {"007", "012", "1234"},
                                  {"0.50", "12.00"},
                                  {"7", "007"},
                                  {"1.5", "1.50"},
                                  {"1.5", "15"},
                                  {"1.5", ".5"},
                                  {"v1.2.3", "v1.10.0"},
                                  {"A1", "A"},
                                  {"A1", "B1"},
                                  {"1", "9999999999999999999"},
                                  {"-5", "-0", "5"},
                                  {"a prefix of 17 b 1"},
                                  {"é1", "é02"},
                                  {"", "x", "5."},
                                  {"0.00000000000000001"}};
  const std::vector<Field> fields{{"n", {Type::integer}}, {"s", {Type::string}}};
  const Scratch scratch;
  std::mt19937_64 random(2);
  for (unsigned width = 0; width <= 64; ++width) {
    const Lines& texts = shapes[width % shapes.size()];
    const std::uint64_t base = random() >> 2U;
    ValueRows rows(width == 20 ? 9000 : 1 + (random() % 70));
    for (auto& row : rows) {
      row = {static_cast<std::int64_t>(base + (width == 0 ? 0 : random() >> (64 - width))),
             texts[random() % texts.size()]};
      if (width % 3 == 0 && random() % 4 == 0) row[random() % 2] = {};
    }
    write_file({.path = scratch.path("a.weir")}, fields, rows);
    const Reading reading(plan_for({.path = scratch.path("a.weir")}, fields));
    CHECK(reading.error.empty());
    CHECK(reading.rows == lines_of(rows));
  }
}

TEST_CASE("A .weir file with any byte changed, cut or added is named as such, with an offset") {
  const Scratch scratch;
  const std::string whole = sample_bytes();
  const Lines all = sample_lines();
  const auto error_for = [&](const std::string& bytes) {
    const Reading reading(plan_for({.path = scratch.write("a.weir", bytes)}, fields_of_every_type()));
    REQUIRE(reading.rows.size() <= all.size());
    CHECK(std::equal(reading.rows.begin(), reading.rows.end(), all.begin()));
    return reading.error;
  };
  CHECK(error_for(whole).empty());
  for (std::size_t at = 0; at < whole.size(); ++at) {
    CHECK(has(error_for(whole.substr(0, at)), fmt::format("a.weir: cut short at offset {},", at)));
    std::string changed = whole;
    changed[at] ^= 0x10;
    CHECK(has(error_for(changed), "damaged at offset "));
  }
  CHECK(has(error_for(whole + whole), fmt::format("damaged at offset {}: data follows", whole.size())));

  const auto frame_end = [&](std::size_t start) { return start + 32 + load<std::uint32_t>(&whole[start]); };
  const std::size_t first_block = frame_end(12);
  CHECK(has(error_for(whole.substr(0, first_block) + whole.substr(frame_end(first_block))),
            fmt::format("damaged at offset {}: a block is missing", first_block)));
}

TEST_CASE("A .weir pipe is read as its bytes arrive") {
  const Scratch scratch;
  REQUIRE(mkfifo(scratch.path("pipe").c_str(), 0600) == 0);
  Reading reading(plan_for({.path = scratch.path("pipe")}, fields_of_every_type()));
  const int writer = open(scratch.path("pipe").c_str(), O_WRONLY);
  const bool is_cut = GENERATE(false, true);
  const std::string bytes = sample_bytes();
  for (const char byte : bytes.substr(0, bytes.size() - (is_cut ? 32 : 0))) {
    REQUIRE(reading.last_claim == Claim::nothing_yet);
    REQUIRE(write(writer, &byte, 1) == 1);
    reading.resume();
  }
  CHECK(reading.rows == sample_lines());
  close(writer);
  reading.resume();
  CHECK(has(reading.error, "cut short") == is_cut);
  CHECK(reading.last_claim == Claim::ended);
}

TEST_CASE("A .weir column takes its declared type exactly, or rejects the row") {
  constexpr FieldType text{Type::string};
  constexpr FieldType integer{Type::integer};
  constexpr FieldType cents{Type::decimal, 2};
  constexpr FieldType ms{Type::timestamp, 3};
  struct Case {
    Value stored;
    FieldType declared;
    std::string expected;
    FileSpec file{};
  };
  const std::vector<Case> cases{{Decimal{2500, 3}, cents, "2.50"},
                                {Decimal{2501, 3}, cents, "rejected"},
                                {Decimal{200, 2}, integer, "2"},
                                {7, cents, "7.00"},
                                {highest_int, cents, "9223372036854775807.00"},
                                {highest_int, {Type::decimal, 20}, "rejected"},
                                {7, text, "7"},
                                {0.25, cents, "0.25"},
                                {Decimal{150, 2}, cents, "1.50", {.decimal_mark = ','}},
                                {Decimal{15, 1}, cents, "1.50", {.decimal_mark = ','}},
                                {Timestamp{-1, TimeUnit::us}, ms, "-1"},
                                {Timestamp{5, TimeUnit::s}, ms, "5000", {.epoch_unit = TimeUnit::us}},
                                {Timestamp{highest_int, TimeUnit::s}, ms, "rejected"},
                                {5, ms, "5000", {.epoch_unit = TimeUnit::s}},
                                {"5", ms, "5"},
                                {"5", ms, "5000", {.epoch_unit = TimeUnit::s}},
                                {"1970-01-01T00:00:01Z", ms, "1000"},
                                {"12.50", cents, "12.50"},
                                {"12.5", cents, "12.50"},
                                {"125", cents, "125.00"},
                                {"007", integer, "7"},
                                {"12,50", cents, "12.50", {.decimal_mark = ','}},
                                {"twelve", cents, "rejected"},
                                {"", integer, "null"},
                                {"NA", text, "null", {.null = {"NA"}}},
                                {"999", integer, "null", {.null = {"999"}}},
                                {"caf\xE9", text, "rejected"},
                                {HUGE_VAL, {Type::floating}, "rejected"}};
  const Scratch scratch;
  for (Case one : cases) {
    CAPTURE(one.stored.to_string(), to_string(one.declared));
    one.file.path = scratch.path("a.weir");
    write_file({.path = one.file.path}, {{"v", {one.stored.type(), one.stored.scale()}}}, {{one.stored}});
    const Reading reading(plan_for(one.file, {{"v", one.declared}}));
    CHECK((reading.bad_rows.empty() ? reading.rows.at(0) : "rejected") == one.expected);
  }
}

TEST_CASE("A .weir file's columns are found by name, and only used ones are checked") {
  const Scratch scratch;
  const std::string path = scratch.path("a.weir");
  write_file({.path = path}, {{"Id", {Type::string}}, {"n", {Type::string}}, {"other", {Type::string}}},
             {{"a", "1", "x"}, {"b", "two", "2"}, {"c", "3", "3"}});
  InputPlan plan =
      plan_for({.path = path},
               {{"n", {Type::integer}}, {"id", {Type::string}}, {"other", {Type::integer}}, {"no", {Type::integer}}});
  CHECK(has(Reading(plan).error, R"(there is no column "no". It has "Id", "n", "other".)"));
  plan.used = {true, true, false, false};
  const Reading reading(plan);
  CHECK(reading.rows == Lines{"1|a|x|null", "3|c|3|null"});
  CHECK(reading.bad_rows == Lines{"2 after 1: n: [two,b,2,]"});
}

}  // namespace
}  // namespace weir::test
