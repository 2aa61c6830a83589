#pragma once

#include <cstdint>
#include <memory>

#include "plan/plan.hpp"
#include "types/time_zone.hpp"

namespace weir {

/// Windows of a zone's days or months, which differ in length. Later windows neither start nor end earlier. Any thread
/// may use it.
class Calendar {
 public:
  /// Null if the plan's windows are evenly spaced.
  [[nodiscard]] static std::shared_ptr<const Calendar> of(const Plan& plan);
  explicit Calendar(const Plan& plan);

  // As in `Grid`.
  [[nodiscard]] std::int64_t start(std::int64_t number) const noexcept { return bounds(number).start; }
  [[nodiscard]] std::int64_t end(std::int64_t number) const noexcept { return bounds(number).end; }
  [[nodiscard]] std::int64_t first(std::int64_t time) const noexcept;
  [[nodiscard]] std::int64_t last(std::int64_t time) const noexcept;

  /// No length or slide differs by more than this from the plan's, in which a month has 31 days.
  [[nodiscard]] std::int64_t slack() const noexcept { return (1 + (3 * length_months_) + (3 * slide_months_)) * day_; }

 private:
  struct Bounds {
    /// Whose they are, for the cache. No calendar has the id 0.
    std::uint64_t calendar = 0;
    std::int64_t number = 0;
    std::int64_t start = 0;
    std::int64_t end = 0;
  };

  [[nodiscard]] Bounds bounds(std::int64_t number) const noexcept;
  [[nodiscard]] Bounds compute_bounds(std::int64_t number) const noexcept;

  std::uint64_t id_;
  TimeZone zone_;
  TimeUnit unit_;
  std::int64_t day_;
  WindowPlan window_;
  /// 0 where it is in days.
  std::int64_t length_months_;
  std::int64_t slide_months_;
  // Of evenly spaced windows that lie near these.
  std::int64_t mean_length_;
  std::int64_t mean_slide_;
  std::int64_t mean_start_;
};

}  // namespace weir
