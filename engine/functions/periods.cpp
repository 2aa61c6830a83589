#include "functions/periods.hpp"

#include <fmt/core.h>

#include <chrono>

#include "expr/kernel.hpp"
#include "types/divisor.hpp"
#include "types/ticks.hpp"

namespace weir {
namespace {

class PeriodStart final : public Kernel {
 public:
  /// `later` periods after the one that holds the time.
  PeriodStart(Period period, std::int64_t later, TimeUnit resolution)
      : Kernel({fmt::format("period {} {} {} {}", period.size, period.is_months, period.offset, later)}),
        period_(period),
        later_(later),
        day_(ticks_of(std::chrono::days(1), resolution)),
        by_size_(period.size),
        by_day_(day_) {}

  void run(const Call& call) const override {
    const std::int64_t* times = call.arguments[0].words();
    std::int64_t* out = call.out.words();
    each_row(call.rows, [&](std::size_t row) {
      const std::int64_t time = times[row] - period_.offset;
      out[row] = period_.offset + (period_.is_months ? in_months(time) : start(time));
    });
  }

 private:
  [[nodiscard]] std::int64_t start(std::int64_t units) const noexcept {
    return (by_size_.floor_divide(units) + later_) * period_.size;
  }

  [[nodiscard]] std::int64_t in_months(std::int64_t time) const noexcept {
    namespace chrono = std::chrono;
    constexpr chrono::year_month epoch = chrono::year(1970) / 1;
    const chrono::year_month_day date(chrono::sys_days(chrono::days(by_day_.floor_divide(time))));
    const chrono::months months(start((date.year() / date.month() - epoch).count()));
    return chrono::sys_days((epoch + months) / 1).time_since_epoch().count() * day_;
  }

  Period period_;
  std::int64_t later_;
  std::int64_t day_;
  Divisor by_size_;
  Divisor by_day_;
};

NodeId period_start(Graph& graph, Period period, std::int64_t later, NodeId time) {
  const FieldType type = graph.type(time);
  return graph.call(std::make_shared<PeriodStart>(period, later, static_cast<TimeUnit>(type.scale)), type, {time});
}

}  // namespace

NodeId start_of_period(Graph& graph, Period period, NodeId time) { return period_start(graph, period, 0, time); }
NodeId end_of_period(Graph& graph, Period period, NodeId time) { return period_start(graph, period, 1, time); }

}  // namespace weir
