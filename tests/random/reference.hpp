#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "random/scenario.hpp"

// The reference engine: the batch answer, worked out the slowest way there is. It judges every row, lists every
// window, and joins each of them from scratch with nested loops.

namespace weir::reference {

using Rows = std::vector<const Row*>;

/// What became of a source's rows.
struct Verdicts {
  Rows accepted;
  /// "id@watermark" for each.
  std::vector<std::string> late;
  std::uint64_t duplicate = 0;
  std::uint64_t rejected = 0;
  /// The lowest of its producers', after their last rows.
  std::int64_t watermark = 0;
};

struct Matches {
  std::uint64_t matched = 0;
  std::uint64_t unmatched = 0;
};

struct Answer {
  std::vector<Verdicts> sources;
  /// For each output, its rows in runs. The runs come in order, and the rows of one run in any order.
  std::vector<std::vector<std::vector<Data>>> outputs;
  /// The bounds of the windows that hold a row or that `empty_windows` writes, in the order in which they close.
  std::vector<Range> windows;
  /// How many of them close before the input ends. Known for duration windows in event time, without `within`.
  std::optional<std::uint64_t> closed_early;
  /// Of the pipeline's only join, where no filter may drop rows ahead of it.
  std::optional<Matches> matches;
};

/// A run from files has one producer for each source, and ignores `Row::producer`.
enum class Producers : std::uint8_t { one, several };

/// The answer points into the scenario.
[[nodiscard]] Answer answer(const Scenario& scenario, Producers producers);

// Its parts.

struct Window {
  Range bounds;
  Rows rows{};
};

/// Whether one row comes before another: by time, source, producer and arrival.
struct Earlier {
  const Scenario& scenario;
  Producers producers;

  bool operator()(const Row* left, const Row* right) const;
};

[[nodiscard]] Verdicts judge(const Scenario& scenario, const Input& source, Producers producers);

/// The bounds of the duration windows that hold this time, earliest first.
[[nodiscard]] std::vector<Range> windows_at(const Windowing& window, std::int64_t time);
[[nodiscard]] std::int64_t last_instant(const Windowing& window, Range bounds);
[[nodiscard]] bool holds(const Windowing& window, Range bounds, std::int64_t time);
/// From the first window that holds one of these rows to the last. The rows are in order.
[[nodiscard]] std::vector<Window> list_windows(const Windowing& window, const Rows& rows);

/// One window's results, from its joined rows.
[[nodiscard]] std::vector<Data> results_of(const Output& output, std::vector<Frame> frames, Range bounds,
                                           const Earlier& earlier);

}  // namespace weir::reference
