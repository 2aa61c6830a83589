#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>
#include <weir/value.hpp>

// A copy of the engine's counters, which any thread may take and keep. While the engine runs, they are read one by
// one and may be a batch apart. After `flush()` or `finish()` they are exact.

namespace weir {

/// The row whose time made the most other rows late.
struct WatermarkMover {
  std::uint64_t line = 0;
  Timestamp time;
  std::uint64_t late_rows = 0;
};

struct SourceStats {
  std::string name;
  /// `read = accepted + late + duplicate + rejected`.
  std::uint64_t read = 0;
  std::uint64_t accepted = 0;
  std::uint64_t late = 0;
  std::uint64_t duplicate = 0;
  std::uint64_t rejected = 0;
  std::optional<Timestamp> newest;
  /// The smallest lag under which no row so far would have been below its source's watermark. Zero if none was late.
  Duration lag_needed{};
  std::optional<WatermarkMover> mover;
  std::uint64_t bytes_read = 0;
  /// Known for files.
  std::optional<std::uint64_t> bytes_total;
  std::uint64_t held_rows = 0;
  /// Its slabs, join tables and dedup keys.
  std::size_t held_bytes = 0;
};

struct TableStats {
  std::string name;
  std::uint64_t read = 0;
  std::uint64_t rejected = 0;
  /// Keys held now.
  std::uint64_t rows = 0;
};

/// For a stream: the first stream's rows that have been joined to it in some window, and those that have not.
/// For a table: the rows that found their key in it, and those that did not.
struct JoinStats {
  std::string name;
  std::uint64_t matched = 0;
  std::uint64_t unmatched = 0;
};

struct OutputStats {
  std::string name;
  std::uint64_t rows = 0;
};

struct StateStats {
  /// Stream rows held.
  std::uint64_t rows = 0;
  std::uint64_t peak_rows = 0;
  /// All state as held from the allocator: the sum of the six parts below.
  std::size_t bytes = 0;
  std::size_t peak_bytes = 0;

  std::size_t slab_bytes = 0;
  std::size_t join_table_bytes = 0;
  /// Partial aggregates, and the rows gathered for a window callback.
  std::size_t aggregate_bytes = 0;
  std::size_t dedup_bytes = 0;
  /// The rows of `[[table]]` inputs.
  std::size_t table_bytes = 0;
  /// Held but not in use.
  std::size_t slack_bytes = 0;
};

struct Stats {
  std::vector<SourceStats> sources;
  std::vector<TableStats> tables;
  std::vector<JoinStats> joins;
  std::vector<OutputStats> outputs;
  StateStats state;
  /// The lowest watermark of the sources that still count. After the end of input, the last one before it.
  std::optional<Timestamp> watermark;
  std::uint64_t windows_closed = 0;
  std::size_t shards = 1;
};

}  // namespace weir
