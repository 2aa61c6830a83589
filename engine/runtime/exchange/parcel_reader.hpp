#pragma once

#include <cstddef>

#include "operators/operator.hpp"

namespace weir {

/// Pushes one shard's records of a parcel into an operator, where they lie.
class ParcelReader {
 public:
  /// Returns whether the operator has finished with all of them. Until then, call it again with the same parcel.
  bool read(const Parcel& parcel, std::size_t shard, Operator& into, Work& budget) {
    const Bytes& records = parcel.records[shard];
    for (; read_bytes_ < records.size(); budget -= 1 + (batch_.record.size / bytes_for_work)) {
      if (!can_push(into, budget)) return false;
      batch_.record = load<Record>(records.data() + read_bytes_);
      batch_.content = records.data() + read_bytes_ + sizeof(Record);
      read_bytes_ += sizeof(Record) + batch_.record.size;
      into.push(batch_);
    }
    if (read_bytes_ > 0 && !into.is_ready() && !(into.work(budget), into.is_ready())) return false;
    read_bytes_ = 0;
    return true;
  }

 private:
  static constexpr std::size_t bytes_for_work = 64;

  Batch batch_;
  std::size_t read_bytes_ = 0;
};

}  // namespace weir
