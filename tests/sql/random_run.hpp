#pragma once

#include <cstdint>
#include <string>

#include "sql/random_job.hpp"

namespace weir::batch {

enum class Way : std::uint8_t {
  /// On the caller's thread.
  inlined,
  /// The workers of several shards take turns in a seeded order.
  stepped,
  /// The same, but stopped a few times and resumed from its checkpoint on other shard counts.
  resumed,
  threads,
  /// The program, killed a few times. The job needs a filler and a `first_stage`.
  killed,
  /// No engine: the program that $DUCKDB names.
  duckdb,
};

/// What is wrong with the run's results. Empty if nothing is.
[[nodiscard]] std::string fault_of(const RandomJob& job, Way way, std::uint64_t seed);

}  // namespace weir::batch
