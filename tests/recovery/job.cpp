#include "recovery/job.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "random/dice.hpp"
#include "support/catch.hpp"
#include "support/program.hpp"

namespace weir::test {
namespace {

std::string make_rows(bool is_json, std::size_t rows, std::uint64_t seed, std::size_t filler_bytes) {
  reference::Dice dice(seed);
  std::string text = is_json ? "" : "n,k,tag,amount,x,t,note\n";
  std::int64_t now = -2000;
  for (std::size_t row = 0; row < rows; ++row) {
    now += row == rows / 2 ? 3000 : 10;
    const std::int64_t delay = dice.chance(8) ? dice.between(0, 900) : dice.between(0, 120);
    const std::int64_t time = row > 0 && dice.chance(1) ? 99'000'000 : now - delay;
    const std::size_t n = dice.chance(5) ? row - dice.below(std::min<std::size_t>(row, 80) + 1) : row;
    const std::string key = dice.chance(3) ? "" : fmt::format("k{}", dice.below(dice.chance(10) ? 2 : 70));
    const std::string amount = dice.chance(1) ? "none" : fmt::format("{}.{}", dice.below(500), row % 100);
    const std::size_t tag = dice.below(3);
    // Quarters add up exactly in any order.
    const double x = static_cast<double>(dice.below(40)) / 4;
    const std::string note = row % 9 == 0 && !is_json ? "a\nb" : std::string(filler_bytes, '.');
    text += is_json ? fmt::format(R"({{"n":{},"k":{},"tag":"t{}","amount":{},"x":{},"t":{},"note":"{}"}})", n,
                                  key.empty() ? "null" : '"' + key + '"', tag, amount, x, time, note)
                    : fmt::format(R"({},{},t{},{},{},{},"{}")", n, key, tag, amount, x, time, note);
    text += '\n';
  }
  return text;
}

std::string section_for(const std::string& name, const std::string& file, bool has_dedup) {
  const bool is_table = name.size() > 1;
  std::string text = fmt::format(
      "[[{}]]\nname = '{}'\npath = '{}'\n"
      "fields = ['n:int', 'k:string', 'tag:string', 'amount:decimal(2)', 'x:float', 't:timestamp']\n",
      is_table ? "table" : "source", name, file);
  if (name == "users") return text + "key = ['k']\ndefault = { tag = 'unknown' }\n";
  text += "time = 't'\n";
  if (is_table) return text + "key = ['tag']\n";
  return has_dedup ? text + "dedup = { key = ['n'], ttl = '500ms' }\n" : text;
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::vector<std::string> net_rows(const std::vector<std::string>& lines) {
  std::map<std::string, int> counts;
  for (const std::string& line : std::span(lines).subspan(1)) counts[line.substr(1)] += line[0] == '+' ? 1 : -1;
  std::vector<std::string> net{lines.front()};
  for (const auto& [row, count] : counts) {
    if (count != 0) net.push_back(fmt::format("{}{}", count, row));
  }
  return net;
}

}  // namespace

Job::Job(const Query& query, std::size_t rows, std::uint64_t seed, std::size_t filler_bytes) {
  std::string text;
  std::istringstream inputs(query.inputs);
  for (std::string name; inputs >> name;) {
    const bool has_dedup = name.ends_with('+');
    if (has_dedup) name.pop_back();
    const std::string file = name + (name == "b" ? ".jsonl" : ".csv");
    // One source ends long before the others.
    const std::size_t count = name == "users" ? 60 : name == "c" ? rows * 2 / 5 : rows;
    write(file, make_rows(name == "b", count, (seed * 256) + static_cast<unsigned char>(name[0]), filler_bytes));
    text += section_for(name, file, has_dedup);
  }
  write("pipeline.toml",
        text + "[late]\npath = 'out/late.jsonl'\n[rejects]\npath = 'out/rejects.jsonl'\n" + query.body);
  std::filesystem::create_directory(path("out"));
}

Pipeline Job::pipeline(std::span<const std::string> overrides) const {
  PipelineSpec spec =
      load_spec(path(std::filesystem::exists(path("job.sql")) ? "job.sql" : "pipeline.toml"), overrides);
  spec.engine.pin = false;
  return Pipeline(std::move(spec));
}

Options Job::options() {
  const auto log = [this](LogLevel level, std::string_view message) {
    if (level == LogLevel::warning) warnings.append(message).append("\n");
  };
  return {.log = log, .chunk_bytes = 400, .checkpoint_folder = path("saved")};
}

Stats Job::stop_at(std::uint64_t rows, std::span<const std::string> overrides) {
  Engine engine(pipeline(overrides), options());
  while (rows_read(engine.stats()) < rows && engine.poll(TimePoint())) {
  }
  engine.stop();
  engine.finish();
  return engine.stats();
}

Stats Job::finish(std::span<const std::string> overrides) {
  Engine engine(pipeline(overrides), options());
  engine.finish();
  return engine.stats();
}

Stats Job::run_unbroken() {
  Engine engine(pipeline());
  engine.finish();
  return engine.stats();
}

Files Job::files_in(const std::string& folder) const {
  Files files;
  for (const auto& entry : std::filesystem::directory_iterator(path(folder))) {
    const std::string name = folder + "/" + entry.path().filename().string();
    if (entry.is_regular_file()) files[name] = read(name);
  }
  return files;
}

Answer Job::answer() const {
  Answer answer;
  for (auto [name, text] : files_in("out")) {
    if (name.ends_with(".weir")) {
      const Outcome converted = run_weir({"convert", path(name), path("converted.csv")});
      INFO(converted.err);
      REQUIRE(converted.status == 0);
      text = read("converted.csv");
    }
    std::vector<std::string> lines = lines_of(text);
    const bool has_header = !name.ends_with(".jsonl") && !lines.empty();
    std::sort(lines.begin() + (has_header ? 1 : 0), lines.end());
    answer[name] = text.starts_with("op,") ? net_rows(lines) : lines;
  }
  return answer;
}

std::vector<std::string> Job::checkpoints() const {
  std::vector<std::string> names;
  for (const auto& [name, content] : files_in("saved")) names.push_back(name);
  return names;
}

std::uint64_t chosen_seed() {
  const char* seed = std::getenv("WEIR_SEED");
  return seed == nullptr ? 1 : std::stoull(seed);
}

std::uint64_t rows_read(const Stats& stats) {
  std::uint64_t rows = 0;
  for (const SourceStats& source : stats.sources) rows += source.read;
  return rows;
}

std::string counts_of(const Stats& stats, bool has_grace) {
  std::string text;
  for (const SourceStats& source : stats.sources) {
    text += fmt::format("{}: {} read, {} accepted, {} late, {} duplicate, {} rejected, {} bytes, lag {}\n", source.name,
                        source.read, source.accepted, source.late, source.duplicate, source.rejected, source.bytes_read,
                        source.lag_needed.count());
  }
  for (const TableStats& table : stats.tables) {
    text += fmt::format("{}: {} read, {} rejected\n", table.name, table.read, table.rejected);
  }
  for (const JoinStats& join : stats.joins) {
    text += fmt::format("{}: {} matched, {} unmatched\n", join.name, join.matched, join.unmatched);
  }
  // How many corrections it takes depends on the order in which the sources are read.
  if (has_grace) return text;
  for (const OutputStats& output : stats.outputs) text += fmt::format("{}: {} rows\n", output.name, output.rows);
  return text + fmt::format("{} windows\n", stats.windows_closed);
}

void check_same(const Answer& found, const Answer& expected) {
  REQUIRE(found.size() == expected.size());
  for (const auto& [name, lines] : expected) {
    CAPTURE(name);
    const auto [ours, theirs] = std::ranges::mismatch(found.at(name), lines);
    CHECK((ours == found.at(name).end() ? "the end" : *ours) == (theirs == lines.end() ? "the end" : *theirs));
  }
}

}  // namespace weir::test
