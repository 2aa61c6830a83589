#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>

#include "connectors/kafka/mailbox.hpp"
#include "connectors/kafka/offset_store.hpp"
#include "connectors/kafka/splitting.hpp"

namespace weir::kafka {

/// Takes part in a consumer group, on the thread that calls `run`. It fetches nothing itself: the group only says which
/// partition numbers are this process's, and keeps their offsets.
///
/// Where the work cannot be split, the member that is dealt the first partition takes them all, and the others stand
/// by. A group takes a member's commit for any partition.
///
/// A group may refuse the commit that ends an assignment. That commit is then made just after the rebalance, and a new
/// owner waits a moment for the old one's release, so that a hand-over repeats no result.
class GroupMember {
 public:
  GroupMember(OffsetStore& store, std::span<const std::shared_ptr<Topic>> topics, const Splitting& splitting,
              Mailbox& mailbox);
  GroupMember(const GroupMember&) = delete;
  GroupMember& operator=(const GroupMember&) = delete;
  /// Leaves the group.
  ~GroupMember();

  /// Until the mailbox closes and the last commit is made. Throws `Error`.
  void run();

 private:
  enum class State : std::uint8_t { joining, owning, revoking };

  /// Partitions that the group has assigned, and that the engine has not been told of yet.
  struct Offer {
    std::set<std::size_t> numbers;
    /// A last owner who has not released them by then is taken to be gone.
    Clock::time_point deadline;
  };

  void subscribe();
  void take_requests();
  void take_rebalance(rd_kafka_event_t* event);
  /// Hands over the last assignment, and accepts the new one if it can. While the group refuses commits it cannot: then
  /// another rebalance is under way.
  void consider_offer();
  void accept_offer();
  [[nodiscard]] std::set<std::size_t> numbers_in(const rd_kafka_topic_partition_list_t& assignment) const;
  void refuse_second_process(const rd_kafka_topic_partition_list_t& assignment) const;
  [[nodiscard]] std::size_t most_partitions() const;
  /// Tries once. Returns whether the group has these points now.
  bool commit(const Points& points, bool releases);
  void finish_revoking();
  void check_joining();
  [[nodiscard]] bool is_done();
  void tell(Mailbox::News news);

  OffsetStore& store_;
  Client& client_;
  std::span<const std::shared_ptr<Topic>> topics_;
  const Splitting& splitting_;
  Mailbox& mailbox_;
  Retry retry_;
  State state_ = State::joining;
  Clock::time_point joining_since_ = Clock::now();
  bool has_warned_of_joining_ = false;
  bool was_member_ = false;
  std::optional<Offer> offer_;
  /// The partitions that the engine's state is of. Empty once another member has read any of them.
  std::optional<std::set<std::size_t>> kept_numbers_;
  /// Of the present or the last assignment.
  Points points_;
  /// What the group had when that assignment began.
  std::map<Slot, Stored> found_;
  /// The last commit that the group took.
  Points committed_;
  bool has_released_ = true;
  /// The engine has answered `revoked`.
  bool has_let_go_ = false;
  bool is_closing_ = false;
  std::optional<Clock::time_point> closing_since_;
};

}  // namespace weir::kafka
