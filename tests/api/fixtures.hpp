#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>
#include <weir/engine.hpp>
#include <weir/error.hpp>

#include "support/catch.hpp"

namespace weir::test {

using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

inline std::string line_of(const RowView& row) {
  std::string line;
  for (const Value& value : row) line += (&value == row.values().data() ? "" : ",") + value.to_string();
  return line;
}

inline Lines sorted(Lines lines) {
  std::ranges::sort(lines);
  return lines;
}

/// Gathers an output's rows. Look at them only while the engine is at rest, as after `flush()`.
class Results {
 public:
  [[nodiscard]] RowCallback callback() {
    return [this](const RowView& row) { lines_.push_back(line_of(row)); };
  }
  /// Those that came since the last call, sorted.
  [[nodiscard]] Lines take() { return sorted(std::exchange(lines_, {})); }
  [[nodiscard]] Lines take_after_flush(Engine& engine) {
    engine.flush();
    return take();
  }

 private:
  Lines lines_;
};

/// A clock that moves when the test says so.
class HandClock {
 public:
  [[nodiscard]] Options options(Mode mode) {
    return {.mode = mode, .clock = [this] { return now_.load(); }};
  }
  /// Lets the engine catch up before and after the step.
  void move_to(Duration since_1970, Engine& engine) {
    engine.flush();
    now_ = TimePoint(since_1970);
    while (engine.poll(now_)) {
    }
    engine.flush();
  }

 private:
  std::atomic<TimePoint> now_{};
};

/// Runs the rest of a test case once in each `mode`.
#define IN_BOTH_MODES()                                     \
  const Mode mode = GENERATE(Mode::inlined, Mode::sharded); \
  INFO((mode == Mode::inlined ? "inline" : "sharded"))

template <typename Call>
std::optional<ErrorKind> error_of(Call&& call) {
  try {
    std::forward<Call>(call)();
  } catch (const Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

inline SourceSpec stream(std::string name) {
  return {.name = std::move(name), .fields = {"key:string", "n:int", "t:timestamp"}, .time = "t"};
}

/// Writes `windowStart, windowEnd, count, sum` for ten-second windows of the source "events".
inline PipelineSpec totals(RowCallback on_row) {
  return {
      .sources = {stream("events")},
      .window = tumbling(10s),
      .outputs = {{.name = "out", .aggregate = {"count(*) as rows", "sum(n) as total"}, .on_row = std::move(on_row)}},
      .engine = {.shards = 2, .pin = false}};
}

/// Writes `a.n, b.n` for each pair of the sources "a" and "b" that shares a key and a ten-second window.
inline PipelineSpec pairs(RowCallback on_row, Emit emit = Emit::once) {
  return {.sources = {stream("a"), stream("b")},
          .joins = {{.with = "b", .on = "a.key = b.key"}},
          .window = tumbling(10s),
          .outputs = {{.name = "out", .select = {"a.n as an", "b.n as bn"}, .emit = emit, .on_row = std::move(on_row)}},
          .engine = {.shards = 2, .pin = false}};
}

inline Engine start(PipelineSpec spec, Options options = {}) {
  return Engine(Pipeline(std::move(spec)), std::move(options));
}

}  // namespace weir::test
