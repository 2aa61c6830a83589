#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "io/file/input_file.hpp"
#include "plan/plan.hpp"
#include "runtime/recovery/block_checksums.hpp"
#include "state/saved.hpp"

namespace weir {

/// Tells whether a job's input files still hold the bytes that they held at a checkpoint. It hashes them once for the
/// whole job: on a thread of its own at first, and then as far as their readers have come. One thread at a time calls
/// it.
class InputFingerprints {
 public:
  /// A checkpoint waits until this much has been hashed, and a file up to this size is always compared by content.
  static constexpr std::uint64_t default_sure_bytes = std::uint64_t{512} << 20U;

  /// The inputs are regular files. Throws `Error` for one that cannot be opened.
  explicit InputFingerprints(std::span<const InputPlan* const> inputs, std::uint64_t sure_bytes = default_sure_bytes);

  /// Before `start`: takes over what was saved. Returns a sentence on a file that has changed, or else an empty one.
  [[nodiscard]] std::string compare(Saved& saved);
  void start();
  /// Null for another input, and for a file that the thread hashes whole.
  [[nodiscard]] BlockChecksums* checksums_of(std::string_view name) noexcept;
  /// After `start`.
  void save(Bytes& to);

 private:
  /// Of a file's first bytes.
  struct Digest {
    std::uint64_t bytes = 0;
    std::uint64_t hash = 0;

    friend bool operator==(const Digest&, const Digest&) = default;
  };

  struct Fingerprint {
    std::uint64_t size_bytes = 0;
    std::int64_t modified_ns = 0;
    // No program can change a file and keep these two.
    std::uint64_t inode = 0;
    std::int64_t changed_ns = 0;
    Digest digest;
  };

  struct Input {
    std::string name;
    std::unique_ptr<InputFile> file;
    Fingerprint now;
    std::unique_ptr<BlockChecksums> checksums;
    /// The thread is done with it.
    bool is_left_to_reader = false;
  };

  [[nodiscard]] std::string change_of(const Input& input, const Fingerprint& before) const;
  /// Adds the file's next block. False at its end.
  [[nodiscard]] static bool extend(const Input& input, Digest& digest, std::vector<char>& block);
  void hash_all(const std::stop_token& stop);

  std::uint64_t sure_bytes_;
  /// Guards the digests and `is_ready_` once the thread runs.
  std::mutex mutex_;
  std::condition_variable became_ready_;
  /// The smallest first.
  std::vector<Input> inputs_;
  bool is_ready_ = false;
  std::jthread thread_;
};

}  // namespace weir
