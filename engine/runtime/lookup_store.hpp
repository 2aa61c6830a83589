#pragma once

namespace weir {

/// Answers for the keys of one lookup table. No call after the first turn waits.
class LookupStore {
 public:
  LookupStore() = default;
  LookupStore(const LookupStore&) = delete;
  LookupStore& operator=(const LookupStore&) = delete;
  virtual ~LookupStore() = default;
};

}  // namespace weir
