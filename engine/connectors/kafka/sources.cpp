#include "connectors/kafka/sources.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <thread>
#include <utility>

#include "connectors/kafka/group_member.hpp"
#include "connectors/kafka/mailbox.hpp"
#include "connectors/kafka/offset_store.hpp"
#include "connectors/kafka/splitting.hpp"
#include "connectors/kafka/stall_watch.hpp"
#include "connectors/kafka/topic.hpp"
#include "plan/physical/stages.hpp"
#include "plan/place.hpp"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

/// By stream: null where it is no topic.
using SourceTopics = std::vector<std::shared_ptr<Topic>>;

/// A checkpoint or a file belongs to one process, so neither can follow a partition to another.
bool shares_group(const SourceTopics& topics, const EngineContext& context) {
  const auto has_group = [](const auto& topic) { return topic && !topic->spec.group.empty(); };
  return !context.read_only && !context.takes_checkpoints() && std::ranges::all_of(topics, has_group);
}

Splitting splitting_for(const Plan& plan, const SourceTopics& topics) {
  Splitting splitting = splitting_of(plan);
  splitting.refuses_others = !plan.spec.sql.empty();
  const Topic& first = *topics.front();
  for (const auto& topic : topics) {
    if (topic->partitions() == first.partitions()) continue;
    if (splitting.refuses_others) return {"the topics have unequal numbers of partitions", false, true};
    throw Error(ErrorKind::pipeline,
                fmt::format("topic {} has {} partitions and topic {} has {}, so the members of group {} cannot split "
                            "them alike. Give them equal partition counts, by the join key. Or have one process read "
                            "them all: run with --checkpoint, or remove `group`.",
                            in_quotes(first.spec.topic), first.partitions(), in_quotes(topic->spec.topic),
                            topic->partitions(), in_quotes(first.spec.group)));
  }
  return splitting;
}

class SourceMembership final : public Membership {
 public:
  SourceMembership(SourceTopics topics, std::vector<TopicPartition*> partitions, const Plan& plan,
                   const EngineContext& context)
      : context_(context),
        topics_(std::move(topics)),
        partitions_(std::move(partitions)),
        shares_(shares_group(topics_, context)),
        store_(topics_, shares_, plan, context),
        splitting_(shares_ ? splitting_for(plan, topics_) : Splitting()),
        failure_(context),
        stall_watch_(plan, topics_, failure_) {
    if (!store_.is_empty() && !context.takes_checkpoints() && keeps_state_in_stages(plan) && !plan.dataflow->reach) {
      store_.client().log(LogLevel::warning,
                          "this job keeps state for good, so its offsets stay where it began, and a restart reads all "
                          "rows again. Run it with --checkpoint to spare that.");
    }
    // Threads that a pinned worker started would share its core.
    if (!store_.is_empty()) thread_ = std::thread([this] { failure_.guard([this] { run(); }); });
  }
  ~SourceMembership() override { stop(); }

