#include "runtime/scheduler/cpu_quota.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace weir {
namespace {

bool lists_cpu(const std::string& names) { return ("," + names + ",").find(",cpu,") != std::string::npos; }

/// From lines such as "0::/a/b" in version 2, and "4:cpu,cpuacct:/a/b" in version 1.
std::optional<std::string> own_control_group(const std::string& root, bool is_version_2) {
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (is_version_2 ? id == "0" : lists_cpu(controllers)) return path == "/" ? "" : path;
  }
  return std::nullopt;
}

/// The list of mounts spells a space or a backslash as `\040` or `\134`.
std::string without_octal_escapes(std::string path) {
  for (std::size_t at = path.find('\\'); at != std::string::npos && at + 3 < path.size();
       at = path.find('\\', at + 1)) {
    path.replace(at, 4, 1, static_cast<char>(std::strtol(path.substr(at + 1, 3).c_str(), nullptr, 8)));
  }
  return path;
}

/// No quota is "max" in version 2, and -1 in version 1.
std::optional<std::size_t> quota_in(const std::string& folder, bool is_version_2) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (is_version_2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<std::size_t>(((quota - 1) / period) + 1);
}

}  // namespace

std::optional<std::size_t> cpu_quota(const std::string& root) {
  std::optional<std::size_t> lowest;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // As in "33 25 0:28 /docker/a1 /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu,cpuacct".
    std::istringstream words(line);
    std::string skipped;
    std::string top;
    std::string mount;
    std::string type;
    std::string options;
    words >> skipped >> skipped >> skipped >> top >> mount;
    while (words >> skipped && skipped != "-") {
    }
    words >> type >> skipped >> options;
    const bool is_version_2 = type == "cgroup2";
    if (!is_version_2 && (type != "cgroup" || !lists_cpu(options))) continue;

    // A container may see only the groups from its own on down.
    top = top == "/" ? "" : without_octal_escapes(top);
    const std::optional<std::string> group = own_control_group(root, is_version_2);
    if (!group || !(*group + "/").starts_with(top + "/")) continue;
    const std::string folder = root + without_octal_escapes(mount);
    for (std::string below = group->substr(top.size());; below.resize(below.rfind('/'))) {
      if (const auto quota = quota_in(folder + below, is_version_2)) lowest = std::min(*quota, lowest.value_or(*quota));
      if (below.empty()) break;
    }
  }
  return lowest;
}

}  // namespace weir
