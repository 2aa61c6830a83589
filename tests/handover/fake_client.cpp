#include <librdkafka/rdkafka.h>

#include <chrono>
#include <memory>
#include <string>

#include "handover/fake_cluster.hpp"

// The calls of librdkafka that a consumer makes on a handle. The linker takes these in place of the library's, so the
// connector runs unchanged, and with no thread that ThreadSanitizer cannot see into. Settings, partition lists and
// error texts are still the library's own.

using weir::test::EventQueue;
using weir::test::FakeCluster;

struct rd_kafka_s {
  std::unique_ptr<rd_kafka_conf_t, weir::kafka::Destroyer<rd_kafka_conf_destroy>> conf;
  std::shared_ptr<EventQueue> events = std::make_shared<EventQueue>();
};

struct rd_kafka_queue_s {
  std::shared_ptr<EventQueue> events;
};

struct rd_kafka_topic_s {
  std::string name;
};

// Handles.

rd_kafka_t* rd_kafka_new(rd_kafka_type_t /*type*/, rd_kafka_conf_t* conf, char* /*error*/, size_t /*size*/) {
  return new rd_kafka_t{.conf{conf, {}}};
}
void rd_kafka_destroy_flags(rd_kafka_t* client, int /*flags*/) { delete client; }
const rd_kafka_conf_t* rd_kafka_conf(rd_kafka_t* client) { return client->conf.get(); }
char* rd_kafka_clusterid(rd_kafka_t* /*client*/, int /*timeout*/) { return nullptr; }

rd_kafka_topic_t* rd_kafka_topic_new(rd_kafka_t* /*client*/, const char* name, rd_kafka_topic_conf_t* /*conf*/) {
  return new rd_kafka_topic_t{name};
}
void rd_kafka_topic_destroy(rd_kafka_topic_t* topic) { delete topic; }
const char* rd_kafka_topic_name(const rd_kafka_topic_t* topic) { return topic->name.c_str(); }

// Queues and events.

rd_kafka_resp_err_t rd_kafka_poll_set_consumer(rd_kafka_t* /*client*/) { return RD_KAFKA_RESP_ERR_NO_ERROR; }
rd_kafka_queue_t* rd_kafka_queue_get_main(rd_kafka_t* client) { return new rd_kafka_queue_t{client->events}; }
rd_kafka_queue_t* rd_kafka_queue_get_consumer(rd_kafka_t* client) { return rd_kafka_queue_get_main(client); }
rd_kafka_queue_t* rd_kafka_queue_new(rd_kafka_t* /*client*/) {
  return new rd_kafka_queue_t{std::make_shared<EventQueue>()};
}
void rd_kafka_queue_destroy(rd_kafka_queue_t* queue) { delete queue; }
void rd_kafka_queue_yield(rd_kafka_queue_t* queue) { queue->events->interrupt(); }
void rd_kafka_queue_cb_event_enable(rd_kafka_queue_t* queue, void (*call)(rd_kafka_t*, void*), void* opaque) {
  queue->events->on_first_event([call, opaque] { call(nullptr, opaque); });
}
rd_kafka_event_t* rd_kafka_queue_poll(rd_kafka_queue_t* queue, int timeout) {
  return queue->events->pop(std::chrono::milliseconds(timeout)).release();
}

void rd_kafka_event_destroy(rd_kafka_event_t* event) { delete event; }
rd_kafka_event_type_t rd_kafka_event_type(const rd_kafka_event_t* event) {
  return event != nullptr ? event->type : RD_KAFKA_EVENT_NONE;
}
rd_kafka_resp_err_t rd_kafka_event_error(rd_kafka_event_t* event) { return event->error; }
rd_kafka_topic_partition_list_t* rd_kafka_event_topic_partition_list(rd_kafka_event_t* event) {
  return event->partitions.get();
}

// What a topic holds.

