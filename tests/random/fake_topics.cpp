#include "random/fake_topics.hpp"

#include <algorithm>
#include <utility>

#include "random/drive.hpp"
#include "runtime/push/pushed_rows.hpp"

namespace weir::reference {
namespace {

class FakePartition final : public Partition {
 public:
  FakePartition(const InputPlan& input, FakeBroker::Log& its_log, std::size_t number, FakeMember::State& member,
                Dice& dice)
      : log(its_log), input_(input), number_(number), member_(member), dice_(dice) {}

  std::unique_ptr<Decoder> make_decoder() override { return std::make_unique<Taker>(*this); }
  [[nodiscard]] bool is_live() const override { return true; }
  [[nodiscard]] std::string place() const override { return input_.name; }
  [[nodiscard]] bool is_caught_up() const override { return next_ == rows(); }
  [[nodiscard]] std::optional<ReplayPoint> start() const override {
    return member_.owns[number_] ? std::optional(start_) : std::nullopt;
  }
  [[nodiscard]] bool is_replaying() const override { return next_ < start_.seen_before; }

  void seek() {
    start_ = log.committed.value_or(ReplayPoint());
    next_ = start_.from;
  }

  FakeBroker::Log& log;

 private:
  class Taker final : public Decoder {
   public:
    explicit Taker(FakePartition& partition) : partition_(partition) {}

    Claim claim() override {
      first_ = partition_.next_;
      const std::uint64_t end = partition_.is_replaying() ? partition_.start_.seen_before : partition_.rows();
      if (first_ == end) return Claim::ended;
      if (partition_.dice_.chance(30)) return Claim::nothing_yet;
      count_ = std::min<std::uint64_t>(end - first_, 1 + partition_.dice_.below(1 + (partition_.rows() / 10)));
      partition_.next_ += count_;
      return Claim::chunk;
    }
    void decode(RowBatch& batch) override {
      rows_.lay_out(partition_.input_,
                    std::span(partition_.log.values).subspan(first_ * column_count, count_ * column_count), batch);
    }
    void settle(RowBatch& batch) override { batch.first_line = first_; }
    void whole_row(const RowBatch& batch, std::size_t row, std::span<Value> values) override {
      rows_.whole_row(batch, row, values);
    }
    std::string text_of(const RowBatch& batch, std::size_t row) override { return rows_.text_of(batch, row); }

   private:
    FakePartition& partition_;
    PushedRows rows_;
    std::uint64_t first_ = 0;
    std::uint64_t count_ = 0;
  };

  [[nodiscard]] std::uint64_t rows() const { return log.values.size() / column_count; }

  const InputPlan& input_;
  std::size_t number_;
  FakeMember::State& member_;
  Dice& dice_;
  ReplayPoint start_;
  std::uint64_t next_ = 0;
};

class FakeMembership final : public Membership {
 public:
  FakeMembership(FakeMember::State& state, std::vector<FakePartition*> partitions)
      : state_(state), partitions_(std::move(partitions)) {}

  void begin() override {}
  void close() override {}
  Change next_change() override {
    if (state_.change == Change::assigned) {
      for (FakePartition* partition : partitions_) partition->seek();
    }
    return std::exchange(state_.change, Change::none);
  }
  void commit(std::span<const Commit> commits, bool releases) override {
    for (const Commit& commit : commits) dynamic_cast<FakePartition&>(*commit.partition).log.committed = commit.point;
    state_.has_released = releases;
  }

 private:
  FakeMember::State& state_;
  std::vector<FakePartition*> partitions_;
};

}  // namespace

FakeBroker::FakeBroker(const Scenario& scenario) : topics(scenario.sources) {
  for (std::size_t source = 0; source < scenario.sources; ++source) {
    std::vector<Log>& topic = topics[scenario.declared(source)];
    topic.resize(scenario.inputs[source].producers);
    for (const Row& row : scenario.inputs[source].rows) append_values(scenario, row, topic[row.producer].values);
  }
}

Topics FakeMember::open_topics(const Plan& plan, const EngineContext& /*context*/) const {
  Topics topics;
  topics.tables.resize(plan.tables.size());
  std::vector<FakePartition*> all;
  for (const StreamPlan& stream : plan.streams) {
    auto& partitions = topics.streams.emplace_back();
    for (FakeBroker::Log& log : broker_.topics[stream.source]) {
      auto partition = std::make_unique<FakePartition>(stream.input, log, partitions.size(), state, dice_);
      all.push_back(partition.get());
      partitions.push_back(std::move(partition));
    }
  }
  topics.membership = std::make_unique<FakeMembership>(state, std::move(all));
  return topics;
}

}  // namespace weir::reference
