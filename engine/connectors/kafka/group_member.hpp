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

namespace weir::kafka {

/// Takes part in a consumer group, on the thread that calls `run`. It fetches nothing itself: the group only says which
/// partition numbers are this process's, and keeps their offsets.
///
/// A group may refuse the commit that ends an assignment. That commit is then made just after the rebalance, and a new
/// owner waits a moment for the old one's release, so that a hand-over repeats no result.
class GroupMember {
 public:
  GroupMember(OffsetStore& store, std::span<const std::shared_ptr<Topic>> topics, Mailbox& mailbox);
  GroupMember(const GroupMember&) = delete;
  GroupMember& operator=(const GroupMember&) = delete;
  /// Leaves the group.
  ~GroupMember();

  /// Until the mailbox closes and the last commit is made. Throws `Error`.
  void run();

 private:
  enum class State : std::uint8_t { joining, owning, revoking };

  void subscribe();
  void take_requests();
  void take_rebalance(rd_kafka_event_t* event);
  void take_assignment(const std::set<std::size_t>& numbers);
  [[nodiscard]] std::set<std::size_t> numbers_in(const rd_kafka_topic_partition_list_t& assignment) const;
  /// Reads the offsets again until the other members have released these partitions, or seem to be gone.
  void await_releases(const std::set<std::size_t>& numbers, std::map<Slot, Stored>& stored);
  /// Tries once, unless the group has the points already.
  void commit(bool releases);
  void finish_revoking();
  void check_joining() const;
  [[nodiscard]] bool is_done();
  void tell(Mailbox::News news);

  OffsetStore& store_;
  Client& client_;
  std::span<const std::shared_ptr<Topic>> topics_;
  Mailbox& mailbox_;
  Retry retry_;
  State state_ = State::joining;
  Clock::time_point joining_since_ = Clock::now();
  /// Of the present or the last assignment.
  std::optional<std::set<std::size_t>> numbers_;
  Points points_;
  /// What the group had when that assignment began.
  std::map<Slot, Stored> found_;
  Points committed_;
  /// Whether the last commit that the group took was a release. Empty if it has taken none of this assignment.
  std::optional<bool> committed_release_;
  bool is_released_ = false;
  bool is_closing_ = false;
  std::optional<Clock::time_point> closing_since_;
};

}  // namespace weir::kafka
