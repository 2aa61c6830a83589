#include "formats/output_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <system_error>
#include <utility>
#include <weir/error.hpp>

#include "formats/checksum.hpp"
#include "formats/folder.hpp"
#include "formats/mark.hpp"
#include "runtime/sigpipe_guard.hpp"

namespace weir {
namespace {

struct OutputMark {
  std::uint64_t size_bytes = 0;
  /// Tells the file from one that another run has written in its place.
  std::uint64_t tail_checksum = 0;
  std::uint64_t rows = 0;
};

constexpr std::size_t tail_bytes = 4096;

/// Empty for anything but a regular file.
std::optional<std::uint64_t> regular_size(int descriptor) noexcept {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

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

const char* advice_for(int code) noexcept {
  if (code == ENOENT) return " Create its folder first.";
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) return " It is incomplete: make room and run again.";
  return "";
}

Error error_for(const std::string& place, const char* action, int code) {
  if (code == EPIPE) return {ErrorKind::output_closed, place + ": its reader has closed the pipe."};
  return {ErrorKind::io,
          place + ": cannot " + action + " it: " + std::generic_category().message(code) + "." + advice_for(code)};
}

}  // namespace

std::optional<int> standard_output_for(std::string_view path) noexcept {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  return std::nullopt;
}

OutputFile::OutputFile(const std::string& path, const SinkOptions& options)
    : place_(path == "-" ? "standard output" : path), has_checkpoints_(options.checkpoints) {
  // Taken now, so that writing never allocates.
  static_cast<void>(buffer_.room(buffer_bytes));
  if (const std::optional<int> standard = standard_output_for(path)) {
    descriptor_ = *standard;
    const std::optional<std::uint64_t> size = regular_size(descriptor_);
    is_regular_ = size.has_value();
    // The shell has opened it with >>.
    is_continued_ = options.resume && size > 0;
    return;
  }
  try {
    options.resume && !options.resume->empty() ? reopen(path, *options.resume) : create(path);
  } catch (...) {
    if (descriptor_ >= 0) ::close(descriptor_);
    throw;
  }
  owned_ = true;
}

void OutputFile::create(const std::string& path) {
  // Marks read the file. A named pipe that is open for reading too would never tell that its reader has gone.
  struct stat status{};
  const bool is_read = has_checkpoints_ && (::stat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode));
  descriptor_ = ::open(path.c_str(), (is_read ? O_RDWR : O_WRONLY) | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
  if (descriptor_ < 0) fail("create", errno);
  is_regular_ = regular_size(descriptor_).has_value();
  if (has_checkpoints_ && is_regular_) sync_name_of(path);
}

void OutputFile::reopen(const std::string& path, std::string_view mark) {
  const auto before = read_mark<OutputMark>(mark);
  const auto refuse = [this](const std::string& what) {
    throw Error(ErrorKind::data, place_ + ": the run cannot resume, because this output " + what +
                                     ". Put it back as it was, or remove the checkpoint folder to start the job over.");
  };
  descriptor_ = ::open(path.c_str(), O_RDWR | O_APPEND | O_CLOEXEC | O_NOCTTY);
  if (descriptor_ < 0 && errno != ENOENT) fail("open", errno);
  const std::optional<std::uint64_t> size = regular_size(descriptor_);
  if (!size) refuse("is missing");
  size_bytes_ = before.size_bytes;
  if (size < size_bytes_) {
    refuse("has " + std::to_string(size.value_or(0)) + " bytes, and had " + std::to_string(size_bytes_) +
           " at the checkpoint");
  }
  if (tail_checksum() != before.tail_checksum) refuse("has been written over since the checkpoint");
  resumed_rows_ = before.rows;
  is_regular_ = is_continued_ = owes_cut_ = true;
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
  if (has_checkpoints_ && !failed_) sync();
  // A network file system may report a full disk only now.
  if (std::exchange(owned_, false) && ::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR && !failed_) {
    fail("write", errno);
  }
}

std::string OutputFile::mark(std::uint64_t rows) {
  flush();
  if (!owned_ || !is_regular_) return {};
  const std::optional<std::uint64_t> tail = tail_checksum();
  if (!tail) {
    failed_ = true;
    throw Error(ErrorKind::io, place_ +
                                   ": another program has cut it short. With checkpoints, an output must be left "
                                   "alone until the job ends. Remove the checkpoint folder to start it over.");
  }
  return write_mark(OutputMark{size_bytes_, *tail, rows});
}

std::optional<std::uint64_t> OutputFile::tail_checksum() const {
  std::array<char, tail_bytes> tail{};
  const std::size_t size = std::min<std::uint64_t>(size_bytes_, tail.size());
  const ssize_t got = ::pread(descriptor_, tail.data(), size, static_cast<off_t>(size_bytes_ - size));
  if (got < 0) throw error_for(place_, "read", errno);
  return std::cmp_equal(got, size) ? std::optional(checksum({tail.data(), size})) : std::nullopt;
}

void OutputFile::sync() const {
  if (is_regular_ && ::fdatasync(descriptor_) != 0) throw error_for(place_, "write", errno);
}

void OutputFile::send(std::string_view bytes) {
  if (std::exchange(owes_cut_, false) && ::ftruncate(descriptor_, static_cast<off_t>(size_bytes_)) != 0) {
    fail("cut back", errno);
  }
  if (bytes.empty() || failed_) return;
  std::optional<SigpipeGuard> guard;
  if (!is_regular_) guard.emplace();
  if (const int code = write_all(descriptor_, bytes); code != 0) fail("write", code);
  size_bytes_ += bytes.size();
}

void OutputFile::fail(const char* action, int code) {
  failed_ = true;
  throw error_for(place_, action, code);
}

}  // namespace weir
