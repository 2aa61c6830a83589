#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>
#include <weir/value.hpp>

#include "frontend/sql/statements.hpp"
#include "frontend/sql/table_options.hpp"

namespace weir {

/// What a job's SET statements say.
struct JobSettings {
  /// Refuses a setting that is unknown, or that would change an answer and is not honoured.
  JobSettings(const JobText& job, std::span<const Statement> statements);

  TimeUnit resolution = TimeUnit::ms;
  /// Empty: UTC.
  std::string zone;
  std::optional<Duration> state_ttl;
  /// A change event may come twice, so rows go by their primary keys.
  bool has_repeated_events = false;
  /// From Flink's own settings.
  SpecKeys keys;
  /// Those that begin with `weir.`.
  std::vector<Option> own;
};

}  // namespace weir
