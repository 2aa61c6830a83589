#include "runtime/scheduler/cpu_quota.hpp"

#include <filesystem>
#include <string>

#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace weir::test {
namespace {

struct FakeSystem : Scratch {
  FakeSystem(std::string_view groups, const std::string& mounts) {
    put("proc/self/cgroup", groups);
    put("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts);
  }

  void put(const std::string& name, std::string_view content) const {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    write(name, content);
  }
  /// 0 for none.
  [[nodiscard]] std::size_t quota() const { return cpu_quota(path("")).value_or(0); }
};

TEST_CASE("The lowest quota of a version 2 group and those above it counts, rounded up") {
  const FakeSystem system("0::/pod/box\n", "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  CHECK(system.quota() == 0);
  system.put("sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
  system.put("sys/fs/cgroup/pod/other/cpu.max", "100000 100000\n");
  CHECK(system.quota() == 0);
  system.put("sys/fs/cgroup/pod/box/cpu.max", "400000 100000\n");
  CHECK(system.quota() == 4);
  system.put("sys/fs/cgroup/pod/cpu.max", "125000 50000\n");
  CHECK(system.quota() == 3);
  system.put("sys/fs/cgroup/cpu.max", "1000 100000\n");
  CHECK(system.quota() == 1);
}

TEST_CASE("A container that sees only its own group has that one's quota") {
  const FakeSystem second("0::/\n", "30 22 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw\n");
  second.put("sys/fs/cgroup/cpu.max", "200000 100000\n");
  CHECK(second.quota() == 2);

  const FakeSystem first("5:cpuset:/other\n4:cpu,cpuacct:/docker/a b/job\n0::/\n",
                         "31 22 0:27 /other /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
                         "32 22 0:28 /docker/a\\040b /sys/fs/cgroup/cpu ro master:9 - cgroup cgroup rw,cpu,cpuacct\n");
  for (const std::string folder : {"sys/fs/cgroup/cpu/", "sys/fs/cgroup/cpu/job/"}) {
    first.put(folder + "cpu.cfs_quota_us", "-1\n");
    first.put(folder + "cpu.cfs_period_us", "100000\n");
  }
  CHECK(first.quota() == 0);
  first.put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n");
  CHECK(first.quota() == 2);
  first.put("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "50000\n");
  CHECK(first.quota() == 1);
}

}  // namespace
}  // namespace weir::test
