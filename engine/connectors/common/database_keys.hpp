#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/common/database_changes.hpp"
#include "connectors/common/database_journal.hpp"
#include "connectors/common/database_layout.hpp"
#include "connectors/common/key_claims.hpp"
#include "connectors/common/sql_connection.hpp"

namespace weir {

/// Notes in the table `weir_keys` which rows a job has written under each key, as part of the transactions that write
/// them. So it finds two rows under one key, or the latest, however far apart they come and with no memory for each
/// key.
///
/// An entry holds the claims of the keys that have one slot, which is nearly always one key. A change makes a new entry
/// in each generation, so a resume only drops the later ones. Its calls throw like those of a connection.
class KeyLedger {
 public:
  struct Job {
    /// Where it starts or resumes.
    JournalMark start;
    /// Of different rows under one key the latest stays. Otherwise they are an error.
    bool keeps_latest = false;
    /// Other processes write for this job too. It takes no row back, and has no checkpoints.
    bool is_shared = false;
  };

  /// The layout outlives it.
  KeyLedger(const Job& job, const TableLayout& layout, const std::string& output);

  /// Creates the ledger if it is missing, and puts it back as it was at the job's generation.
  void rewind(SqlConnection& connection);
  /// Takes the output's net changes, in the caller's transaction, and returns the table's, as rows with `op`. It may be
  /// called again with the same ones until `next_step`. Throws `Error` for two rows under one key.
  [[nodiscard]] Bytes resolve(SqlConnection& connection, std::span<const Change> changes, const Finality& finality);
  /// Whether `resolve` has work even without changes.
  [[nodiscard]] bool has_due(const Finality& finality) const noexcept {
    return !contested_.empty() && contested_.begin()->first < finality.final_before;
  }
  /// Drops all of the job's entries.
  void forget(SqlConnection& connection) const;

  /// After the commit.
  void next_step();
  void next_generation() noexcept {
    ++generation_;
    step_ = 0;
  }
  /// No resume will go further back.
  void keep_from(std::int64_t generation) noexcept { kept_from_ = generation; }

 private:
  struct Entry {
    std::vector<const Change*> changes;
    /// Of the stored ones, in order.
    std::vector<std::int64_t> generations;
    std::int64_t step = 0;
    std::optional<std::int64_t> contested;
    std::string claims;
  };
  using Entries = std::map<std::string, Entry>;

  [[nodiscard]] Entries gather(std::span<const Change> changes, const Finality& finality) const;
  void load(SqlConnection& connection, Entries& entries) const;
  void store(SqlConnection& connection, const Entries& entries) const;
  /// Runs `head WHERE …` on all of the job's entries, a part at a time, so that no statement takes long.
  void run_in_parts(SqlConnection& connection, const std::string& head, const std::string& condition,
                    const SqlRowCallback& on_row = {}) const;

  Job job_;
  const TableLayout& layout_;
  /// The start of the job's slots. In a column of its own, it would tempt MySQL to read all of them for each query.
  std::string owner_;
  std::int64_t generation_;
  std::int64_t step_ = 0;
  std::int64_t kept_from_ = 0;
  /// The slots of keys that have two rows of which one may still be taken back, by when that is over.
  std::multimap<std::int64_t, std::string> contested_;
  /// What `next_step` is to make of it.
  std::multimap<std::int64_t, std::string> newly_contested_;
  std::int64_t judged_before_ = std::numeric_limits<std::int64_t>::min();
};

}  // namespace weir
