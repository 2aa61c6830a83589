#include <utility>

#include "random/drive.hpp"
#include "random/fake_topics.hpp"
#include "random/stepped.hpp"

namespace weir::reference {
namespace {

std::size_t source_rows(const Scenario& scenario) {
  std::size_t rows = 0;
  for (std::size_t source = 0; source < scenario.sources; ++source) rows += scenario.inputs[source].rows.size();
  return rows;
}

/// The members of a consumer group, which come and go.
class Group {
 public:
  Group(const Scenario& scenario, PipelineSpec spec, Options options, bool is_shared, Dice& dice)
      : broker_(scenario), spec_(std::move(spec)), options_(std::move(options)), is_shared_(is_shared), dice_(dice) {}

  /// Returns false once all members have ended.
  bool step() {
    std::erase_if(members_, [this](const auto& member) { return retire_if_ended(*member); });
    if (!members_.empty()) members_[dice_.below(members_.size())]->engine.step();
    return !members_.empty();
  }

  void rebalance(bool moves_partitions) {
    for (const auto& member : members_) {
      FakeMember::State& state = member->driver.state;
      while (state.change != Membership::Change::none && !member->engine.runtime->ended()) member->engine.step();
      state.has_released = false;
      if (moves_partitions && dice_.chance(30)) {
        member->engine.runtime->stop();
      } else {
        state.change = Membership::Change::revoked;
      }
      while (!state.has_released && !member->engine.runtime->ended()) member->engine.step();
      state.change = Membership::Change::resumed;
    }
    if (moves_partitions) deal();
  }

  void deal() {
    constexpr std::size_t most_partitions = 3;
    std::erase_if(members_, [this](const auto& member) { return retire_if_ended(*member); });
    while (members_.empty() || (is_shared_ && members_.size() < most_partitions && dice_.chance(60))) {
      members_.push_back(std::make_unique<Member>(*this));
    }
    for (const auto& member : members_)
      member->driver.state = {std::vector<bool>(most_partitions), Membership::Change::assigned};
    for (std::size_t partition = 0; partition < most_partitions; ++partition) {
      members_[dice_.below(members_.size())]->driver.state.owns[partition] = true;
    }
  }

  [[nodiscard]] std::uint64_t rows_read() const {
    std::uint64_t rows = 0;
    for (const SourceStats& source : totals.sources) rows += source.accepted;
    for (const auto& member : members_) rows += member->engine.rows_read();
    return rows;
  }

  /// Of the members that have ended.
  Stats totals;

 private:
  struct Member {
    explicit Member(Group& group)
        : driver(group.broker_, group.dice_), engine(group.spec_, options(group), group.dice_) {}

    [[nodiscard]] Options options(const Group& group) const {
      Options options = group.options_;
      options.connectors.emplace_back(driver);
      return options;
    }

    FakeMember driver;
    Stepped engine;
  };

  bool retire_if_ended(const Member& member) {
    if (!member.engine.runtime->ended()) return false;
    Stats stats = member.engine.runtime->stats();
    for (std::size_t i = 0; i < totals.sources.size(); ++i) {
      for (auto count : {&SourceStats::read, &SourceStats::accepted, &SourceStats::late, &SourceStats::duplicate,
                         &SourceStats::rejected}) {
        stats.sources[i].*count += totals.sources[i].*count;
      }
    }
    for (std::size_t i = 0; i < totals.outputs.size(); ++i) stats.outputs[i].rows += totals.outputs[i].rows;
    totals = std::move(stats);
    return true;
  }

  FakeBroker broker_;
  PipelineSpec spec_;
  Options options_;
  bool is_shared_;
  Dice& dice_;
  std::vector<std::unique_ptr<Member>> members_;
};

}  // namespace

Stats step_workers(const PipelineSpec& spec, Options options, Dice& dice) {
  return Stepped(spec, std::move(options), dice).run_to_end();
}

Stats stop_and_resume(const Scenario& scenario, PipelineSpec spec, const Options& options, Dice& dice) {
  for (std::size_t stops = 0, stop_at = 0;; ++stops) {
    spec.engine.shards = scenario.on_many_shards ? dice.pick({2, 13, 64}) : dice.pick({1, 2, 3});
    Stepped engine(spec, options, dice);
    stop_at += dice.below((source_rows(scenario) / 2) + 1);
    while (!engine.runtime->ended() && engine.rows_read() <= stop_at) {
      engine.step();
    }
    if (stops == 3) return engine.run_to_end();
    engine.runtime->stop();
    engine.run_to_end();
  }
}

Stats share_partitions(const Scenario& scenario, const PipelineSpec& spec, const Options& options, bool is_shared,
                       Dice& dice) {
  // A replay would number rows anew, and cannot know what came before its first rows.
  const bool can_replay = !(scenario.window && scenario.window->counts()) && !scenario.max_ahead &&
                          std::ranges::all_of(std::span(scenario.inputs).first(scenario.sources),
                                              [](const Input& source) { return source.key.empty(); });
  Group group(scenario, spec, options, is_shared, dice);
  group.deal();
  for (std::size_t next = dice.below(source_rows(scenario) + 1) / 2; group.step();) {
    if (group.rows_read() <= next) continue;
    group.rebalance(can_replay && dice.chance(85));
    // Now and then the next one strikes in the middle of the replay.
    for (std::size_t steps = dice.below(20); steps > 0 && group.step();) --steps;
    if (can_replay && dice.chance(30)) group.rebalance(true);
    next = group.rows_read() + dice.below((source_rows(scenario) / 3) + 1);
  }
  return group.totals;
}

}  // namespace weir::reference
