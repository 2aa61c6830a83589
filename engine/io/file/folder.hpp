#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <weir/file_handle.hpp>

namespace weir {

/// How long a killed process may take to go: it first waits for the disk, and gives back its memory.
inline constexpr std::chrono::seconds longest_exit{30};

/// Whether the process with this id has been killed and is not yet gone, so that its locks are worth waiting for.
[[nodiscard]] bool is_killed(const std::string& process);

/// An open folder. Each call throws `Error` when the system refuses.
class Folder {
 public:
  explicit Folder(std::string path);

  /// False if another `Folder`, in any process, has the lock. It is given up with this one, or with the process.
  /// Waits only for a process that has been killed and is not yet gone.
  [[nodiscard]] bool try_lock();
  /// Makes the names in it durable.
  void sync() const;

 private:
  [[noreturn]] void fail(const char* action, int code) const;

  std::string path_;
  FileHandle file_;
};

/// Makes the name of a new file or folder durable.
void sync_name_of(const std::string& path);

/// A random number that is kept in a checkpoint folder. A run that dies before its first checkpoint leaves no other
/// trace. Throws `Error`.
[[nodiscard]] std::uint64_t run_id(const std::string& folder);

}  // namespace weir
