#include "connectors/kafka/fetcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <weir/error.hpp>

namespace weir::kafka {
namespace {

constexpr std::size_t topic_buffer_bytes = std::size_t{64} << 20U;
constexpr std::size_t least_buffer_bytes = std::size_t{512} << 10U;
constexpr std::size_t most_buffer_bytes = std::size_t{8} << 20U;
/// No event tells that a transaction has begun, so the high watermarks are looked at this often.
constexpr std::chrono::milliseconds longest_sleep{100};
constexpr std::chrono::seconds wait_worth_telling{2};
constexpr std::chrono::minutes between_tellings{1};

std::string_view view_of(const void* bytes, std::size_t size) noexcept {
  return bytes == nullptr ? std::string_view() : std::string_view(static_cast<const char*>(bytes), size);
}

}  // namespace

Fetcher::Fetcher(Client& client, rd_kafka_topic_t* topic, TopicWatch& watch, Policy policy, Failure& failure)
    : client_(client),
      topic_(topic),
      watch_(watch),
      policy_(policy),
      failure_(failure),
      buffer_bytes_(std::clamp(topic_buffer_bytes / watch.partitions(), least_buffer_bytes, most_buffer_bytes)),
      fetched_(rd_kafka_queue_new(client.get())) {
  for (std::size_t partition = 0; partition < watch.partitions(); ++partition) {
    lanes_.emplace_back(static_cast<std::int32_t>(partition), policy.chunk_bytes);
  }
  // librdkafka calls this when something comes into the empty queue.
  const auto on_event = [](rd_kafka_t* /*client*/, void* opaque) { static_cast<Fetcher*>(opaque)->wake(); };
  rd_kafka_queue_cb_event_enable(fetched_.get(), on_event, this);
  thread_ = std::thread([this] {
    failure_.guard([this] { run(); });
    for (Lane& lane : lanes_) stop_fetching(lane);
  });
}

Fetcher::~Fetcher() {
  is_closing_ = true;
  wake();
  thread_.join();
}

void Fetcher::wake() noexcept {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  news_.wake();
}

void Fetcher::start(std::size_t partition, std::optional<OffsetRange> range) {
  Lane& lane = lanes_[partition];
  while (lane.chunks.take()) {
  }
  const std::scoped_lock lock(orders_mutex_);
  orders_.push_back({partition, ++lane.starts_ordered, range});
  wake();
}

std::shared_ptr<const MessageChunk> Fetcher::take(std::size_t partition) {
  Lane& lane = lanes_[partition];
  while (std::shared_ptr<const MessageChunk> chunk = lane.chunks.take()) {
    if (lane.chunks.ready_bytes() < buffer_bytes_ / 2 && lane.wants_room.exchange(false)) wake();
    if (chunk->start_number == lane.starts_ordered) return chunk;
  }
  return nullptr;
}

bool Fetcher::is_caught_up(std::size_t partition) const noexcept {
  const Lane& lane = lanes_[partition];
  return watch_.is_reachable() && !failure_.is_set() && lane.starts_made == lane.starts_ordered &&
         lane.drained_to >= watch_.end_offset(partition) && !has_chunks(partition);
}

void Fetcher::run() {
  const auto on_message = [](rd_kafka_message_t* message, void* opaque) {
    Fetcher& fetcher = *static_cast<Fetcher*>(opaque);
    // No message may follow one that was lost to an error.
    if (!fetcher.failure_.is_set()) fetcher.failure_.guard([&] { fetcher.take_message(*message); });
  };
  for (std::uint32_t ticket = news_.prepare(); !is_closing_ && !failure_.is_set(); ticket = news_.prepare()) {
    rd_kafka_consume_callback_queue(fetched_.get(), 0, on_message, this);
    take_orders();
    bool has_news = false;
    for (Lane& lane : lanes_) has_news = tend(lane) || has_news;
    watch_.set_needed(std::ranges::none_of(lanes_, &Lane::has_ended) ||
                      std::ranges::any_of(lanes_, [](const Lane& lane) { return lane.rest.has_value(); }));
    if (has_news) client_.wake();
    news_.wait(ticket, longest_sleep);
  }
}

void Fetcher::take_orders() {
  std::vector<Order> orders;
  {
    const std::scoped_lock lock(orders_mutex_);
    orders.swap(orders_);
  }
  for (const Order& order : orders) {
    Lane& lane = lanes_[order.partition];
    stop_fetching(lane);
    lane.chunks.restart(order.start_number);
    lane.rest = order.range;
    lane.has_ended = lane.saw_end = false;
    lane.is_in_doubt = lane.rest && lane.rest->seen_before > watch_.end_offset(order.partition);
    lane.held_since.reset();
    lane.drained_to = -1;
    lane.starts_made = order.start_number;
  }
}

void Fetcher::take_message(const rd_kafka_message_t& message) {
  client_.fail_if_final(message.err);
  if (message.partition < 0 || message.partition >= std::ssize(lanes_)) return;
  Lane& lane = lanes_[message.partition];
  if (!lane.rest || lane.is_in_doubt) return;
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) return take_error(lane, message);
  if (message.offset < lane.rest->from) return;

  advance(lane, message.offset);
  if (!lane.rest) return;
  if (message.payload != nullptr || policy_.keeps_tombstones) {
    lane.chunks.add(message.offset, view_of(message.key, message.key_len),
                    message.payload != nullptr ? std::optional(view_of(message.payload, message.len)) : std::nullopt,
                    rd_kafka_message_timestamp(&message, nullptr));
  }
  lane.saw_end = lane.rest->is_fresh = false;
  advance(lane, message.offset + 1);
}

