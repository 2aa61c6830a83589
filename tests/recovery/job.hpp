#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <weir/engine.hpp>

#include "support/scratch.hpp"

namespace weir::test {

/// A pipeline over the inputs that `Job` writes.
struct Query {
  std::string name;
  /// The names of its sources and tables, between spaces. "a+" is "a" with dedup.
  std::string inputs;
  /// The rest of the pipeline file.
  std::string body;
};

/// Between them, they use every operator.
[[nodiscard]] std::span<const Query> queries();
[[nodiscard]] const Query& query_named(std::string_view name);

/// By file name.
using Files = std::map<std::string, std::string>;
/// By file name: a first line, then the others in order of their text. With grace, the net rows.
using Answer = std::map<std::string, std::vector<std::string>>;

/// A folder with `pipeline.toml` and seeded inputs, some of whose rows are late, repeated, bad or far ahead.
/// Results go to `out/`, and checkpoints to `saved/`.
class Job : public Scratch {
 public:
  Job() = default;
  /// `filler_bytes` in each row, which no pipeline reads, make many chunks of few rows.
  Job(const Query& query, std::size_t rows, std::uint64_t seed = 1, std::size_t filler_bytes = 0);

  [[nodiscard]] Pipeline pipeline(std::span<const std::string> overrides = {}) const;
  /// Inline, with small chunks and checkpoints. Warnings go to `warnings`.
  [[nodiscard]] Options options();
  /// Inline: stops once the sources have given this many rows in all.
  Stats stop_at(std::uint64_t rows, std::span<const std::string> overrides = {});
  Stats finish(std::span<const std::string> overrides = {});
  /// Runs it in one go and with no checkpoints. `answer` then has the results.
  Stats run_unbroken();

  [[nodiscard]] Files files_in(const std::string& folder) const;
  [[nodiscard]] Answer answer() const;
  /// Their paths within the job, the oldest first.
  [[nodiscard]] std::vector<std::string> checkpoints() const;

  std::string warnings;
};

/// 1, unless $WEIR_SEED asks for other inputs and points.
[[nodiscard]] std::uint64_t chosen_seed();
[[nodiscard]] std::uint64_t rows_read(const Stats& stats);
/// The counts that depend on neither the shards nor the clock.
[[nodiscard]] std::string counts_of(const Stats& stats, bool has_grace);
/// Shows the first line that differs.
void check_same(const Answer& found, const Answer& expected);

}  // namespace weir::test
