#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "operators/window/timeline.hpp"
#include "plan/plan.hpp"

// A first pass over a file, which finds out how low the times of its rows still to come will go.

namespace weir {

class Reader;

/// For each place in a file, a time below which no later row is accepted.
class TimeFloors {
 public:
  /// The rows that follow those added so far, and the lowest of their times.
  void add(std::uint64_t rows, std::int64_t lowest);
  /// Behind so many rows, good and bad. `start_of_time` if nothing is known.
  [[nodiscard]] std::int64_t after(std::uint64_t rows) const noexcept;

  [[nodiscard]] std::uint64_t rows() const noexcept { return steps_.empty() ? 0 : steps_.back().rows_before_next; }

  /// They come from all rows of the file, and take the place of a lag.
  bool are_exact = false;
  /// If they are exact: the lag that would have made no row late.
  std::int64_t longest_delay = 0;

 private:
  struct Step {
    std::uint64_t rows_before_next = 0;
    std::int64_t floor = 0;
  };

  /// Both members rise, so a file in reverse order has one step.
  std::vector<Step> steps_;
};

struct TimeScan {
  enum class Reach : std::uint8_t {
    /// The input's order does not depend on time.
    nothing,
    /// No accepted row lies more than the lag below the first.
    first_row,
    /// No lag is stated.
    all_rows,
  };

  Reach reach = Reach::nothing;
  /// Otherwise the run ends at the first, and the scan may too.
  bool skips_bad_rows = false;
  std::size_t threads = 1;
  std::function<bool()> is_stopping{};
};

/// Uses the reader up. An error in the input only ends the scan: the run meets it at the same place, and reports it.
[[nodiscard]] TimeFloors scan_times(Reader& reader, const InputPlan& input, const TimeScan& scan);

}  // namespace weir
