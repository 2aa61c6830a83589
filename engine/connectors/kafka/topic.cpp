#include "connectors/kafka/topic.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <weir/error.hpp>

#include "connectors/kafka/parcel_parser.hpp"
#include "connectors/kafka/stored_forms.hpp"
#include "plan/place.hpp"
#include "plan/url.hpp"

namespace weir::kafka {
namespace {

/// A source's partition is paused between parcels, so their size bounds how far it runs ahead.
constexpr std::size_t most_source_parcel_bytes = std::size_t{32} << 10U;

Fetcher::Policy fetching_policy(bool is_table, Topic::Reset reset, std::size_t chunk_bytes) {
  return {is_table, reset != Topic::Reset::error,
          is_table ? chunk_bytes : std::min(chunk_bytes, most_source_parcel_bytes)};
}

Topic::Reset reset_of(const KafkaSpec& spec, const std::string& name) {
  const auto option = spec.options.find("auto.offset.reset");
  const std::string value = option == spec.options.end() ? "error" : with_variables(option->second);
  if (value == "error") return Topic::Reset::error;
  if (value == "earliest" || value == "smallest" || value == "beginning") return Topic::Reset::earliest;
  if (value == "latest" || value == "largest" || value == "end") return Topic::Reset::latest;
  throw Error(ErrorKind::pipeline, fmt::format("{}: kafka.options: auto.offset.reset is {}. Use earliest or latest.",
                                               name, in_quotes(value)));
}

Client::Role fetching_role(const KafkaSpec& spec, const InputPlan& input, bool is_table) {
  return {RD_KAFKA_CONSUMER,
          fmt::format("{} {}, topic {}", is_table ? "table" : "source", in_quotes(input.name), in_quotes(spec.topic)),
          {{"auto.offset.reset", "error"},
           {"enable.auto.commit", "false"},
           {"enable.auto.offset.store", "false"},
           {"enable.partition.eof", "true"},
           // A partition that is started again waits this long for a fetch of the quiet ones to return.
           {"fetch.wait.max.ms", "100"},
           {"fetch.error.backoff.ms", "100"},
           {"queued.min.messages", "500000"}}};
}

std::string cluster_of(const Client& client, const KafkaSpec& spec) {
  char* id = rd_kafka_clusterid(client.get(), 0);
  std::string cluster = id != nullptr ? id : spec.brokers;
  rd_kafka_mem_free(client.get(), id);
  return cluster;
}

}  // namespace

Topic::Topic(const KafkaSpec& its_spec, const InputPlan& input, const TablePlan* table, Duration retry_for,
             const Surroundings& surroundings)
    : spec(its_spec),
      until_end(spec.until_end || surroundings.read_only),
      reset(reset_of(spec, input.name)),
      starts_at_end(reset == Reset::latest && table == nullptr && !surroundings.read_only),
      format(input, table),
      failure(surroundings),
      client(spec, fetching_role(spec, input, table != nullptr), retry_for, surroundings),
      handle(client.open_topic(spec.topic)),
      watch(client, handle.get(), until_end, failure),
      cluster(cluster_of(client, spec)),
      fetcher(client, handle.get(), watch, fetching_policy(table != nullptr, reset, surroundings.chunk_bytes),
              failure) {}

ReplayPoint Topic::fresh_point(std::size_t partition) const noexcept {
  return point_at(starts_at_end ? watch.end_offset(partition) : watch.first_offset(partition));
}

class TopicPartition::ParcelDecoder final : public Decoder {
 public:
  explicit ParcelDecoder(TopicPartition& partition) : partition_(partition), topic_(*partition.topic_) {}

  Claim claim() override {
    if (partition_.has_ended_) return Claim::ended;
    parcel_ = topic_.fetcher.take(partition_.number_);
    if (!parcel_) {
      topic_.failure.throw_if_set();
      return Claim::nothing_yet;
    }
    partition_.claimed_to_ = parcel_->next_offset;
    partition_.has_ended_ = parcel_->ends;
    return parcel_->ends ? Claim::ended : Claim::chunk;
  }
  void decode(RowBatch& batch) override { parser().parse(*parcel_, batch); }
  void settle(RowBatch& batch) override {
    batch.first_line = static_cast<std::uint64_t>(parcel_->first_offset);
    partition_.settled_to_ = parcel_->next_offset;
  }
  void whole_row(const RowBatch& /*batch*/, std::size_t row, std::span<Value> values) override {
    parser().whole_row(row, values);
  }
  std::string text_of(const RowBatch& /*batch*/, std::size_t row) override { return parser().text_of(row); }

 private:
  /// Made when first needed: a process may own few of many partitions.
  ParcelParser& parser() {
    std::optional<ParcelParser>& parser = parsers_[parcel_->erases ? 1 : 0];
    if (!parser) parser.emplace(topic_.format, parcel_->erases);
    return *parser;
  }

  TopicPartition& partition_;
  Topic& topic_;
  std::shared_ptr<const Parcel> parcel_;
  std::array<std::optional<ParcelParser>, 2> parsers_;
};

std::unique_ptr<Decoder> TopicPartition::make_decoder() { return std::make_unique<ParcelDecoder>(*this); }

void TopicPartition::assign(std::optional<ReplayPoint> point) {
  if (is_resumed_) return;
  start_ = point;
  has_ended_ = false;
  if (!point) return topic_->fetcher.start(number_, std::nullopt);
  const auto from = static_cast<std::int64_t>(point->from);
  const auto seen_before = static_cast<std::int64_t>(point->seen_before);
  // A member that started later may have read further.
  if (topic_->until_end) end_ = std::max(end_ == no_end ? topic_->watch.end_offset(number_) : end_.load(), seen_before);
  settled_to_ = claimed_to_ = from;
  topic_->fetcher.start(number_, Stretch{from, seen_before, end_, *point == topic_->fresh_point(number_)});
}

bool TopicPartition::is_replaying() const {
  return start_ && claimed_to_ < static_cast<std::int64_t>(start_->seen_before);
}

std::string TopicPartition::place() const { return fmt::format("{}[{}]", topic_->spec.topic, number_); }

std::string TopicPartition::mark() const {
  if (settled_to_ < 0) return {};
  return write_mark({settled_to_, end_ == no_end ? std::nullopt : std::optional(end_.load())});
}

void TopicPartition::resume(std::string_view mark) {
  if (mark.empty()) return;
  const PartitionMark at = read_mark(mark, place());
  // The job is the one that was begun: it ends where it would have ended.
  end_ = topic_->until_end ? at.end.value_or(no_end) : no_end;
  assign(point_at(at.next));
  is_resumed_ = true;
}

}  // namespace weir::kafka
