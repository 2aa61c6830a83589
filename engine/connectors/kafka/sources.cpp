#include "connectors/kafka/sources.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <weir/error.hpp>

#include "connectors/kafka/group_member.hpp"
#include "connectors/kafka/mailbox.hpp"
#include "connectors/kafka/offset_store.hpp"
#include "connectors/kafka/topic.hpp"
#include "plan/place.hpp"
#include "value/limits.hpp"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

/// By stream: null where it is no topic.
using SourceTopics = std::vector<std::shared_ptr<Topic>>;

/// A checkpoint or a file belongs to one process, so neither can follow a partition to another.
bool shares_group(const SourceTopics& topics, const Surroundings& surroundings) {
  const auto has_group = [](const auto& topic) { return topic && !topic->spec.group.empty(); };
  return !surroundings.read_only && !surroundings.checkpoints && std::ranges::all_of(topics, has_group);
}

void refuse_unequal_counts(const SourceTopics& topics) {
  const Topic& first = *topics.front();
  for (const auto& topic : topics) {
    if (topic->partitions() == first.partitions()) continue;
    throw Error(ErrorKind::pipeline,
                fmt::format("topic {} has {} partitions and topic {} has {}, so the members of group {} cannot split "
                            "them alike. Give them equal partition counts, by the join key. Or have one process read "
                            "them all: run with --checkpoint, or remove `group`.",
                            in_quotes(first.spec.topic), first.partitions(), in_quotes(topic->spec.topic),
                            topic->partitions(), in_quotes(first.spec.group)));
  }
}

class SourceMembership final : public Membership {
 public:
  SourceMembership(SourceTopics topics, std::vector<TopicPartition*> partitions, const Plan& plan,
                   const Surroundings& surroundings)
      : topics_(std::move(topics)),
        partitions_(std::move(partitions)),
        shares_(shares_group(topics_, surroundings)),
        store_(topics_, plan, surroundings),
        failure_(surroundings) {
    if (shares_) refuse_unequal_counts(topics_);
    // Threads that a pinned worker started would share its core.
    if (!store_.is_empty()) thread_ = std::thread([this] { failure_.guard([this] { run(); }); });
  }
  ~SourceMembership() override { stop(); }

  void begin() override {
    if (!shares_) own_all();
    phase_ = Phase::begun;
    phase_.notify_one();
  }

  Change next_change() override {
    failure_.throw_if_set();
    for (const auto& topic : topics_) {
      if (topic) topic->failure.throw_if_set();
    }
    const Mailbox::News news = mailbox_.take_news();
    if (news.change != Change::assigned) return news.change;
    for (TopicPartition* partition : partitions_) {
      const auto start = news.starts.find({partition->input(), partition->number()});
      partition->assign(start == news.starts.end() ? std::nullopt : std::optional(start->second));
    }
    return news.change;
  }

  void commit(std::span<const Commit> commits, bool releases) override {
    if (store_.is_empty()) return;
    Points points;
    for (const Commit& commit : commits) {
      const auto& partition = static_cast<const TopicPartition&>(*commit.partition);
      points[{partition.input(), partition.number()}] = commit.point;
    }
    mailbox_.request_commit(points, releases);
    store_.client().interrupt();
  }

  void close() override {
    stop();
    failure_.throw_if_set();
  }

 private:
  enum class Phase : std::uint8_t { opened, begun, abandoned };

  void own_all() {
    Points starts;
    for (const auto& [slot, stored] : store_.read()) starts[slot] = stored.point;
    mailbox_.tell({Change::assigned, std::move(starts)});
    if (store_.is_empty()) return;
    store_.client().log(LogLevel::info,
                        "this process reads all partitions and does not join the group, since it takes checkpoints "
                        "or has a source outside the group.");
  }

  void run() {
    phase_.wait(Phase::opened);
    if (phase_ == Phase::abandoned) return;
    shares_ ? GroupMember(store_, topics_, mailbox_).run() : commit_alone();
  }

