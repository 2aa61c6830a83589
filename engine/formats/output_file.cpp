#include "formats/output_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>
#include <weir/error.hpp>

namespace weir {
namespace {

/// Writes all of it. Returns 0, or the error code.
int write_all(int descriptor, std::string_view bytes) noexcept {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      // Whoever shares the descriptor has made it non-blocking.
      pollfd request{.fd = descriptor, .events = POLLOUT, .revents = 0};
      ::poll(&request, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

/// SIGPIPE would kill a program that embeds weir, and its handlers are not ours to change. The signal goes to the
/// thread that wrote, so it can be blocked here and taken before it is delivered.
int write_all_without_sigpipe(int descriptor, std::string_view bytes) noexcept {
  sigset_t sigpipe;
  sigset_t before;
  sigemptyset(&sigpipe);
  sigaddset(&sigpipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
  const int code = write_all(descriptor, bytes);
  const timespec no_wait{};
  while (code == EPIPE && sigtimedwait(&sigpipe, nullptr, &no_wait) < 0 && errno == EINTR) {
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return code;
}

const char* advice_for(int code) noexcept {
  if (code == ENOENT) return " Create its folder first.";
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) return " It is incomplete: make room and run again.";
  return "";
}

}  // namespace

std::optional<int> standard_output_for(std::string_view path) noexcept {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  return std::nullopt;
}

OutputFile::OutputFile(const std::string& path) : place_(path == "-" ? "standard output" : path) {
  // Taken now, so that writing never allocates.
  static_cast<void>(buffer_.room(buffer_bytes));
  const std::optional<int> standard = standard_output_for(path);
  owned_ = !standard;
  descriptor_ = standard ? *standard : ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
  if (descriptor_ < 0) fail("create", errno);
  struct stat status{};
  is_regular_ = ::fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode);
}

OutputFile::~OutputFile() {
  if (owned_) ::close(descriptor_);
}

bool OutputFile::is_terminal() const noexcept { return ::isatty(descriptor_) == 1; }

void OutputFile::write(std::string_view bytes) {
  const bool is_large = bytes.size() >= buffer_bytes / 2;
  if (is_large || buffer_.size() + bytes.size() > buffer_bytes) flush();
  if (is_large) return send(bytes);
  buffer_.append(bytes);
}

void OutputFile::flush() {
  const std::string_view bytes = buffer_.view();
  buffer_.clear();
  send(bytes);
}

void OutputFile::close() {
  flush();
  // A network file system may report a full disk only now.
  if (std::exchange(owned_, false) && ::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR && !failed_) {
    fail("write", errno);
  }
}

void OutputFile::send(std::string_view bytes) {
  if (bytes.empty() || failed_) return;
  const int code = is_regular_ ? write_all(descriptor_, bytes) : write_all_without_sigpipe(descriptor_, bytes);
  if (code != 0) fail("write", code);
}

void OutputFile::fail(const char* action, int code) {
  failed_ = true;
  if (code == EPIPE) throw Error(ErrorKind::output_closed, place_ + ": its reader has closed the pipe.");
  throw Error(ErrorKind::io,
              place_ + ": cannot " + action + " it: " + std::generic_category().message(code) + "." + advice_for(code));
}

}  // namespace weir
