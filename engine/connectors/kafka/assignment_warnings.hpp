#pragma once

#include <memory>
#include <span>

#include "connectors/kafka/offset_store.hpp"

namespace weir::kafka {

/// Warns, once each, of outputs that cannot be whole with the partitions and offsets that this process is given.
class AssignmentWarnings {
 public:
  /// `topics` is by stream, and null where that is no topic.
  AssignmentWarnings(const Plan& plan, std::span<const std::shared_ptr<Topic>> topics,
                     const Surroundings& surroundings) noexcept
      : plan_(plan), topics_(topics), surroundings_(surroundings) {}

  /// `starts` has the slots that this process owns.
  void check(const Points& starts);

 private:
  void warn_of_emptied_files() const;
  void warn_of_partial_aggregates() const;

  const Plan& plan_;
  std::span<const std::shared_ptr<Topic>> topics_;
  const Surroundings& surroundings_;
  bool has_been_assigned_ = false;
  bool has_shared_ = false;
};

}  // namespace weir::kafka