  void commit_alone() {
    Client& client = store_.client();
    Retry retry = client.make_retry();
    Points points;
    Points committed;
    bool has_warned = false;
    for (bool closes = false; !closes;) {
      static_cast<void>(client.next_event(1s));
      const Mailbox::Requests requests = mailbox_.take_requests();
      closes = requests.closes;
      for (const auto& [slot, point] : requests.commits) points[slot] = point;
      if (points == committed) continue;
      retry.run([&] {
        if (store_.write(points, true) || std::exchange(has_warned, true)) return;
        client.log(LogLevel::warning, "it takes no offsets from this process, because it has other members.");
      });
      committed = points;
    }
  }

  void stop() {
    if (!thread_.joinable()) return;
    if (phase_ == Phase::opened) phase_ = Phase::abandoned;
    phase_.notify_one();
    mailbox_.request_close();
    store_.client().interrupt();
    thread_.join();
  }

  SourceTopics topics_;
  std::vector<TopicPartition*> partitions_;
  bool shares_;
  OffsetStore store_;
  Failure failure_;
  Mailbox mailbox_;
  std::atomic<Phase> phase_{Phase::opened};
  std::thread thread_;
};

class TopicOpener {
 public:
  TopicOpener(const Plan& plan, const Surroundings& surroundings) : plan_(plan), surroundings_(surroundings) {}

  Topics open() && {
    SourceTopics sources(plan_.streams.size());
    topics_.streams.resize(plan_.streams.size());
    for (std::size_t index = 0; index < plan_.streams.size(); ++index) {
      const StreamPlan& stream = plan_.streams[index];
      if (stream.input.origin != Origin::kafka) continue;
      sources[index] = open_topic(*plan_.spec.sources[stream.source].kafka, stream.input, nullptr);
      add_partitions(sources[index], index, topics_.streams[index]);
    }
    std::vector<TopicPartition*> source_partitions = partitions_;

    topics_.tables.resize(plan_.tables.size());
    for (std::size_t index = 0; index < plan_.tables.size(); ++index) {
      const TablePlan& table = plan_.tables[index];
      if (table.input.origin != Origin::kafka) continue;
      const std::shared_ptr<Topic> topic = open_topic(*plan_.spec.tables[index].kafka, table.input, &table);
      for (TopicPartition* partition : add_partitions(topic, index, topics_.tables[index])) {
        partition->assign(topic->fresh_point(partition->number()));
      }
    }
    if (!source_partitions.empty()) {
      topics_.membership =
          std::make_unique<SourceMembership>(std::move(sources), std::move(source_partitions), plan_, surroundings_);
    }
    return std::move(topics_);
  }

 private:
  [[nodiscard]] std::shared_ptr<Topic> open_topic(const KafkaSpec& spec, const InputPlan& input,
                                                  const TablePlan* table) const {
    auto topic = std::make_shared<Topic>(spec, input, table, plan_.spec.engine.retry_for, surroundings_);
    if (const std::size_t count = partitions_.size() + topic->partitions(); count > limits::partitions) {
      throw Error(ErrorKind::pipeline,
                  fmt::format("{}: with it, the pipeline reads {} partitions, and the limit is {}. Use fewer.",
                              topic->client.place(), count, limits::partitions));
    }
    return topic;
  }

  std::span<TopicPartition* const> add_partitions(const std::shared_ptr<Topic>& topic, std::size_t input,
                                                  std::vector<std::unique_ptr<Partition>>& to) {
    for (std::size_t number = 0; number < topic->partitions(); ++number) {
      auto partition = std::make_unique<TopicPartition>(topic, input, number);
      partitions_.push_back(partition.get());
      to.push_back(std::move(partition));
    }
    return std::span(partitions_).last(topic->partitions());
  }

  const Plan& plan_;
  const Surroundings& surroundings_;
  Topics topics_;
  std::vector<TopicPartition*> partitions_;
};

}  // namespace

Topics open_topics(const Plan& plan, const Surroundings& surroundings) {
  return TopicOpener(plan, surroundings).open();
}

}  // namespace weir::kafka
