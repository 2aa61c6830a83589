#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "expr/evaluator.hpp"
#include "runtime/metrics/measures.hpp"
#include "runtime/sources/gate/judged_rows.hpp"

namespace weir {

/// Samples the rows that the gate has judged, for `Options::measure`: their delays, and the keys of each join.
/// Only whoever has the turn feeds it; any thread may read it.
class Sampler {
 public:
  Sampler(const Plan& plan, const Tables& tables);

  /// `newest` is the feed's before these rows.
  void sample(const Arrival& arrival, JudgedRows& judged, NewestTime newest);

  [[nodiscard]] Quantiles delay(std::size_t stream) const noexcept { return delays_[stream].histogram.quantiles(); }
  /// By `spec.joins`.
  [[nodiscard]] std::vector<std::string> left_keys(std::size_t join) const { return sides_[2 * join].keys.all(); }
  [[nodiscard]] std::vector<std::string> right_keys(std::size_t join) const {
    return sides_[(2 * join) + 1].keys.all();
  }

 private:
  struct Delays {
    Histogram histogram;
    std::uint64_t samples = 0;
  };

  /// One side of a join.
  struct Side {
    const InputPlan* input = nullptr;
    std::span<const NodeId> key;
    /// A side with few keys is not searched for ever.
    std::size_t rows_seen = 0;
    KeySamples keys;
  };

  void sample_delays(const Feed& feed, const JudgedRows& judged, NewestTime newest) noexcept;
  void sample_keys(Side& side, const Arrival& arrival, JudgedRows& judged);

  const Plan& plan_;
  Evaluator evaluator_;
  std::deque<Delays> delays_;
  std::deque<Side> sides_;
};

}  // namespace weir
