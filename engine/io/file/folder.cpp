#include "io/file/folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>
#include <thread>
#include <utility>
#include <weir/error.hpp>

namespace weir {
namespace {

bool is_locked_by_killed_process(int descriptor) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) return false;
  std::ifstream locks("/proc/locks");
  for (std::string line; std::getline(locks, line);) {
    // As in "1: FLOCK ADVISORY WRITE 4711 fe:00:1234 0 EOF". Not every file system has the same device here.
    std::string skipped;
    std::string process;
    std::string file;
    std::istringstream(line) >> skipped >> skipped >> skipped >> skipped >> process >> file;
    if (file.ends_with(":" + std::to_string(status.st_ino)) && is_killed(process)) return true;
  }
  return false;
}

}  // namespace

bool is_killed(const std::string& process) {
  std::ifstream status("/proc/" + process + "/status");
  std::string word;
  while (status >> word && word != "ShdPnd:") {
  }
  unsigned long long pending_signals = 0;
  status >> std::hex >> pending_signals;
  return (pending_signals & (1U << (SIGKILL - 1U))) != 0;
}

Folder::Folder(std::string path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (!file_) fail("open", errno);
}

bool Folder::try_lock() {
  const auto deadline = std::chrono::steady_clock::now() + longest_exit;
  // A holder that is no longer found may just have let go, so one more try follows.
  for (bool may_wait = true; ::flock(file_.get(), LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) fail("lock", errno);
    if (!may_wait) return false;
    may_wait = is_locked_by_killed_process(file_.get()) && std::chrono::steady_clock::now() < deadline;
    if (may_wait) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

void Folder::sync() const {
  // Some file systems have no way to sync a folder.
  if (::fsync(file_.get()) != 0 && errno != EINVAL) fail("sync", errno);
}

void Folder::fail(const char* action, int code) const {
  throw Error(ErrorKind::io,
              path_ + ": cannot " + action + " the folder: " + std::generic_category().message(code) + ".");
}

void sync_name_of(const std::string& path) {
  std::error_code error;
  const std::string parent = std::filesystem::canonical(path, error).parent_path();
  // A folder that may be written and not read cannot be opened.
  if (!error && ::access(parent.c_str(), R_OK) == 0) Folder(parent).sync();
}

std::uint64_t run_id(const std::string& folder) {
  const std::string path = folder + "/run-id";
  std::uint64_t id = 0;
  constexpr ssize_t size = sizeof id;
  const FileHandle file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  const bool is_known =
      file &&
      (::pread(file.get(), &id, size, 0) == size ||
       (::getrandom(&id, size, 0) == size && ::pwrite(file.get(), &id, size, 0) == size && ::fsync(file.get()) == 0));
  if (!is_known) {
    throw Error(ErrorKind::io, fmt::format("{}: cannot write it: {}. Check the checkpoint folder.", path,
                                           std::generic_category().message(errno)));
  }
  sync_name_of(path);
  return id;
}

}  // namespace weir
