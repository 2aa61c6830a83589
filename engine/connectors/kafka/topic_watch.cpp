#include "connectors/kafka/topic_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <weir/error.hpp>

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds between_questions = 5s;

}  // namespace

TopicWatch::TopicWatch(Client& client, rd_kafka_topic_t* topic, bool until_end, Failure& failure)
    : client_(client), topic_(topic), until_end_(until_end) {
  client_.make_retry().run([this] {
    ends_ = std::vector<std::atomic<std::int64_t>>(client_.count_partitions(topic_));
    first_offsets_ = ask_for_offsets(RD_KAFKA_OFFSET_BEGINNING);
    std::ranges::copy(ask_for_offsets(RD_KAFKA_OFFSET_END), ends_.begin());
  });
  thread_ = std::thread([this, &failure] { failure.guard([this] { watch(); }); });
}

TopicWatch::~TopicWatch() {
  is_closing_ = true;
  client_.interrupt();
  thread_.join();
}

std::vector<std::int64_t> TopicWatch::ask_for_offsets(std::int64_t which) const {
  const PartitionList list = make_partition_list();
  rd_kafka_topic_partition_list_add_range(list.get(), rd_kafka_topic_name(topic_), 0,
                                          static_cast<std::int32_t>(partitions() - 1));
  // Brokers take these two offsets in place of a time, which makes one request for each leader.
  for (rd_kafka_topic_partition_t& entry : entries_of(*list)) entry.offset = which;
  if (const auto code = rd_kafka_offsets_for_times(client_.get(), list.get(), client_.timeout_ms())) client_.fail(code);
  std::vector<std::int64_t> offsets(partitions());
  for (const rd_kafka_topic_partition_t& entry : entries_of(*list)) {
    if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR) client_.fail(entry.err);
    if (entry.offset < 0) client_.fail(RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
    offsets.at(entry.partition) = entry.offset;
  }
  return offsets;
}

void TopicWatch::refuse_growth(std::size_t count) const {
  if (count <= partitions() || until_end_) return;
  throw Error(ErrorKind::io, fmt::format("{}: it has grown from {} to {} partitions. Run again to read them all.",
                                         client_.place(), partitions(), count));
}

void TopicWatch::hear_ends() {
  refuse_growth(client_.count_partitions(topic_));
  const std::vector<std::int64_t> ends = ask_for_offsets(RD_KAFKA_OFFSET_END);
  if (!until_end_) std::ranges::copy(ends, ends_.begin());
}

void TopicWatch::watch() {
  Retry retry = client_.make_retry();
  while (!is_closing_) {
    const bool is_in_outage = !is_reachable_ && is_needed_;
    for (auto wait = is_in_outage ? 0ms : between_questions; client_.next_event(wait); wait = 0ms) {
      is_reachable_ = false;
    }
    if (is_closing_ || !is_needed_) continue;
    try {
      hear_ends();
      retry.succeeded();
      if (!is_reachable_.exchange(true)) client_.wake();
    } catch (const Outage& outage) {
      is_reachable_ = false;
      if (is_closing_) return;
      retry.failed(outage);
      retry.pause();
    }
  }
}

}  // namespace weir::kafka
