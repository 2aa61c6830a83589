#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/driver.hpp"

namespace weir::redis {

/// Numbers a source's rows so that a row has the same number whenever any process reads it, and no other row has.
/// The numbers are stored, so how they are made must not change.
class RowIdentity {
 public:
  /// Throws `Error` for a file that cannot be read.
  RowIdentity(const Plan& plan, std::size_t stream, const Surroundings& surroundings);

  [[nodiscard]] std::uint64_t of(std::size_t partition, const DedupStore::Question& row) const noexcept;

 private:
  std::uint64_t input_;
  bool has_event_time_;
};

}  // namespace weir::redis