  bool follows_earlier_run() override {
    bool follows = false;
    found_ = store_.read();
    for (const TopicPartition* partition : partitions_) {
      if (partition->is_resumed()) continue;
      const Slot slot{partition->input(), partition->number()};
      store_.require_whole_results(slot, found_.at(slot));
      follows = follows || found_.at(slot).follows_earlier_run();
    }
    return follows;
  }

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
      points[{partition.input(), partition.number()}] = partition.past_gap(commit.point);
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
    for (const auto& [slot, stored] : found_) starts[slot] = stored.point;
    mailbox_.tell({Change::assigned, std::move(starts)});
    if (store_.is_empty()) return;
    store_.client().log(LogLevel::info,
                        "this process reads all partitions and does not join the group, since it takes checkpoints "
                        "or has a source outside the group.");
  }

  void run() {
    phase_.wait(Phase::opened);
    if (phase_ == Phase::abandoned) return;
    shares_ ? GroupMember(store_, topics_, splitting_, mailbox_).run() : commit_alone();
  }

  void commit_alone() {
    Client& client = store_.client();
    Points points;
    Points committed;
    for (bool closes = false; !closes;) {
      static_cast<void>(client.next_event(1s));
      const Mailbox::Requests requests = mailbox_.take_requests();
      closes = requests.closes;
      for (const auto& [slot, point] : requests.commits) points[slot] = point;
      if (points == committed) continue;
      if (!commit_patiently(points)) {
        return client.log(LogLevel::warning,
                          "it does not get the last offsets, since the brokers do not answer. The "
                          "checkpoint has them.");
      }
      committed = points;
    }
  }

  /// False if it was given up. Beside a checkpoint, a commit is only for monitoring, so a stop waits out no outage.
  bool commit_patiently(const Points& points) {
    const auto may_give_up = [this] { return context_.takes_checkpoints() && context_.is_stopping(); };
    Retry retry = store_.client().make_retry();
    while (!may_give_up() || !store_.is_in_outage()) {
      try {
        static_cast<void>(store_.write(points, true));
        retry.succeeded();
        return true;
      } catch (const Outage& outage) {
        if (may_give_up()) break;
        retry.failed(outage);
        retry.pause();
      }
    }
    return false;
  }

  void stop() {
    if (!thread_.joinable()) return;
    if (phase_ == Phase::opened) phase_ = Phase::abandoned;
    phase_.notify_one();
    mailbox_.request_close();
    store_.client().interrupt();
    thread_.join();
  }

  const EngineContext& context_;
  SourceTopics topics_;
  std::vector<TopicPartition*> partitions_;
  bool shares_;
  OffsetStore store_;
  /// What the groups had at the start.
  std::map<Slot, Stored> found_;
  Splitting splitting_;
  Failure failure_;
  StallWatch stall_watch_;
  Mailbox mailbox_;
  std::atomic<Phase> phase_{Phase::opened};
  std::thread thread_;
};

std::vector<TopicPartition*> add_partitions(const std::shared_ptr<Topic>& topic, std::size_t input,
                                            std::vector<std::unique_ptr<Partition>>& to) {
  std::vector<TopicPartition*> added;
  for (std::size_t number = 0; number < topic->partitions(); ++number) {
    auto partition = std::make_unique<TopicPartition>(topic, input, number);
    added.push_back(partition.get());
    to.push_back(std::move(partition));
  }
  return added;
}

}  // namespace

Topics open_topics(const Plan& plan, const EngineContext& context) {
  Topics topics;
  topics.streams.resize(plan.streams.size());
  topics.tables.resize(plan.tables.size());

  SourceTopics sources(plan.streams.size());
  std::vector<TopicPartition*> partitions;
  for (std::size_t index = 0; index < plan.streams.size(); ++index) {
    const StreamPlan& stream = plan.streams[index];
    if (stream.input.origin != Origin::kafka) continue;
    const KafkaSpec& spec = *plan.spec.sources[stream.source].kafka;
    sources[index] = std::make_shared<Topic>(spec, stream.input, nullptr, plan, context);
    std::ranges::copy(add_partitions(sources[index], index, topics.streams[index]), std::back_inserter(partitions));
  }
  if (!partitions.empty()) {
    topics.membership = std::make_unique<SourceMembership>(std::move(sources), std::move(partitions), plan, context);
  }

  for (std::size_t index = 0; index < plan.tables.size(); ++index) {
    const TablePlan& table = plan.tables[index];
    if (table.input.origin != Origin::kafka) continue;
    const KafkaSpec& spec = *plan.spec.tables[index].kafka;
    const auto topic = std::make_shared<Topic>(spec, table.input, &table, plan, context);
    for (TopicPartition* partition : add_partitions(topic, index, topics.tables[index])) {
      partition->assign(topic->fresh_point(partition->number()));
    }
  }
  return topics;
}

}  // namespace weir::kafka
