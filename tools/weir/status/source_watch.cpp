#include "status/source_watch.hpp"

#include <algorithm>
#include <cmath>
#include <variant>

#include "timing.hpp"

namespace weir::cli {

bool has_no_partition(const SourceSpec& declared, const SourceStats& source) noexcept {
  return declared.kafka && !declared.kafka->group.empty() && source.slowest.empty();
}

const SourceStats* leading_source(const Stats& stats) {
  const SourceStats* leader = nullptr;
  for (const SourceStats& source : stats.sources) {
    if (source.newest && (leader == nullptr || source.newest->ticks > leader->newest->ticks)) leader = &source;
  }
  return leader;
}

SourceWatch::SourceWatch(const PipelineSpec& spec, const SourceSpec& declared)
    : spec_(&spec), declared_(&declared), lag_seconds_(seconds_of(lag_of(spec, declared))) {}

void SourceWatch::update(double seconds, const SourceStats& source, const Stats& stats) {
  if (source.read != rows_) last_row_seconds_ = seconds;
  rows_ = source.read;
  timing_.quiet_seconds = seconds - last_row_seconds_;

  const SourceStats* leader = leading_source(stats);
  // A file is read as soon as it is the one that windows wait for.
  const bool can_stall = !source.bytes_total && !source.has_ended && !source.is_idle && source.holds_windows &&
                         !has_no_partition(*declared_, source) && leader != nullptr && !declared_->time.empty() &&
                         waits_for_event_time(*spec_);
  if (stall_ && !(can_stall && trails(source, stall_->newest_elsewhere))) stall_.reset();
  if (!stall_ && can_stall && trails(source, seconds_of(*leader->newest)))
    stall_ = {seconds, seconds_of(*leader->newest)};
  timing_.stalled_seconds = stall_ ? std::optional(seconds - stall_->since_seconds) : std::nullopt;
  timing_.longest_stall_seconds = std::max(timing_.longest_stall_seconds, timing_.stalled_seconds.value_or(0));
}

bool SourceWatch::trails(const SourceStats& source, double newest_elsewhere) const {
  if (!source.watermark) return true;
  const double watermark = seconds_of(*source.watermark);
  const double gap = newest_elsewhere - lag_seconds_ - watermark;
  const Extent extent =
      spec_->window && !spec_->window->gap ? spec_->window->slide.value_or(spec_->window->length) : Count{};
  const auto* slide = std::get_if<Duration>(&extent);
  if (slide == nullptr) return gap >= 5;
  if (gap >= seconds_of(*slide)) return true;

  // Between the ends of long windows, a source may be silent for long and hold nothing back.
  const auto* length = std::get_if<Duration>(&spec_->window->length);
  const bool starts_on_slide = length != nullptr && spec_->window->closed == Closed::left;
  const double first_end = seconds_of(spec_->window->offset) + (starts_on_slide ? seconds_of(*length) : 0);
  const auto ends_before = [&](double time) { return std::floor((time - first_end) / seconds_of(*slide)); };
  return gap >= 60 && ends_before(watermark + gap) > ends_before(watermark);
}

}  // namespace weir::cli
