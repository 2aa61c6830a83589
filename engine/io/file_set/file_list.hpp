#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>
#include <weir/spec.hpp>

// Which files a folder or a pattern names. Each call throws `Error` for a folder that cannot be listed.

namespace weir {

[[nodiscard]] std::int64_t nanoseconds_of(const timespec& time) noexcept;

struct FileStatus {
  /// The device and the inode.
  std::pair<std::uint64_t, std::uint64_t> id;
  std::uint64_t size_bytes = 0;
  std::int64_t modified_ns = 0;

  [[nodiscard]] static FileStatus of(const struct stat& status) noexcept;
  /// Empty if it is not there.
  [[nodiscard]] static std::optional<FileStatus> of(const std::string& path) noexcept;
  [[nodiscard]] static FileStatus of(int descriptor) noexcept;

  friend bool operator==(const FileStatus&, const FileStatus&) = default;
};

struct ListedFile {
  std::string path;
  FileStatus state;
  /// The pattern names it only without what rotation has added to its name, as in app.log.1 or app.log-20240301.gz.
  bool is_rotated = false;
};

/// A folder, a pattern or a file that is followed.
[[nodiscard]] bool is_file_set(const FileSpec& file);

/// In the order of their names, in which "part-9" comes before "part-10". A file with two names is listed once.
[[nodiscard]] std::vector<ListedFile> list_set(const std::string& pattern, bool with_rotated);

/// Whether the pattern would name this file if it were there.
[[nodiscard]] bool would_list(const std::string& pattern, const std::string& path);

}  // namespace weir