void Fetcher::take_error(Lane& lane, const rd_kafka_message_t& message) {
  if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    // Transaction markers and aborted messages take up offsets that no message shows.
    lane.saw_end = true;
    advance(lane, message.offset);
  } else if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
    lane.is_in_doubt = true;
  } else if (message.err == RD_KAFKA_RESP_ERR__BAD_MSG || message.err == RD_KAFKA_RESP_ERR_INVALID_MSG) {
    // librdkafka would go on behind it.
    throw Error(ErrorKind::data, fmt::format("{}: partition {} is damaged at offset {}. Mend it at the broker.",
                                             client_.place(), lane.partition, lane.rest->from));
  } else if (is_unknown_topic(message.err)) {
    // The watch tells of it, and gives up in time.
    client_.interrupt();
  } else {
    client_.log(LogLevel::warning,
                fmt::format("partition {}: {}. Trying again.", lane.partition, client_.describe(message.err)));
  }
}

void Fetcher::advance(Lane& lane, std::int64_t offset) {
  OffsetRange& rest = *lane.rest;
  if (rest.from < rest.seen_before && offset >= rest.seen_before) lane.chunks.cut_at(rest.seen_before);
  if (offset > rest.from) {
    // What is stored has to pass offsets with no message: once retention takes those, they look like lost rows.
    lane.chunks.skip_to(std::min(offset, rest.end));
    lane.held_since.reset();
    rest.from = offset;
  }
  if (rest.from < rest.end) return;
  lane.chunks.end_at(rest.end);
  lane.rest.reset();
  lane.has_ended = true;
}

bool Fetcher::tend(Lane& lane) {
  if (lane.rest && lane.is_in_doubt) check_offsets(lane);
  if (lane.rest) advance(lane, lane.rest->from);
  // Set before the buffer is looked at, so that no call for more is missed.
  lane.wants_room = true;
  const bool has_published = lane.chunks.publish();
  const bool has_room = lane.chunks.held_bytes() < (lane.is_fetching ? buffer_bytes_ : buffer_bytes_ / 2);
  if (has_room && !lane.chunks.has_unpublished()) lane.wants_room = false;
  lane.rest&& has_room ? start_fetching(lane) : stop_fetching(lane);

  std::int64_t drained_to = -1;
  if (lane.rest && lane.is_fetching && !lane.chunks.has_unpublished()) {
    const std::int64_t end = high_watermark(lane);
    if (lane.rest->from < end && lane.saw_end) tell_of_open_transaction(lane);
    if (lane.rest->from >= end && (lane.saw_end || end >= 0)) drained_to = lane.rest->from;
  }
  return lane.drained_to.exchange(drained_to) != drained_to || has_published;
}

std::int64_t Fetcher::high_watermark(const Lane& lane) const {
  std::int64_t first = 0;
  std::int64_t end = -1;
  rd_kafka_get_watermark_offsets(client_.get(), rd_kafka_topic_name(topic_), lane.partition, &first, &end);
  return end;
}

void Fetcher::tell_of_open_transaction(Lane& lane) {
  const auto now = Clock::now();
  if (!lane.held_since) lane.held_since = now;
  if (now - *lane.held_since < wait_worth_telling || now < silent_until_) return;
  silent_until_ = now + between_tellings;
  client_.log(LogLevel::info,
              fmt::format("partition {} waits for a transaction that is open at offset {}. The rows from "
                          "there on can be read once its writer commits or aborts it.",
                          lane.partition, lane.rest->from));
}

void Fetcher::check_offsets(Lane& lane) {
  stop_fetching(lane);
  lane.is_in_doubt = lane.saw_end = false;
  lane.drained_to = -1;
  const std::int64_t first = watch_.ask_for_first_offsets()[lane.partition];
  const std::int64_t end = watch_.ask_for_high_watermarks()[lane.partition];
  const OffsetRange rest = *lane.rest;
  if (const std::int64_t read_to = std::max(rest.from, rest.seen_before); read_to > end) {
    throw Error(ErrorKind::io,
                fmt::format("{}: partition {} was read up to offset {}, but ends at {}. If the topic was made anew, "
                            "start afresh with a new group and no checkpoint.",
                            client_.place(), lane.partition, read_to, end));
  }
  if (rest.from >= first) return;
  const std::string loss = fmt::format("offsets {} to {} of partition {} are still needed, but have been deleted",
                                       rest.from, first - 1, lane.partition);
  if (!rest.is_fresh && !policy_.skips_lost_offsets) {
    throw Error(ErrorKind::io, fmt::format("{}: {}. Raise the topic's retention. To go on without them, set "
                                           "\"auto.offset.reset\" = \"earliest\" in kafka.options.",
                                           client_.place(), loss));
  }
  if (!rest.is_fresh) client_.log(LogLevel::warning, loss + ". Going on without them.");
  advance(lane, first);
}

void Fetcher::start_fetching(Lane& lane) {
  if (lane.is_fetching) return;
  if (rd_kafka_consume_start_queue(topic_, lane.partition, lane.rest->from, fetched_.get()) != 0) {
    throw Error(ErrorKind::io, fmt::format("{}: partition {} cannot be read: {}. Check kafka.options.", client_.place(),
                                           lane.partition, rd_kafka_err2str(rd_kafka_last_error())));
  }
  lane.is_fetching = true;
  lane.saw_end = false;
}

void Fetcher::stop_fetching(Lane& lane) noexcept {
  if (std::exchange(lane.is_fetching, false)) rd_kafka_consume_stop(topic_, lane.partition);
}

}  // namespace weir::kafka
