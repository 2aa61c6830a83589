#include "formats/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <system_error>
#include <utility>
#include <weir/error.hpp>

namespace weir {

Folder::Folder(std::string path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail("open", errno);
}

Folder::~Folder() { ::close(descriptor_); }

bool Folder::try_lock() {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) fail("lock", errno);
  return false;
}

void Folder::sync() const {
  // Some file systems have no way to sync a folder.
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail("sync", errno);
}

void Folder::fail(const char* action, int code) const {
  throw Error(ErrorKind::io,
              path_ + ": cannot " + action + " the folder: " + std::generic_category().message(code) + ".");
}

void sync_name_of(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  if (::realpath(path.c_str(), resolved.data()) == nullptr) return;
  std::string parent = resolved.data();
  parent.resize(parent.rfind('/') + 1);
  // A folder that may be written and not read cannot be opened.
  if (::access(parent.c_str(), R_OK) == 0) Folder(parent).sync();
}

}  // namespace weir
