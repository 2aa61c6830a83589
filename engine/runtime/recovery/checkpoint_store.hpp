#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "runtime/recovery/block_checksums.hpp"
#include "types/bytes.hpp"

namespace weir {

/// Keeps a pipeline's checkpoints, whose content it does not look into. One thread at a time calls it. Throws `Error`.
class CheckpointStore {
 public:
  CheckpointStore() = default;
  CheckpointStore(const CheckpointStore&) = delete;
  CheckpointStore& operator=(const CheckpointStore&) = delete;
  virtual ~CheckpointStore() = default;

  /// Once, before any input or output is opened: the newest checkpoint that is whole, if one was ever stored.
  [[nodiscard]] virtual std::optional<Bytes> load() = 0;
  /// Of the checkpoint that was loaded.
  [[nodiscard]] virtual std::uint32_t version() const = 0;
  /// For the reader of an input file. Null if it need not take any.
  [[nodiscard]] virtual BlockChecksums* checksums_of(std::string_view input) = 0;
  /// Stores the parts, one after the other, as one checkpoint, and returns when that is durable.
  virtual void store(std::span<const std::string_view> parts) = 0;
};

}  // namespace weir
