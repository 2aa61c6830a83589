#pragma once

#include <cstddef>

#include "operators/operator.hpp"

namespace weir {

/// Pushes one shard's records of a parcel into an operator, where they lie.
class ParcelReader {
 public:
  /// Reads from `at` to their end or to a `windows_done`, and moves `at` there. Returns whether the operator has
  /// finished with all of them. Until then, call it again with the same records.
  bool read(const Bytes& records, std::size_t& at, Operator& into, Work& budget) {
    for (; at < records.size(); budget -= 1 + (batch_.record.size / bytes_for_work)) {
      if (load<Record>(records.data() + at).kind == RecordKind::windows_done) break;
      if (!can_push(into, budget)) return false;
      batch_.record = load<Record>(records.data() + at);
      batch_.content = records.data() + at + sizeof(Record);
      at += sizeof(Record) + batch_.record.size;
      has_pushed_ = true;
      into.push(batch_);
    }
    if (has_pushed_ && !into.is_ready() && !(into.work(budget), into.is_ready())) return false;
    has_pushed_ = false;
    return true;
  }

 private:
  static constexpr std::size_t bytes_for_work = 64;

  Batch batch_;
  bool has_pushed_ = false;
};

}  // namespace weir
