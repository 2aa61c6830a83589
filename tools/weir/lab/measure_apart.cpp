#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <type_traits>

#include "files.hpp"
#include "lab/measurement.hpp"

namespace weir::lab {
namespace {

// A measurement crosses the pipe as it lies in memory: both ends are the same program.

struct Packer {
  std::string bytes;

  void operator()(const auto& plain) {
    static_assert(std::is_trivially_copyable_v<std::remove_cvref_t<decltype(plain)>>);
    bytes.append(reinterpret_cast<const char*>(&plain), sizeof plain);
  }
};

struct Unpacker {
  std::string_view bytes;

  void operator()(auto& plain) {
    if (bytes.size() < sizeof plain) throw Error(ErrorKind::io, "A run's process ended before it had reported.");
    std::memcpy(static_cast<void*>(&plain), bytes.data(), sizeof plain);
    bytes.remove_prefix(sizeof plain);
  }
};

void transfer_list(auto& channel, auto& list, auto transfer_item) {
  std::size_t size = list.size();
  channel(size);
  list.resize(size);
  for (auto& item : list) transfer_item(item);
}

void transfer(auto& channel, Measurement& measurement) {
  const auto plain = [&](auto& item) { channel(item); };
  const auto snapshot = [&](Snapshot& item) {
    channel(item.time);
    channel(item.rows_read);
    channel(item.state);
    transfer_list(channel, item.sources, plain);
  };
  channel(measurement.totals);
  transfer_list(channel, measurement.error, plain);
  snapshot(measurement.peak);
  transfer_list(channel, measurement.curve, snapshot);
}

[[noreturn]] void be_the_child(const PipelineSpec& spec, const FileHandle& to_parent) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Measurement measurement = measure(spec);
  Packer packer;
  transfer(packer, measurement);
  _exit(write_all(to_parent.get(), packer.bytes) ? 0 : 1);
}

std::string read_to_end(const FileHandle& from) {
  std::string bytes;
  std::array<char, 16384> buffer{};
  for (;;) {
    const ssize_t got = read(from.get(), buffer.data(), buffer.size());
    if (got == 0 || (got < 0 && errno != EINTR)) return bytes;
    if (got > 0) bytes.append(buffer.data(), static_cast<std::size_t>(got));
  }
}

}  // namespace

Measurement measure_apart(const PipelineSpec& spec) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) cli::fail_io("Cannot make a pipe for a run");
  const FileHandle from_child(ends[0]);
  FileHandle to_parent(ends[1]);
  // If the caller left it ignored, there would be no child to wait for.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child < 0) cli::fail_io("Cannot start a process for a run");
  if (child == 0) be_the_child(spec, to_parent);

  to_parent = {};
  const std::string bytes = read_to_end(from_child);
  int status = 0;
  rusage usage{};
  while (wait4(child, &status, 0, &usage) < 0) {
    if (errno != EINTR) cli::fail_io("Cannot wait for a run");
  }
  Measurement measurement;
  if (WIFSIGNALED(status)) {
    const bool is_killed = WTERMSIG(status) == SIGKILL;
    measurement.totals.failure = is_killed ? ErrorKind::memory : ErrorKind::io;
    measurement.error = is_killed ? "The run was killed, most likely for want of memory."
                                  : fmt::format("A run was ended by signal {}.", WTERMSIG(status));
    return measurement;
  }
  Unpacker unpacker{bytes};
  transfer(unpacker, measurement);
  measurement.totals.peak_rss_bytes = static_cast<std::uint64_t>(usage.ru_maxrss) * 1024;
  return measurement;
}

}  // namespace weir::lab