rd_kafka_resp_err_t rd_kafka_metadata(rd_kafka_t* /*client*/, int /*all_topics*/, rd_kafka_topic_t* /*topic*/,
                                      const rd_kafka_metadata_t** answer, int /*timeout*/) {
  auto* metadata = new rd_kafka_metadata_t{};
  metadata->topic_cnt = 1;
  metadata->topics = new rd_kafka_metadata_topic_t{};
  metadata->topics->partition_cnt = FakeCluster::partitions;
  *answer = metadata;
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

void rd_kafka_metadata_destroy(const rd_kafka_metadata_t* metadata) {
  delete metadata->topics;
  delete metadata;
}

rd_kafka_resp_err_t rd_kafka_offsets_for_times(rd_kafka_t* /*client*/, rd_kafka_topic_partition_list_t* offsets,
                                               int /*timeout*/) {
  for (auto& entry : weir::kafka::entries_of(*offsets)) {
    const bool wants_end = entry.offset == RD_KAFKA_OFFSET_END;
    entry.offset = wants_end ? FakeCluster::current().end_of({entry.topic, entry.partition}) : 0;
  }
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t rd_kafka_get_watermark_offsets(rd_kafka_t* /*client*/, const char* topic, int32_t partition,
                                                   int64_t* first, int64_t* end) {
  *first = 0;
  *end = FakeCluster::current().end_of({topic, partition});
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

// Fetching.

int rd_kafka_consume_start_queue(rd_kafka_topic_t* topic, int32_t partition, int64_t offset, rd_kafka_queue_t* queue) {
  FakeCluster::current().start_fetching({topic->name, partition}, offset, *queue->events, topic);
  return 0;
}

int rd_kafka_consume_stop(rd_kafka_topic_t* topic, int32_t partition) {
  FakeCluster::current().stop_fetching({topic->name, partition}, topic);
  return 0;
}

int rd_kafka_consume_callback_queue(rd_kafka_queue_t* queue, int timeout, void (*take)(rd_kafka_message_t*, void*),
                                    void* opaque) {
  // Few at a time, so that a rebalance finds rows on their way.
  constexpr int most_messages = 16;
  int count = 0;
  for (; count < most_messages; ++count) {
    const auto event = queue->events->pop(std::chrono::milliseconds(count == 0 ? timeout : 0));
    if (!event) break;
    rd_kafka_message_t message{};
    message.err = event->error;
    message.partition = event->partition;
    message.offset = event->offset;
    message.payload = event->payload.data();
    message.len = event->payload.size();
    take(&message, opaque);
  }
  // The real call leaves nothing behind.
  queue->events->remind();
  return count;
}

int64_t rd_kafka_message_timestamp(const rd_kafka_message_t* /*message*/, rd_kafka_timestamp_type_t* /*type*/) {
  return -1;
}

// The group.

rd_kafka_resp_err_t rd_kafka_subscribe(rd_kafka_t* client, const rd_kafka_topic_partition_list_t* topics) {
  FakeCluster::current().join(*client->events, *topics);
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t rd_kafka_assign(rd_kafka_t* client, const rd_kafka_topic_partition_list_t* partitions) {
  if (partitions == nullptr) FakeCluster::current().let_go(*client->events);
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

int rd_kafka_assignment_lost(rd_kafka_t* /*client*/) { return 0; }

rd_kafka_error_t* rd_kafka_consumer_close_queue(rd_kafka_t* client, rd_kafka_queue_t* /*queue*/) {
  FakeCluster::current().leave(*client->events);
  return nullptr;
}

int rd_kafka_consumer_closed(rd_kafka_t* /*client*/) { return 1; }

rd_kafka_resp_err_t rd_kafka_commit_queue(rd_kafka_t* /*client*/, const rd_kafka_topic_partition_list_t* offsets,
                                          rd_kafka_queue_t* answers,
                                          void (* /*callback*/)(rd_kafka_t*, rd_kafka_resp_err_t,
                                                                rd_kafka_topic_partition_list_t*, void*),
                                          void* /*opaque*/) {
  answers->events->push({RD_KAFKA_EVENT_OFFSET_COMMIT, FakeCluster::current().commit(*offsets),
                         weir::kafka::PartitionList(rd_kafka_topic_partition_list_copy(offsets))});
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t rd_kafka_committed(rd_kafka_t* /*client*/, rd_kafka_topic_partition_list_t* offsets,
                                       int /*timeout*/) {
  FakeCluster::current().read_commits(*offsets);
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}
