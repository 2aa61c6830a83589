#pragma once

#include <cstdint>

#include "state/ledger.hpp"

namespace weir {

/// The rows that one operator holds. All shards share the ledger's total, so it is told only now and then.
class RowCount {
 public:
  explicit RowCount(Ledger& ledger) noexcept : total_(ledger.rows()) {}
  RowCount(const RowCount&) = delete;
  RowCount& operator=(const RowCount&) = delete;
  ~RowCount() { total_.subtract(reported_); }

  void report() noexcept {
    if (rows > reported_) total_.add(rows - reported_);
    if (rows < reported_) total_.subtract(reported_ - rows);
    reported_ = rows;
  }

  std::uint64_t rows = 0;

 private:
  Gauge& total_;
  std::uint64_t reported_ = 0;
};

}  // namespace weir
