#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include <weir/spec.hpp>
#include <weir/value.hpp>

namespace weir {

struct Plan;

/// What the engine keeps of a source or table.
struct InputLayout {
  std::string name;
  bool is_table = false;
  /// As declared, which is the order in which values are pushed.
  std::vector<Field> fields;
  /// The fields that are parsed and checked.
  std::vector<std::string> used;
  /// The fields or expressions that a stored row holds, its key first. Empty if no row is stored.
  std::vector<Field> kept;
  /// What it is sharded by, or a table's key. Empty if any shard will do.
  std::vector<std::string> key;
};

/// What an output's columns are, and how they are written. They are numbered as in `Pipeline::columns`, without `op`.
struct OutputLayout {
  /// Its rows can be taken back: under grace, or as those of a GROUP BY with no window are.
  bool has_changes = false;
  /// Those that are worked out from an aggregate.
  std::vector<std::size_t> aggregates;
  /// Those of a line or a message, in order. A ROW is there as its members.
  std::vector<std::size_t> in_rows;
  /// Those that name a folder each, and the name for a null or empty value.
  std::vector<std::size_t> partitions;
  std::string default_partition;
  /// Of a SQL job's output: how a source would read its lines, but for path and format. Empty if none can.
  std::optional<FileSpec> lines;
};

/// A checked pipeline. It never changes, is cheap to copy, and any thread may use it.
class Pipeline {
 public:
  /// Throws `Error` with the place of a mistake and its likely fix. Opens no file.
  explicit Pipeline(PipelineSpec spec);

  [[nodiscard]] const PipelineSpec& spec() const noexcept;
  /// The sources, then the tables, each in the order declared.
  [[nodiscard]] std::vector<InputLayout> inputs() const;
  /// If its rows can be taken back, the first column is `op`. Throws `Error` for an unknown output.
  [[nodiscard]] std::span<const Field> columns(std::string_view output) const;
  /// Throws `Error` for an unknown output.
  [[nodiscard]] OutputLayout output(std::string_view name) const;
  /// It goes beyond one join, one window of fixed length and its aggregates.
  [[nodiscard]] bool has_stages() const noexcept;
  /// Something in it waits for a watermark of event time, so that a row can be late.
  [[nodiscard]] bool judges_lateness() const noexcept;
  /// What is allowed but may surprise, such as rows that repeat in overlapping windows.
  [[nodiscard]] std::span<const std::string> notes() const noexcept;
  /// The plan for people to read: shard key, fields kept, bytes a row.
  [[nodiscard]] std::string explain() const;

 private:
  friend class Engine;
  friend const Plan& plan_of(const Pipeline& pipeline) noexcept;
  friend Pipeline pipeline_of(Plan plan);

  explicit Pipeline(std::shared_ptr<const Plan> plan) noexcept : plan_(std::move(plan)) {}

  std::shared_ptr<const Plan> plan_;
};

/// Reads a pipeline file, and makes its paths relative to the working directory. Each override is a `key=value`, as
/// `weir run --set` takes it. Throws `Error` for a file that cannot be read, an unknown key or a malformed value.
[[nodiscard]] PipelineSpec load_spec(const std::string& path, std::span<const std::string> overrides = {});

/// "10s", "1.5h", "-8h". Throws `Error`.
[[nodiscard]] Duration parse_duration(std::string_view text);
/// "512MiB", or a number of bytes. Throws `Error`.
[[nodiscard]] std::size_t parse_size(std::string_view text);
/// In the largest unit that is exact, such as "90s".
[[nodiscard]] std::string format_duration(Duration duration);
/// Rounded for reading, such as "1.5 MiB".
[[nodiscard]] std::string format_size(std::size_t size_bytes);

}  // namespace weir
