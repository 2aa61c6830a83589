#include "handover/fake_cluster.hpp"

#include <algorithm>

namespace weir::test {
namespace {

FakeCluster* current_cluster = nullptr;

}  // namespace

std::unique_lock<std::mutex> EventQueue::take_lock() {
  ++locks_taken;
  return std::unique_lock(mutex_);
}

void EventQueue::remind() {
  const std::unique_lock lock = take_lock();
  if (!events_.empty()) on_first_event_();
}

void EventQueue::push(rd_kafka_event_t event) {
  const std::unique_lock lock = take_lock();
  events_.push_back(std::move(event));
  if (events_.size() == 1) on_first_event_();
  changed_.notify_all();
}

std::unique_ptr<rd_kafka_event_t> EventQueue::pop(std::chrono::milliseconds timeout) {
  std::unique_lock lock = take_lock();
  changed_.wait_for(lock, timeout, [this] { return is_interrupted_ || !events_.empty(); });
  if (std::exchange(is_interrupted_, false) || events_.empty()) return nullptr;
  auto event = std::make_unique<rd_kafka_event_t>(std::move(events_.front()));
  events_.pop_front();
  return event;
}

void EventQueue::interrupt() {
  const std::unique_lock lock = take_lock();
  is_interrupted_ = true;
  changed_.notify_all();
}

void EventQueue::drop_fetched(std::int32_t partition) {
  const std::unique_lock lock = take_lock();
  std::erase_if(events_, [&](const rd_kafka_event_t& event) { return event.partition == partition; });
}

FakeCluster::FakeCluster(Commits commits) : commits_(commits) { current_cluster = this; }

FakeCluster::~FakeCluster() { current_cluster = nullptr; }

FakeCluster& FakeCluster::current() { return *current_cluster; }

void FakeCluster::send(const Place& place, std::string payload) {
  const std::scoped_lock lock(mutex_);
  Partition& partition = partitions_[place];
  partition.payloads.push_back(std::move(payload));
  for (const auto& [reader, queue] : partition.readers) deliver(place, std::ssize(partition.payloads) - 1, *queue);
}

void FakeCluster::deliver(const Place& place, std::int64_t from, EventQueue& queue) {
  const std::vector<std::string>& payloads = partitions_[place].payloads;
  for (std::int64_t offset = from; offset < std::ssize(payloads); ++offset) {
    queue.push({.partition = place.second, .offset = offset, .payload = payloads[offset]});
  }
  queue.push({.error = RD_KAFKA_RESP_ERR__PARTITION_EOF, .partition = place.second, .offset = std::ssize(payloads)});
}

std::int64_t FakeCluster::end_of(const Place& place) const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(partitions_[place].payloads);
}

void FakeCluster::start_fetching(const Place& place, std::int64_t offset, EventQueue& queue, const void* reader) {
  const std::scoped_lock lock(mutex_);
  partitions_[place].readers[reader] = &queue;
  deliver(place, offset, queue);
}

void FakeCluster::stop_fetching(const Place& place, const void* reader) {
  const std::scoped_lock lock(mutex_);
  partitions_[place].readers.extract(reader).mapped()->drop_fetched(place.second);
}

bool FakeCluster::is_fetched(const Place& place) const {
  const std::scoped_lock lock(mutex_);
  return !partitions_[place].readers.empty();
}

void FakeCluster::join(EventQueue& member, const rd_kafka_topic_partition_list_t& topics) {
  const std::scoped_lock lock(mutex_);
  members_.push_front({&member});
  for (const auto& entry : kafka::entries_of(topics)) members_.front().topics.emplace_back(entry.topic);
  revoke_all();
}

void FakeCluster::let_go(EventQueue& member) {
  const std::scoped_lock lock(mutex_);
  std::ranges::find(members_, &member, &Member::events)->has_partitions = false;
  deal_if_all_let_go();
}

void FakeCluster::leave(EventQueue& member) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(members_, [&](const Member& any) { return any.events == &member; });
  revoke_all();
}

void FakeCluster::rebalance() {
  const std::scoped_lock lock(mutex_);
  revoke_all();
}

void FakeCluster::revoke_all() {
  for (const Member& member : members_) {
    if (is_rebalancing_ || !member.has_partitions) continue;
    member.events->push({RD_KAFKA_EVENT_REBALANCE, RD_KAFKA_RESP_ERR__REVOKE_PARTITIONS, kafka::make_partition_list()});
  }
  is_rebalancing_ = true;
  deal_if_all_let_go();
}

void FakeCluster::deal_if_all_let_go() {
  if (!is_rebalancing_ || std::ranges::any_of(members_, &Member::has_partitions)) return;
  is_rebalancing_ = false;
  const auto count = static_cast<std::int32_t>(members_.size());
  for (std::int32_t index = 0; index < count; ++index) {
    Member& member = members_[index];
    kafka::PartitionList share = kafka::make_partition_list();
    for (const std::string& topic : member.topics) {
      rd_kafka_topic_partition_list_add_range(share.get(), topic.c_str(), index * partitions / count,
                                              ((index + 1) * partitions / count) - 1);
    }
    member.has_partitions = true;
    member.events->push({RD_KAFKA_EVENT_REBALANCE, RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS, std::move(share)});
  }
}

bool FakeCluster::is_settled_with(std::size_t members) const {
  const std::scoped_lock lock(mutex_);
  return !is_rebalancing_ && members_.size() == members;
}

rd_kafka_resp_err_t FakeCluster::commit(const rd_kafka_topic_partition_list_t& offsets) {
  const std::scoped_lock lock(mutex_);
  if (is_rebalancing_ && commits_ == Commits::refused_in_rebalances) return RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS;
  for (const auto& entry : kafka::entries_of(offsets)) {
    Partition& partition = partitions_[{entry.topic, entry.partition}];
    partition.committed = entry.offset;
    partition.note.assign(static_cast<const char*>(entry.metadata), entry.metadata_size);
  }
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

void FakeCluster::read_commits(rd_kafka_topic_partition_list_t& offsets) const {
  const std::scoped_lock lock(mutex_);
  for (auto& entry : kafka::entries_of(offsets)) {
    const Partition& partition = partitions_[{entry.topic, entry.partition}];
    entry.offset = partition.committed;
    if (partition.note.empty()) continue;
    // The list frees it.
    entry.metadata = rd_kafka_mem_malloc(nullptr, partition.note.size());
    entry.metadata_size = partition.note.copy(static_cast<char*>(entry.metadata), partition.note.size());
  }
}

std::int64_t FakeCluster::committed_offset(const Place& place) const {
  const std::scoped_lock lock(mutex_);
  return partitions_[place].committed;
}

}  // namespace weir::test
