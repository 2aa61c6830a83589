#include "io/file_set/file_list.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>
#include <span>
#include <weir/error.hpp>
#include <weir/files.hpp>

namespace weir {
namespace {

bool has_wildcard(std::string_view text) noexcept { return text.find_first_of("*?[") != std::string_view::npos; }

bool is_folder(const std::string& path) noexcept {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

/// Spark's markers, checksums and files still being uploaded have such names. Only a pattern that spells the mark finds
/// them.
bool matches_name(const std::string& glob, const std::string& name) {
  if (name == glob) return true;
  const bool is_hidden = (name.starts_with('.') || name.starts_with('_')) && !glob.starts_with(name.front());
  return !is_hidden && ::fnmatch(glob.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

/// `folder` is empty or ends in a slash. One that is not there has no names.
std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder + ".", error); !error && entry != decltype(entry)();
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (!error || error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory) return names;
  throw Error(ErrorKind::io,
              fmt::format("{}: cannot list the folder: {}.", folder.empty() ? "." : folder, error.message()));
}

/// Finds each folder in which a pattern names files, with the glob that their names match.
class PatternWalk {
 public:
  using Visit =
      std::function<void(const std::string& folder, const std::string& glob, const std::vector<std::string>& names)>;

  PatternWalk(const std::string& pattern, Visit visit) : visit_(std::move(visit)) {
    std::vector<std::string> parts;
    for (const std::filesystem::path& part : std::filesystem::path(pattern).relative_path()) {
      if (!part.empty()) parts.push_back(part);
    }
    walk(pattern.starts_with('/') ? "/" : "", parts);
  }

 private:
  void walk(const std::string& folder, std::span<const std::string> parts) {
    static const std::vector<std::string> everything{"*"};
    if (parts.empty()) return walk(folder, everything);
    const std::string& part = parts.front();
    // The pipeline file's own folder may have a bracket in its name.
    if (is_folder(folder + part)) return walk(folder + part + "/", parts.subspan(1));
    if (parts.size() > 1 && !has_wildcard(part)) return;
    // Links can lead in a circle.
    const std::optional<FileStatus> state = FileStatus::of(folder + ".");
    if (!state || !seen_.emplace(state->id, &part).second) return;

    const std::vector<std::string> names = names_in(folder);
    const bool is_any_depth = part == "**" && parts.size() > 1;
    if (is_any_depth) walk(folder, parts.subspan(1));
    if (parts.size() == 1) visit_(folder, part, names);
    for (const std::string& name : names) {
      if (matches_name(part, name) && is_folder(folder + name)) {
        walk(folder + name + "/", is_any_depth ? parts : parts.subspan(1));
      }
    }
  }

  Visit visit_;
  std::set<std::pair<decltype(FileStatus::id), const std::string*>> seen_;
};

}  // namespace

std::int64_t nanoseconds_of(const timespec& time) noexcept {
  return static_cast<std::int64_t>((static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000U) +
                                   static_cast<std::uint64_t>(time.tv_nsec));
}

FileStatus FileStatus::of(const struct stat& status) noexcept {
  return {{status.st_dev, status.st_ino}, static_cast<std::uint64_t>(status.st_size), nanoseconds_of(status.st_mtim)};
}

std::optional<FileStatus> FileStatus::of(const std::string& path) noexcept {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(of(status)) : std::nullopt;
}

FileStatus FileStatus::of(int descriptor) noexcept {
  struct stat status{};
  ::fstat(descriptor, &status);
  return of(status);
}

bool is_file_set(const FileSpec& file) {
  if (file.follow || is_folder(file.path)) return true;
  if (!has_wildcard(file.path) || FileStatus::of(file.path)) return false;
  std::filesystem::path known;
  bool is_pattern = false;
  for (const std::filesystem::path& part : std::filesystem::path(file.path)) {
    known /= part;
    is_pattern = is_pattern || (has_wildcard(part.native()) && !is_folder(known));
  }
  return is_pattern;
}

std::vector<ListedFile> list_set(const std::string& pattern, bool with_rotated) {
  std::vector<ListedFile> files;
  const auto add = [&](const std::string& folder, const std::string& glob, const std::vector<std::string>& names) {
    const std::string rotated_glob = glob + "[._-][0-9]*";
    for (const std::string& name : names) {
      const bool is_named = matches_name(glob, name);
      if (!is_named && !(with_rotated && matches_name(rotated_glob, name))) continue;
      const std::string path = folder + name;
      struct stat status{};
      std::error_code error;
      // It may have been renamed since the folder was listed. Only a followed link may lead nowhere.
      if (::stat(path.c_str(), &status) != 0 && errno == ENOENT &&
          (with_rotated || !std::filesystem::is_symlink(path, error)))
        continue;
      if (S_ISREG(status.st_mode)) files.push_back({path, FileStatus::of(status), !is_named});
      if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || !is_named) continue;
      const std::string cause = status.st_mode == 0 ? "cannot open it: " + std::generic_category().message(errno)
                                                    : "it is a pipe or a device";
      throw Error(ErrorKind::io,
                  fmt::format("{}: {}. A folder, a pattern and `follow` take regular files only.", path, cause));
    }
  };
  const PatternWalk walk(pattern, add);
  std::ranges::sort(files, [](const ListedFile& left, const ListedFile& right) {
    if (left.is_rotated != right.is_rotated) return right.is_rotated;
    return ::strverscmp(left.path.c_str(), right.path.c_str()) < 0;
  });
  std::set<decltype(FileStatus::id)> seen;
  std::erase_if(files, [&](const ListedFile& file) { return !seen.insert(file.state.id).second; });
  return files;
}

bool would_list(const std::string& pattern, const std::string& path) {
  const std::size_t name = path.rfind('/') + 1;
  const std::optional<FileStatus> parent = FileStatus::of(path.substr(0, name) + ".");
  bool is_listed = false;
  const PatternWalk walk(pattern, [&](const std::string& folder, const std::string& glob, const auto& /*names*/) {
    const std::optional<FileStatus> state = FileStatus::of(folder + ".");
    is_listed = is_listed || (parent && state && parent->id == state->id && matches_name(glob, path.substr(name)));
  });
  return is_listed;
}

std::vector<std::string> list_files(const std::string& path) {
  if (!is_file_set({.path = path})) return FileStatus::of(path) ? std::vector{path} : std::vector<std::string>();
  std::vector<std::string> paths;
  for (ListedFile& file : list_set(path, false)) paths.push_back(std::move(file.path));
  return paths;
}

}  // namespace weir
