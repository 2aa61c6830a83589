#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "connectors/kafka/client.hpp"
#include "connectors/kafka/topic.hpp"
#include "runtime/topics.hpp"

namespace weir::kafka {

/// A stream, and a partition's number.
using Slot = std::pair<std::size_t, std::size_t>;
using Points = std::map<Slot, ReplayPoint>;

/// What a group holds for one slot.
struct Stored {
  ReplayPoint point;
  /// 0 if no weir process wrote it.
  std::int64_t owner = 0;
  bool is_released = true;
  /// Another program has committed it, or another pipeline.
  bool is_foreign = false;

  /// Whether reading on from it leaves out offsets that someone has read.
  [[nodiscard]] bool follows_earlier_run() const noexcept {
    return (owner != 0 || is_foreign) && point.seen_before > 0;
  }

  friend bool operator==(const Stored&, const Stored&) = default;
};

/// Reads and commits the offsets of the sources that name a group. One thread at a time uses it.
class OffsetStore {
 public:
  /// `topics` is by stream, and null where that is no topic. `joins`: this process is a group's member. Throws `Error`.
  OffsetStore(std::span<const std::shared_ptr<Topic>> topics, bool joins, const Plan& plan,
              const EngineContext& context);

  [[nodiscard]] bool is_empty() const noexcept { return groups_.empty(); }
  /// Of the first source's group, which is the one to join.
  [[nodiscard]] Client& client() const noexcept { return *groups_.front().client; }
  /// The streams that read each of that group's topics.
  [[nodiscard]] const auto& joined_topics() const noexcept { return groups_.front().readers; }
  [[nodiscard]] std::int64_t owner() const noexcept { return owner_; }

  /// Some topic's brokers do not answer. A commit that is begun then holds the client's end up for a session timeout.
  [[nodiscard]] bool is_in_outage() const noexcept;

  /// Every slot of every topic. Waits out an outage, and throws `Error`.
  [[nodiscard]] std::map<Slot, Stored> read() const;
  /// Throws `Error` if the results would be wrong, were the pipeline to go on from there with no state.
  void require_whole_results(Slot slot, const Stored& stored) const;
  /// False if the joined group takes no offsets, because it is rebalancing. Throws `Outage` or `Error`.
  [[nodiscard]] bool write(const Points& points, bool releases);

 private:
  struct Group {
    KafkaSpec spec;
    std::string cluster;
    /// By topic.
    std::map<std::string, std::vector<std::size_t>> readers{};
    std::unique_ptr<Client> client{};
    bool has_refused = false;
  };

  void read_group(const Group& group, std::map<Slot, Stored>& stored) const;
  void read_entry(const Group& group, const rd_kafka_topic_partition_t& entry, std::map<Slot, Stored>& stored) const;
  [[nodiscard]] PartitionList entries_for(const Group& group, const Points& points, bool releases) const;

  std::span<const std::shared_ptr<Topic>> topics_;
  bool joins_;
  const Plan& plan_;
  TimeUnit resolution_;
  std::int64_t owner_;
  std::vector<Group> groups_;
};

}  // namespace weir::kafka
