#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "runtime/driver.hpp"

namespace weir::redis {

/// Numbers a source's inputs, its runs over them and their rows. The numbers are stored, so how they are made must not
/// change.
class RowIdentity {
 public:
  /// Throws `Error` for a file that cannot be read.
  RowIdentity(const Plan& plan, std::size_t stream, const EngineContext& context);

  /// The same whenever any process reads that path or partition, whatever it holds by then.
  [[nodiscard]] std::uint64_t input(std::size_t partition) const noexcept;
  /// One pass over an input. A partition has only one, which each of its owners goes on with.
  [[nodiscard]] std::uint64_t run() const noexcept { return is_topic_ ? 0 : process_; }
  /// Differs at each start.
  [[nodiscard]] std::uint64_t process() const noexcept { return process_; }

  /// Tells a row from the others of its run. This process has asked about `ordinal` rows before it.
  [[nodiscard]] std::uint64_t in_run(std::size_t partition, const DedupStore::Question& row,
                                     std::uint64_t ordinal) const noexcept;
  /// Finds a row again in a later run, when its line and its other fields may have changed.
  [[nodiscard]] std::uint64_t across_runs(std::size_t partition, const DedupStore::Question& row) const noexcept;
  /// As keys of format 1 know a row.
  [[nodiscard]] std::uint64_t in_format_1(std::size_t partition, const DedupStore::Question& row) const noexcept;

 private:
  void keep_in_note(const std::string& path);

  bool is_topic_;
  bool has_event_time_;
  std::uint64_t process_;
  std::uint64_t input_;
  std::uint64_t format_1_input_;
};

}  // namespace weir::redis
