#include "status/status_json.hpp"

#include <chrono>
#include <weir/engine.hpp>

#include "endpoints.hpp"
#include "status/json_object.hpp"

namespace weir::cli {
namespace {

JsonObject counts(const SourceStats& source) {
  return JsonObject()
      .add("read", source.read)
      .add("accepted", source.accepted)
      .add("late", source.late)
      .add("duplicate", source.duplicate)
      .add("rejected", source.rejected)
      .add("lag_needed_ms", std::chrono::ceil<std::chrono::milliseconds>(source.lag_needed).count());
}

JsonObject counts(const TableStats& table) {
  JsonObject object = JsonObject().add("read", table.read).add("rejected", table.rejected).add("keys", table.rows);
  if (!table.cache) return object;
  const CacheStats& cache = *table.cache;
  return object.add("cache", JsonObject()
                                 .add("hits", cache.hits)
                                 .add("misses", cache.misses)
                                 .add("lookups", cache.lookups)
                                 .add("failures", cache.failures));
}

JsonObject counts(const JoinStats& join) {
  return JsonObject().add("matched", join.matched).add("unmatched", join.unmatched);
}

JsonObject counts(const OutputStats& output) { return JsonObject().add("rows", output.rows); }

JsonObject counts(const StateStats& state) {
  return JsonObject().add("peak_rows", state.peak_rows).add("peak_bytes", state.peak_bytes);
}

/// `extend(object, index)` adds to each item's counts.
template <typename Item, typename Extend>
JsonObject by_name(const std::vector<Item>& items, Extend extend) {
  JsonObject all;
  for (std::size_t i = 0; i < items.size(); ++i) {
    JsonObject object = counts(items[i]);
    extend(object, i);
    all.add(items[i].name, object);
  }
  return all;
}

JsonObject head(const Observation& run, const Findings& findings) {
  std::vector<JsonObject> weighty;
  std::vector<JsonObject> notes;
  for (const Finding& finding : findings) {
    (finding.weight == Weight::finding ? weighty : notes)
        .push_back(JsonObject()
                       .add("kind", finding.kind)
                       .add("subject", finding.subject)
                       .add("symptom", finding.symptom)
                       .add("cause", finding.cause)
                       .add("advice", finding.advice));
  }
  return JsonObject()
      .add("version", 1)
      .add("status", run.phase())
      .add("error", run.ending == Ending::failed ? std::optional(run.error_message) : std::nullopt)
      .add("findings", weighty)
      .add("notes", notes)
      .add("windows_closed", run.now.windows_closed)
      .add("shards", run.now.shards)
      .add("resumed_rows", run.now.resumed_rows)
      .add("seconds", run.seconds);
}

template <typename Time>
std::optional<double> in_ms(const std::optional<Time>& time) {
  return time ? std::optional(1000 * seconds_of(*time)) : std::nullopt;
}

std::optional<JsonObject> in_ms(const Quantiles& quantiles) {
  if (quantiles.count == 0) return std::nullopt;
  return JsonObject()
      .add("p50", 1000 * seconds_of(quantiles.p50))
      .add("p90", 1000 * seconds_of(quantiles.p90))
      .add("p99", 1000 * seconds_of(quantiles.p99))
      .add("max", 1000 * seconds_of(quantiles.max));
}

JsonObject sources(const PipelineSpec& spec, const Observation& run) {
  return by_name(run.now.sources, [&](JsonObject& object, std::size_t i) {
    const SourceStats& source = run.now.sources[i];
    object.add("from", origin_of(spec.sources[i]))
        .add("rows_per_second", run.rate(run.earlier.sources[i].read, source.read))
        .add("lag_ms", 1000 * seconds_of(lag_of(spec, spec.sources[i])))
        .add("watermark_ms", in_ms(source.watermark))
        .add("newest_ms", in_ms(source.newest))
        .add("delay_ms", in_ms(source.delay))
        .add("holds_windows", source.holds_windows)
        .add("slowest", source.slowest)
        .add("idle", source.is_idle)
        .add("ended", source.has_ended)
        .add("quiet_seconds", run.timings[i].quiet_seconds)
        .add("held_rows", source.held_rows)
        .add("held_bytes", source.held_bytes)
        .add("bytes_read", source.bytes_read)
        .add("bytes_total", source.bytes_total);
  });
}

JsonObject joins(const Observation& run) {
  return by_name(run.now.joins, [&](JsonObject& object, std::size_t i) {
    const JoinStats& join = run.now.joins[i];
    const std::uint64_t rows = join.matched + join.unmatched;
    object.add("match_rate", rows > 0 ? std::optional(share_of(join.matched, rows)) : std::nullopt);
  });
}

JsonObject outputs(const PipelineSpec& spec, const Observation& run) {
  return by_name(run.now.outputs, [&](JsonObject& object, std::size_t i) {
    const OutputStats& output = run.now.outputs[i];
    object.add("to", destination_of(spec.outputs[i]))
        .add("rows_per_second", run.rate(run.earlier.outputs[i].rows, output.rows))
        .add("failed_writes", output.failed_writes)
        .add("busy_share", run.busy_share(run.earlier.outputs[i].busy, output.busy));
  });
}

std::vector<JsonObject> shards(const Observation& run) {
  std::vector<JsonObject> all;
  for (std::size_t i = 0; i < run.now.by_shard.size(); ++i) {
    const ShardStats& shard = run.now.by_shard[i];
    all.push_back(JsonObject()
                      .add("rows", shard.rows)
                      .add("capacity", run.busy_share(run.earlier.by_shard[i].busy, shard.busy))
                      .add("ring_fill", shard.ring_fill)
                      .add("pending_rows", shard.pending_rows)
                      .add("state_bytes", shard.state_bytes));
  }
  return all;
}

JsonObject state(const PipelineSpec& spec, const StateStats& held) {
  JsonObject parts;
  for (const auto& [part, bytes] : state_parts(held)) parts.add(part, bytes);
  return counts(held)
      .add("rows", held.rows)
      .add("bytes", held.bytes)
      .add("limit_bytes", spec.engine.memory_limit)
      .add("parts", parts);
}

std::optional<JsonObject> checkpoints(const std::optional<CheckpointStats>& taken) {
  if (!taken) return std::nullopt;
  return JsonObject().add("count", taken->count).add("age_ms", in_ms(taken->age)).add("bytes", taken->bytes);
}

JsonObject series(const std::deque<HistoryPoint>& points) {
  std::vector<double> seconds;
  std::vector<double> read;
  std::vector<double> written;
  std::vector<std::size_t> state_bytes;
  std::vector<std::optional<double>> latency_ms;
  for (std::size_t i = 1; i < points.size(); ++i) {
    const HistoryPoint& before = points[i - 1];
    const HistoryPoint& after = points[i];
    const double span = after.seconds - before.seconds;
    const auto batches = static_cast<double>(after.latency_count - before.latency_count);
    const double latency_sum_ms = 1000 * (after.latency_sum_seconds - before.latency_sum_seconds);
    seconds.push_back(after.seconds);
    read.push_back(static_cast<double>(after.rows_read - before.rows_read) / span);
    written.push_back(static_cast<double>(after.rows_written - before.rows_written) / span);
    state_bytes.push_back(after.state_bytes);
    latency_ms.push_back(batches > 0 ? std::optional(latency_sum_ms / batches) : std::nullopt);
  }
  return JsonObject()
      .add("seconds", seconds)
      .add("read_per_second", read)
      .add("written_per_second", written)
      .add("state_bytes", state_bytes)
      .add("latency_ms", latency_ms);
}

}  // namespace

std::string report_json(const Observation& run, const Findings& findings) {
  const auto nothing_more = [](JsonObject& /*object*/, std::size_t /*index*/) {};
  return head(run, findings)
      .add("sources", by_name(run.now.sources, nothing_more))
      .add("tables", by_name(run.now.tables, nothing_more))
      .add("joins", by_name(run.now.joins, nothing_more))
      .add("outputs", by_name(run.now.outputs, nothing_more))
      .add("state", counts(run.now.state))
      .document();
}

std::string status_json(const PipelineSpec& spec, const Observation& run, const Findings& findings,
                        const History& history) {
  const auto with_origin = [&](JsonObject& object, std::size_t i) {
    object.add("from", origin_of(spec.tables[i])).add("waiting_rows", run.now.tables[i].waiting_rows);
  };
  return head(run, findings)
      .add("weir", version())
      .add("pipeline", spec.file)
      .add("sources", sources(spec, run))
      .add("tables", by_name(run.now.tables, with_origin))
      .add("joins", joins(run))
      .add("outputs", outputs(spec, run))
      .add("by_shard", shards(run))
      .add("state", state(spec, run.now.state))
      .add("watermark_ms", in_ms(run.now.watermark))
      .add("waiting_rows", run.now.waiting_rows)
      .add("latency_ms", in_ms(run.now.latency))
      .add("checkpoints", checkpoints(run.now.checkpoints))
      .add("history", JsonObject().add("recent", series(history.recent())).add("whole", series(history.whole())))
      .document();
}

}  // namespace weir::cli
