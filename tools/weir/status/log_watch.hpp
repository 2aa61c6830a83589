#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "status/observation.hpp"

namespace weir::cli {

/// Keeps what the engine tells only in its log. Any thread may call it.
class LogWatch {
 public:
  void hear(std::string_view message);

  /// The oldest first, and one for each part of the pipeline.
  [[nodiscard]] std::vector<OpenOutage> outages() const;
  /// The consumer group has taken this process's partitions, and has not dealt them out again.
  [[nodiscard]] bool is_rebalancing() const;
  /// Some row has had the traced key.
  [[nodiscard]] bool has_traced() const;

 private:
  struct Warning {
    /// The log's words before the server's address.
    std::string part;
    std::chrono::steady_clock::time_point time;
  };

  mutable std::mutex mutex_;
  std::vector<Warning> unanswered_;
  bool is_rebalancing_ = false;
  bool has_traced_ = false;
};

}  // namespace weir::cli
