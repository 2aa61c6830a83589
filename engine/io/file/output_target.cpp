#include "io/file/output_target.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <utility>

#include "io/checksum.hpp"
#include "io/file/output_lock.hpp"

namespace weir {
namespace {

constexpr int output_flags = O_CLOEXEC | O_NOCTTY;

/// All zero if there is none.
struct stat status_of_output(int descriptor) noexcept {
  struct stat status{};
  ::fstat(descriptor, &status);
  return status;
}

std::string link_to_open_file(const FileHandle& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

/// The owner, the permissions, and the extended attributes, which hold an access list. False if one cannot be given.
bool give_attributes(int from, int to) {
  const struct stat status = status_of_output(from);
  if (::fchown(to, status.st_uid, status.st_gid) != 0) return false;
  // The folder's default, which the file may not have.
  ::fremovexattr(to, "system.posix_acl_access");
  std::string names(XATTR_LIST_MAX, '\0');
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t names_size = ::flistxattr(from, names.data(), names.size());
  for (const char* name = names.data(); name - names.data() < names_size; name += std::strlen(name) + 1) {
    const ssize_t size = ::fgetxattr(from, name, value.data(), value.size());
    if (size < 0 || ::fsetxattr(to, name, value.data(), static_cast<std::size_t>(size), 0) != 0) return false;
  }
  return ::fchmod(to, status.st_mode & ALLPERMS) == 0;
}

}  // namespace

std::optional<int> standard_output_for(std::string_view path) noexcept {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  return std::nullopt;
}

bool follow_links(std::string& path) {
  constexpr int most_links = 40;
  for (int links = 0; links <= most_links; ++links) {
    std::error_code is_no_link;
    const std::filesystem::path target = std::filesystem::read_symlink(path, is_no_link);
    if (is_no_link) return true;
    const std::filesystem::path folder = std::filesystem::path(path).parent_path();
    if (struct statfs system{}; ::statfs((folder / ".").c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
      break;
    path = folder / target;
  }
  return false;
}

Error output_error(const std::string& place, const char* action, int code) {
  if (code == EPIPE) return {ErrorKind::output_closed, place + ": its reader has closed the pipe."};
  const bool is_full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  const char* advice = code == ENOENT ? " Create its folder first." : is_full ? " Make room and run again." : "";
  return {ErrorKind::io,
          fmt::format("{}: cannot {} it: {}.{}", place, action, std::generic_category().message(code), advice)};
}

OutputTarget::OutputTarget(const std::string& path, Use use)
    : path_(path), place_(path == "-" ? "standard output" : path), standard_(standard_output_for(path)) {
  try {
    standard_ ? open_standard() : open_file(use);
  } catch (...) {
    remove_leftover();
    throw;
  }
}

OutputTarget::~OutputTarget() {
  remove_leftover();
  if (locks_standard_) unlock_file(STDOUT_FILENO);
}

void OutputTarget::open_standard() {
  const struct stat status = status_of_output(descriptor());
  is_regular_ = S_ISREG(status.st_mode);
  standard_had_name_ = is_regular_ && status.st_nlink > 0;
  locks_standard_ = is_regular_ && standard_ == STDOUT_FILENO && (::fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND) == 0;
  if (locks_standard_ && !lock_file(STDOUT_FILENO)) refuse_second_run();
}

void OutputTarget::open_file(Use use) {
  base_ = FileHandle(::open(".", O_PATH | O_CLOEXEC));
  if (struct stat status{}; ::stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    if (use == Use::resume) return;
    file_ = FileHandle(::open(path_.c_str(), O_WRONLY | output_flags));
    if (!file_) fail("create");
    return;
  }

  std::string path = path_;
  const bool has_name = follow_links(path);
  folder_ = path.substr(0, path.rfind('/') + 1);
  name_ = path.substr(folder_.size());
  // In a folder that cannot be read, the file's own lock has to do.
  if (has_name) name_lock_ = FileHandle(::open((folder_ + ".").c_str(), O_RDONLY | O_CLOEXEC));
  if (name_lock_ && !lock_name(name_lock_.get(), name_)) refuse_second_run();
  // Only a killed run leaves one.
  if (name_lock_) ::unlink(draft_path().c_str());

  const int flags = (use == Use::resume ? O_RDWR : O_WRONLY) | output_flags;
  file_ = FileHandle(::open(path_.c_str(), flags));
  if (!file_ && errno != ENOENT) fail(use == Use::resume ? "open" : "create");
  if (!file_ && use == Use::resume) return;
  if (!file_ && use == Use::write) {
    file_ = FileHandle(::open((folder_ + name_).c_str(), flags | O_CREAT | O_EXCL, 0666));
    if (!file_) fail("create");
    leftover_ = folder_ + name_;
  }
  if (file_ && !lock_file(file_.get())) refuse_second_run();
  if (use == Use::draft) open_draft(has_name);
  is_regular_ = true;
}

void OutputTarget::open_draft(bool has_name) {
  const mode_t mode = file_ ? 0600 : 0666;
  if (has_name) {
    // With no name it goes however the process ends. It can get one only through /proc.
    draft_ = FileHandle(::open((folder_ + ".").c_str(), O_TMPFILE | O_RDWR | output_flags, mode));
    if (draft_ && ::access(link_to_open_file(draft_).c_str(), F_OK) == 0) return;
    draft_ = FileHandle(::open(draft_path().c_str(), O_CREAT | O_EXCL | O_RDWR | output_flags, mode));
    if (draft_) leftover_ = draft_path();
  }
  if (draft_) return;
  if (!file_) fail("create");

  // The file may be written, and its folder may not.
  draft_ = nameless_file(temporary_folder());
  if (!draft_) {
    const std::string cause = std::generic_category().message(errno);
    throw Error(ErrorKind::io, fmt::format("{}: cannot hold its new content beside it, or in {}: {}. Set TMPDIR to a "
                                           "folder that may be written.",
                                           place_, temporary_folder(), cause));
  }
  is_copied_ = true;
}

void OutputTarget::cut(std::uint64_t size) {
  if (!is_own_file() || draft_) return;
  const auto end = static_cast<off_t>(size);
  if (::ftruncate(file_.get(), end) != 0 || ::lseek(file_.get(), end, SEEK_SET) < 0) fail("cut back");
  leftover_.clear();
}

void OutputTarget::require_untouched(std::uint64_t size) const {
  const auto refuse = [this](const char* what) {
    throw Error(ErrorKind::io, fmt::format("{}: another program has {} during the run, so it lacks results. Run again, "
                                           "and leave the file alone until the run ends.",
                                           place_, what));
  };
  if (standard_had_name_ && status_of_output(*standard_).st_nlink == 0) refuse("removed it");
  if (!locks_standard_ && (!is_own_file() || draft_)) return;
  if (locks_standard_) {
    // Asked first, because standard error may be moving both on.
    const off_t written = ::lseek(STDOUT_FILENO, 0, SEEK_CUR);
    if (status_of_output(STDOUT_FILENO).st_size < written) refuse("cut it short");
    return;
  }
  const struct stat own = status_of_output(file_.get());
  struct stat named{};
  if (::fstatat(base_.get(), path_.c_str(), &named, 0) != 0) refuse("removed it");
  if (named.st_dev != own.st_dev || named.st_ino != own.st_ino) refuse("replaced it");
  if (std::cmp_less(own.st_size, size)) refuse("cut it short");
  if (std::cmp_greater(own.st_size, size)) refuse("written to it");
}

void OutputTarget::prepare(std::uint64_t size) {
  const struct stat earlier = status_of_output(file_.get());
  struct stat named{};
  if (::fstatat(base_.get(), path_.c_str(), &named, 0) != 0) {
    // To remove the earlier file loses none of this run's results, unless the way to it has gone too.
    if (path_ != folder_ + name_ && ::fstatat(base_.get(), path_.c_str(), &named, AT_SYMLINK_NOFOLLOW) != 0) {
      fail("create");
    }
    file_ = FileHandle();
  } else if (named.st_dev != earlier.st_dev || named.st_ino != earlier.st_ino) {
    throw Error(ErrorKind::io, place_ +
                                   ": another program has replaced it during the run, and it is left as it is. Run "
                                   "again, or give this output a path of its own.");
  }

  is_copied_ = is_copied_ || (file_ && (earlier.st_nlink > 1 || !give_attributes(file_.get(), draft_.get())));
  if (is_copied_) {
    const bool has_room = ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(size)) == 0;
    if (!has_room && (errno == ENOSPC || errno == EDQUOT)) fail("write");
  } else if (leftover_.empty()) {
    const std::string name = draft_path();
    if (::linkat(AT_FDCWD, link_to_open_file(draft_).c_str(), base_.get(), name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail("create");
    }
    leftover_ = name;
  }
}

void OutputTarget::put_in_place(std::uint64_t size) {
  // A file that is mounted on its own, as into a container, cannot be renamed over.
  if (is_copied_ || ::renameat(base_.get(), leftover_.c_str(), base_.get(), (folder_ + name_).c_str()) != 0) {
    copy_draft(size);
    remove_leftover();
  } else {
    leftover_.clear();
    std::swap(file_, draft_);
    static_cast<void>(lock_file(file_.get()));
  }
  draft_ = FileHandle();
}

void OutputTarget::copy_draft(std::uint64_t size) {
  if (!file_) file_ = FileHandle(::openat(base_.get(), path_.c_str(), O_WRONLY | O_CREAT | output_flags, 0666));
  if (!file_) fail("create");
  const auto end = static_cast<off_t>(size);
  for (off_t done = 0; done < end;) {
    const ssize_t sent = ::sendfile(file_.get(), draft_.get(), &done, static_cast<std::size_t>(end - done));
    if (sent == 0) errno = EIO;
    if (sent <= 0 && errno != EINTR) fail("write");
  }
  if (::ftruncate(file_.get(), end) != 0 || ::close(::dup(file_.get())) != 0) fail("write");
}

void OutputTarget::remove_leftover() noexcept {
  if (!leftover_.empty()) ::unlinkat(base_.get(), leftover_.c_str(), 0);
  leftover_.clear();
}

/// The same for every run, so that the next one finds it. The dot keeps it from those who read the folder.
std::string OutputTarget::draft_path() const { return fmt::format("{}.weir-{:016x}.part", folder_, checksum(name_)); }

void OutputTarget::refuse_second_run() const {
  throw Error(ErrorKind::io,
              place_ + ": another run is writing this file. Wait for it to end, or give this one a path of its own.");
}

void OutputTarget::fail(const char* action) const { throw output_error(place_, action, errno); }

}  // namespace weir
