// Loads a pipeline's inputs, then times pushing them through the public API. Prints a line of JSON for each run.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <memory_resource>
#include <span>
#include <string>
#include <vector>
#include <weir/engine.hpp>

namespace {

using namespace weir;

/// The rows of one input, one after the other, in the order of its file.
class Rows {
 public:
  Rows(const std::vector<std::string>& fields, const FileSpec& file, std::pmr::memory_resource& texts)
      : width_(fields.size()) {
    const auto keep = [&](const RowView& row) {
      for (const Value& value : row) values_.push_back(value.type() == Type::string ? copied(value, texts) : value);
    };
    Engine(Pipeline({.sources = {{.name = "file", .fields = fields, .file = file}},
                     .outputs = {{.name = "rows", .select = {"*"}, .on_row = keep}}}))
        .finish();
  }

  [[nodiscard]] std::size_t size() const { return values_.size() / width_; }
  [[nodiscard]] std::span<const Value> between(std::size_t first, std::size_t end) const {
    return std::span(values_).subspan(first * width_, (end - first) * width_);
  }

 private:
  static Value copied(const Value& value, std::pmr::memory_resource& texts) {
    const std::string_view text = value.as_string();
    auto* copy = static_cast<char*>(texts.allocate(text.size() + 1, 1));
    std::ranges::copy(text, copy);
    return std::string_view(copy, text.size());
  }

  std::size_t width_;
  std::vector<Value> values_;
};

class Workload {
 public:
  explicit Workload(const std::string& pipeline_path) : spec_(load_spec(pipeline_path)) {
    for (SourceSpec& source : spec_.sources) {
      rows_ += sources_.emplace_back(source.fields, source.file, texts_).size();
      source.file = {};
    }
    for (TableSpec& table : spec_.tables) {
      tables_.emplace_back(table.fields, table.file, texts_);
      table.file = {};
    }
  }

  [[nodiscard]] std::size_t rows() const { return rows_; }

  /// Returns the seconds from the engine's start to its last result.
  [[nodiscard]] double run(Mode mode, std::size_t shards, const std::string& answer_path) {
    spec_.outputs.at(0).path = answer_path;
    spec_.engine.shards = shards;
    const Pipeline pipeline(spec_);
    const auto start = std::chrono::steady_clock::now();
    Engine engine(pipeline, {.mode = mode});
    for (std::size_t i = 0; i < tables_.size(); ++i) {
      TableWriter table = engine.table(spec_.tables[i].name);
      for (std::size_t row = 0; row < tables_[i].size(); ++row) table.upsert(tables_[i].between(row, row + 1));
    }
    push_sources(engine);
    engine.finish();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  /// Takes the sources in turns, an equal share of each, so that they keep abreast in event time.
  void push_sources(Engine& engine) const {
    constexpr std::size_t rows_in_turn = 2048;
    std::vector<Producer> producers;
    for (const SourceSpec& source : spec_.sources) producers.push_back(engine.producer(source.name));
    const std::size_t turns = (rows_ / rows_in_turn) + 1;
    for (std::size_t turn = 0; turn < turns; ++turn) {
      for (std::size_t i = 0; i < sources_.size(); ++i) {
        const std::size_t rows = sources_[i].size();
        producers[i].push_batch(sources_[i].between(rows * turn / turns, rows * (turn + 1) / turns));
      }
    }
  }

  PipelineSpec spec_;
  std::pmr::monotonic_buffer_resource texts_;
  std::vector<Rows> sources_;
  std::vector<Rows> tables_;
  std::size_t rows_ = 0;
};

void run_rounds(const std::string& pipeline_path, const std::string& folder, std::size_t shards, int rounds) {
  Workload workload(pipeline_path);
  const std::string sharded = fmt::format("{} shard{}", shards, shards == 1 ? "" : "s");
  for (int round = 0; round < rounds; ++round) {
    for (const Mode mode : {Mode::inlined, Mode::sharded}) {
      const bool is_inline = mode == Mode::inlined;
      const std::string answer = fmt::format("{}-{}.csv", is_inline ? "inline" : "sharded", round);
      const double seconds = workload.run(mode, shards, fmt::format("{}/{}", folder, answer));
      fmt::print("{{\"mode\": \"{}\", \"answer\": \"{}\", \"rows\": {}, \"seconds\": {:.4f}}}\n",
                 is_inline ? "inline" : sharded, answer, workload.rows(), seconds);
    }
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 5) {
    std::fputs("usage: weir_bench_memory PIPELINE ANSWER_FOLDER SHARDS ROUNDS\n", stderr);
    return 2;
  }
  try {
    run_rounds(arguments[1], arguments[2], std::stoul(arguments[3]), std::stoi(arguments[4]));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "weir_bench_memory: {}\n", error.what());
    return 1;
  }
}
