#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "random/expression.hpp"

// A pipeline with its inputs. Every time and duration is in ticks of the resolution.

namespace weir::reference {

/// Every source and table has these fields, though not always of the same types.
enum Column : std::uint8_t { id, key1, key2, number, money, real, label, flag, moment, unused, time, column_count };

[[nodiscard]] std::string column_name(std::size_t column);

struct Input {
  std::string name{};
  std::vector<Domain> domains{};
  std::vector<Row> rows{};
  bool timed = true;
  /// Its file counts time in a unit a thousand times the resolution.
  bool coarse = false;
  /// A table's key, or what a source is deduplicated by.
  std::vector<Column> key{};

  // For a source.
  std::optional<std::int64_t> lag{};
  std::int64_t ttl = 0;
  std::size_t producers = 1;

  // For a table.
  std::optional<Row> defaults{};
  /// The pipeline would be refused if this table were pushed.
  bool needs_file = false;
};

/// One `=` of a join: a field of an earlier input, and one of the new input.
struct KeyTerm {
  std::size_t input = 0;
  Column earlier = id;
  Column joined = id;
  /// In a join of streams, these may stand in place of the two fields: both, or neither.
  std::optional<Expression> earlier_value{};
  std::optional<Expression> joined_value{};
};

struct Range {
  std::int64_t lower = 0;
  std::int64_t upper = 0;
};

struct Join {
  std::size_t input = 0;
  std::string kind = "inner";
  std::vector<KeyTerm> key{};
  std::optional<Expression> condition{};
  std::optional<Range> within{};
  /// For a timed table: the stream whose row gives the time.
  std::size_t as_of = 0;
};

struct Windowing {
  std::int64_t length = 0;
  std::int64_t slide = 0;
  bool length_counts = false;
  bool slide_counts = false;
  bool closed_right = false;
  std::int64_t offset = 0;

  [[nodiscard]] bool counts() const { return length_counts || slide_counts; }
};

struct Aggregate {
  std::string function;
  /// Empty: `count(*)`.
  std::optional<Expression> argument{};
  std::optional<Expression> filter{};
};

struct Top {
  std::int64_t n = 1;
  /// Among `columns`, then `aggregates`.
  std::size_t column = 0;
  bool ascending = false;
};

/// Its columns are named c0, c1 and so on.
struct Output {
  /// What is selected or, with aggregates, grouped by.
  std::vector<Expression> columns{};
  std::vector<Aggregate> aggregates{};
  std::optional<Expression> where{};
  /// Over a frame of one row: `columns`, then `aggregates`.
  std::optional<Expression> having{};
  std::vector<Expression> dedup{};
  std::optional<Top> top{};
  bool once = false;
  bool distinct = false;
  bool empty_windows = false;
};

struct Scenario {
  /// The sources, then the tables.
  std::vector<Input> inputs;
  std::size_t sources = 1;
  std::vector<Join> joins;
  std::optional<Windowing> window;
  std::vector<Output> outputs;

  /// The sources after the first are declared in the reverse of the order in which they are joined.
  bool reversed = false;
  bool event_time = true;
  /// Digits after the second: 3, 6 or 9.
  int resolution = 3;
  std::int64_t lag = 0;
  std::optional<std::int64_t> grace;
  std::optional<std::int64_t> max_ahead;
  /// Otherwise there is no lag, no grace and nobody to take late rows, and the files are in any order.
  bool drops_late_rows = true;
  /// Each source is a folder with a file for each producer.
  bool in_folders = false;
  /// It runs on up to 64 shards, most of which get few rows or none.
  bool on_many_shards = false;
  /// No part of a key is common to all joins of streams.
  bool has_several_keys = false;

  /// A source's place in the pipeline file, and the other way round.
  [[nodiscard]] std::size_t declared(std::size_t source) const {
    return reversed && source > 0 ? sources - source : source;
  }
  [[nodiscard]] bool has_within() const;
  [[nodiscard]] Expression field(std::size_t input, std::size_t column) const;
  [[nodiscard]] Expression earlier_side(const KeyTerm& term) const;
  [[nodiscard]] Expression joined_side(const Join& join, const KeyTerm& term) const;
};

/// A pipeline file that reads NAME.csv for each input and writes out0.csv, out1.csv and so on.
[[nodiscard]] std::string pipeline_text(const Scenario& scenario);
[[nodiscard]] std::string csv_text(const Input& input);

}  // namespace weir::reference
