#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>
#include <weir/row.hpp>
#include <weir/value.hpp>

// All that a pipeline file can say, as plain data, under the names of its keys. Nothing is checked until a `Pipeline`
// is made of it. Later releases add members at the end: fill these by name. Any thread may use its own copy.

namespace weir {

enum class Format : std::uint8_t { by_extension, csv, tsv, jsonl, weir };
enum class JoinKind : std::uint8_t { inner, left, right, full };
enum class Closed : std::uint8_t { left, right };
enum class Emit : std::uint8_t { per_window, once };
/// How an output writes timestamps. `automatic` is ISO 8601 on a terminal and epoch numbers elsewhere.
enum class TimeStyle : std::uint8_t { automatic, epoch, iso };

/// Where a source or table is read from, and how its text is to be understood.
struct FileSpec {
  /// "-" is standard input. Empty: the program pushes the rows.
  std::string path{};
  Format format = Format::by_extension;
  bool header = true;
  std::vector<std::string> null{};
  std::optional<TimeUnit> epoch_unit{};
  std::optional<char> separator{};
  std::optional<char> decimal_mark{};
  std::optional<char> thousands_mark{};
  std::string encoding{};
  /// A `strptime` pattern, such as "%d/%m/%Y %H:%M".
  std::string time_format{};
  /// For times with no offset: "+08:00" or "Europe/Paris". Empty: UTC.
  std::string time_zone{};
};

struct DedupSpec {
  std::vector<std::string> key{};
  Duration ttl{};
};

struct SourceSpec {
  std::string name{};
  /// "name:type" each.
  std::vector<std::string> fields{};
  /// The field that holds event time. Empty on every source: processing time.
  std::string time{};
  FileSpec file{};
  std::optional<Duration> lag{};
  std::optional<DedupSpec> dedup{};
  /// For pushed rows: no window closes before this many producers have been taken.
  std::size_t producers = 1;
};

struct TableSpec {
  std::string name{};
  std::vector<std::string> fields{};
  std::vector<std::string> key{};
  /// With a time field, the table keeps versions and is joined as of each row's time.
  std::string time{};
  FileSpec file{};
  /// Fills a left join's misses: field name, and the value as a CSV cell would spell it.
  std::map<std::string, std::string> defaults{};
  /// Whether a pipe keeps updating it while the streams run. Left out: if a stream is live too, or its join waits.
  std::optional<bool> live{};
};

/// A closed range for the new stream's time minus the first stream's.
struct Within {
  Duration lower{};
  Duration upper{};
};

struct JoinSpec {
  std::string with{};
  std::string on{};
  JoinKind kind = JoinKind::inner;
  std::optional<Within> within{};
  std::optional<Duration> wait{};
};

struct Count {
  std::int64_t rows = 0;

  friend bool operator==(const Count&, const Count&) = default;
};

using Extent = std::variant<Duration, Count>;

struct WindowSpec {
  Extent length{};
  /// Left out: tumbling.
  std::optional<Extent> slide{};
  Closed closed = Closed::left;
  Duration offset{};
};

[[nodiscard]] inline WindowSpec tumbling(Extent length) { return {.length = length}; }
[[nodiscard]] inline WindowSpec sliding(Extent length, Extent slide) { return {.length = length, .slide = slide}; }

struct TimeSpec {
  Duration lag{};
  std::optional<Duration> grace{};
  std::optional<Duration> idle{};
  std::optional<Duration> max_ahead{};
  TimeUnit resolution = TimeUnit::ms;
};

/// The `n` highest rows of each window by one of the output's columns, and all that tie with the last of them.
struct TopSpec {
  std::int64_t n = 1;
  std::string by{};
  /// Takes the lowest instead. Nulls rank last either way.
  bool ascending = false;
};

struct OutputSpec {
  std::string name{};
  std::vector<std::string> select{};
  std::vector<std::string> group_by{};
  std::vector<std::string> aggregate{};
  std::string where{};
  std::string having{};
  std::vector<std::string> dedup{};
  std::optional<Emit> emit{};
  bool empty_windows = false;
  /// On a `select`: equal rows of a window are written once.
  bool distinct = false;
  std::optional<TopSpec> top{};

  /// "-" is standard output. Not used when a callback is set.
  std::string path{};
  Format format = Format::by_extension;
  TimeStyle times = TimeStyle::automatic;
  RowCallback on_row{};
  /// On a per-window `select`: takes each window whole, in place of `on_row`.
  WindowCallback on_window{};
};

/// Either member, or both, may be set.
struct LateSpec {
  std::string path{};
  LateCallback on_row{};
};

/// With neither member set, the first rejected row stops the engine.
struct RejectsSpec {
  std::string path{};
  RejectedCallback on_row{};
};

struct EngineSpec {
  /// In sharded mode. Left out: the cores this process may use.
  std::optional<std::size_t> shards{};
  /// In bytes.
  std::optional<std::size_t> memory_limit{};
  /// Rows that one producer has pushed and the engine has not yet taken up.
  std::size_t max_pending = 65536;
  bool pin = true;
};

struct PipelineSpec {
  std::vector<SourceSpec> sources{};
  std::vector<TableSpec> tables{};
  std::vector<JoinSpec> joins{};
  std::optional<WindowSpec> window{};
  TimeSpec time{};
  std::vector<OutputSpec> outputs{};
  LateSpec late{};
  RejectsSpec rejects{};
  EngineSpec engine{};
  /// Called for each window that holds an accepted row or that `empty_windows` writes, after its results.
  WindowCloseCallback on_window_close{};
  /// The pipeline file that this came from, if any.
  std::string file{};
  /// For messages: where each key was set, as in "output.0.select.2" -> "orders.toml:31".
  std::map<std::string, std::string> places{};
};

}  // namespace weir
