#include <fmt/format.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/read_checks.hpp"
#include "formats/written.hpp"
#include "types/limits.hpp"

namespace weir::test {
namespace {

const std::vector<Field> resumed_fields{{"name", text_type}, {"amount", cents_type}};

/// All that a reader gives, and its mark before each chunk and after the last.
struct Marked {
  struct Point {
    std::string mark;
    std::size_t rows = 0;
    std::uint64_t bytes = 0;
  };

  Transcript rows;
  std::uint64_t bytes = 0;
  std::vector<Point> points;
  std::vector<std::string> warnings;
};

void add_rows(const RowBatch& batch, Transcript& to) {
  auto bad = batch.bad_rows.begin();
  for (std::size_t row = 0; row <= batch.rows; ++row) {
    for (; bad != batch.bad_rows.end() && bad->after_rows == row; ++bad) {
      to.push_back(fmt::format("{}!", batch.first_line + bad->line));
    }
    if (row == batch.rows) return;
    const std::vector values{batch.columns[0][row], batch.columns[1][row]};
    to.push_back(fmt::format("{}: {}", batch.first_line + batch.lines[row], joined(values)));
  }
}

/// A second decoder has always claimed the next chunk when a mark is taken.
Marked read_from(const InputPlan& input, std::size_t chunk_bytes, const std::optional<std::string>& mark = {}) {
  Marked read;
  const auto log = [&](LogLevel /*level*/, std::string_view message) { read.warnings.emplace_back(message); };
  const auto reader = open_reader(input, {chunk_bytes, log});
  if (mark) reader->resume(*mark);
  auto decoder = reader->make_decoder();
  auto ahead = reader->make_decoder();
  RowBatch batch;
  for (Claim claim = decoder->claim();; std::swap(decoder, ahead)) {
    read.points.push_back({reader->mark(), read.rows.size(), read.bytes});
    if (claim != Claim::chunk) return read;
    claim = ahead->claim();
    decoder->decode(batch);
    decoder->settle(batch);
    add_rows(batch, read.rows);
    read.bytes += batch.input_bytes;
  }
}

/// Resumes at about 40 of the marks, with chunks of another size, and once more from a mark of the resumed reader.
void check_resumes(const InputPlan& input, std::size_t chunk_bytes) {
  const Marked whole = read_from(input, chunk_bytes);
  REQUIRE(whole.points.size() > 3);
  const auto check_rest = [&](const Marked& rest, std::size_t rows_before) {
    CHECK(rest.rows == Transcript(whole.rows.begin() + static_cast<std::ptrdiff_t>(rows_before), whole.rows.end()));
  };
  for (std::size_t i = 0; i < whole.points.size(); i += 1 + (whole.points.size() / 40)) {
    const Marked::Point& point = whole.points[i];
    const Marked rest = read_from(input, (chunk_bytes * 3 / 2) + i, point.mark);
    check_rest(rest, point.rows);
    CHECK(point.bytes + rest.bytes == whole.bytes);
    const Marked::Point& next = rest.points[i % 2 * (rest.points.size() / 2)];
    check_rest(read_from(input, chunk_bytes, next.mark), point.rows + next.rows);
  }
}

std::string in_utf16(std::string_view latin1) {
  std::string wide = "\xFF\xFE";
  for (const char letter : latin1) wide += {letter, '\0'};
  return wide;
}

/// Longer than the part of a file that is read when it is opened.
std::string repeated(std::string_view rows) {
  std::string text;
  for (int n = 0; text.size() < 100'000; ++n) text += fmt::format(fmt::runtime(rows), n, std::string(300, 'x'));
  return text;
}

TEST_CASE("A text reader goes on from any mark with the same rows and lines") {
  struct Case {
    const char* name;
    std::string content;
    std::size_t chunk_bytes;
    std::string encoding{};
  };
  const std::string rows = "a{0},1.50\r\n\"b\r\n{1}\rc\",2\r\n\r\nbad,x\n\"open,3\nd,{0}\r";
  const std::vector<Case> cases{
      {"plain.csv", "name,amount\na,1\nb,2\nc,3", 1},
      {"title.csv", "\xEF\xBB\xBFSales\n\namount,name\n1,\"a\n2,b\n\"\r\n\r\n3,c\rx,d\n", 2},
      {"commas.csv", "sep=;\nname;amount\na;1,5\nb;2\nc;1,230\n", 3},
      {"tabs.tsv", "name\tamount\na\t1\nb\t2\n", 2},
      {"lines.jsonl", "{\"name\":\"a\",\"amount\":1}\r\n\n{\n{\"amount\":2,\"name\":\"b\"}\n{\"name\":\"c\"}", 3},
      {"wide.csv", in_utf16("Title\r\nname,amount\r\n" + repeated(rows)), 4099},
      {"wide.jsonl", in_utf16(repeated("{{\"name\":\"\xE9{1}\",\"amount\":{0}}}\r\n\r\n[\n")), 4099},
      {"latin.csv", "name,amount\n" + repeated("\xE9" + rows), 1021, "latin-1"},
      {"shifts.csv", "name,amount\n" + repeated("\x1B$B$\"$$\x1B(B{1},{0}\n"), 1021, "ISO-2022-JP"},
      {"long.csv", in_utf16("name,amount\n" + repeated(rows) + std::string(limits::row_bytes + 9, 'y') + "\r\ne,5\n"),
       50'000},
  };
  const Scratch scratch;
  for (const Case& each : cases) {
    CAPTURE(each.name);
    check_resumes(input_of(resumed_fields, {.path = scratch.write(each.name, each.content), .encoding = each.encoding}),
                  each.chunk_bytes);
  }
}

TEST_CASE("A .weir reader goes on from any mark") {
  const Scratch scratch;
  const auto sink = open_sink({.path = scratch.path("in.weir")}, resumed_fields);
  for (std::int64_t block = 0; block < 4; ++block) {
    write_rows(*sink, {{"a", Decimal{block, 2}}, {"b", Value()}});
    sink->flush();
  }
  sink->close();
  check_resumes(input_of(resumed_fields, {.path = scratch.path("in.weir")}), 1);
}

TEST_CASE("A .weir file tells that its run did not finish") {
  const bool is_finished = GENERATE(false, true);
  const Scratch scratch;
  const auto sink = open_sink({.path = scratch.path("out.weir")}, resumed_fields);
  write_rows(*sink, {{"a", Decimal{1, 2}}});
  if (!is_finished) sink->note_unfinished();
  sink->close();
  const Marked read = read_from(input_of(resumed_fields, {.path = scratch.path("out.weir")}), 1);
  CHECK(read.rows == Transcript{"1: a|0.01"});
  REQUIRE(read.warnings.size() == (is_finished ? 0 : 1));
  if (!is_finished) CHECK(mentions(read.warnings[0], "failed or was stopped"));
}

TEST_CASE("An output is cut back to its mark and goes on with no second header") {
  const std::string name = GENERATE("out.csv", "out.tsv", "out.jsonl", "out.weir");
  const bool was_closed = GENERATE(false, true);
  const Scratch scratch;
  const OutputSpec output{.path = scratch.path(name)};
  std::optional<std::string> mark;
  for (std::int64_t leg = 0; leg < 3; ++leg) {
    const auto sink = open_sink(output, resumed_fields, {.checkpoints = true, .resume = mark});
    if (leg > 0) write_rows(*sink, {{"kept", Decimal{leg, 2}}});
    mark = sink->mark();
    sink->sync();
    write_rows(*sink, {{"dropped", Decimal{leg, 2}}});
    was_closed ? sink->close() : sink->flush();
  }
  open_sink(output, resumed_fields, {.checkpoints = true, .resume = mark})->close();

  const int first = name.ends_with("sv") ? 2 : 1;
  CHECK(read_from(input_of(resumed_fields, {.path = output.path}), 4096).rows ==
        Transcript{fmt::format("{}: kept|0.01", first), fmt::format("{}: kept|0.02", first + 1)});
}

TEST_CASE("An output that is not as it was at its mark is refused, and opening one changes nothing") {
  const Scratch scratch;
  const OutputSpec output{.path = scratch.path("out.csv")};
  const auto sink = open_sink(output, resumed_fields, {.checkpoints = true});
  write_rows(*sink, {{"a", Decimal{1, 2}}});
  const SinkOptions resume{.checkpoints = true, .resume = sink->mark()};
  sink->close();
  const auto refusal = [&]() -> std::string {
    try {
      return open_sink(output, resumed_fields, resume) ? "none" : "";
    } catch (const Error& error) {
      return error.what();
    }
  };

  for (const auto& [content, message] : std::vector<std::pair<std::string, std::string>>{
           {"name,amount\n", "has 12 bytes, and had 19"}, {"name,amount\nb,0.01\nc,0.02\n", "written over"}}) {
    scratch.write("out.csv", content);
    CHECK(mentions(refusal(), message));
    CHECK(scratch.read("out.csv") == content);
  }
  scratch.write("out.csv", "name,amount\na,0.01\nb,0.");
  CHECK(refusal() == "none");
  CHECK(scratch.read("out.csv") == "name,amount\na,0.01\nb,0.");

  std::filesystem::remove(output.path);
  CHECK(mentions(refusal(), "is missing"));
  CHECK_FALSE(std::filesystem::exists(output.path));
}

}  // namespace
}  // namespace weir::test
