#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <weir/options.hpp>
#include <weir/pipeline.hpp>
#include <weir/stats.hpp>

#include "operators/shard.hpp"
#include "runtime/chunk.hpp"
#include "runtime/dispatcher.hpp"
#include "runtime/intake.hpp"
#include "runtime/merger.hpp"

namespace weir {

/// Opens a pipeline's files, which the runtime knows nothing about.
struct Openers {
  std::function<std::unique_ptr<Reader>(const InputPlan&, const ReaderOptions&)> reader;
  std::function<Sinks(const Plan&)> sinks;
};

/// The stages of one engine, without the threads and rings between them.
/// Rows go from a chunk through the intake and a desk to the shards, and results from there to the merger.
struct Stages {
  /// Opens the inputs, reads the tables, and only then opens the outputs.
  Stages(Pipeline its_pipeline, Options its_options, std::size_t shard_count, const Openers& openers);

  /// Any thread may call it.
  [[nodiscard]] Stats stats() const;

  Pipeline pipeline;
  const Plan& plan;
  Options options;
  Timeline timeline;
  Log log;
  Ledger ledger;
  Requests requests;
  Intake intake;
  Dispatcher dispatcher;
  // One of each for each shard.
  std::deque<Chunk> chunks;
  std::deque<Desk> desks;
  std::optional<Merger> merger;
  std::deque<Shard> shards;

 private:
  void open(const InputPlan& input, bool is_table, std::size_t index, const Openers& openers);
  void load_table(Feed& feed, std::size_t feed_number);
};

}  // namespace weir
