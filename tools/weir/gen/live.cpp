#include "gen/live.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <deque>
#include <future>
#include <mutex>
#include <utility>
#include <vector>

#include "files.hpp"
#include "gen/text.hpp"
#include "signal_watch.hpp"

namespace weir::gen {
namespace {

using cli::fail_io;
using namespace std::chrono_literals;

/// Unwinds a generator, which has no other way to stop.
struct Ended {};

/// What the threads of all inputs share: one clock and one end.
class Pace {
 public:
  Pace() : signals_(cli::watch_stop_signals()), end_(eventfd(0, EFD_CLOEXEC)) {
    if (!end_) fail_io("cannot watch for signals");
  }

  /// The first call counts. Call it before `start_epoch_ms` and `ms_until`.
  void start() {
    std::call_once(started_, [this] {
      start_ = std::chrono::steady_clock::now();
      start_epoch_ms_ = std::chrono::system_clock::now().time_since_epoch() / 1ms;
    });
  }
  [[nodiscard]] std::int64_t start_epoch_ms() const noexcept { return start_epoch_ms_; }
  [[nodiscard]] std::int64_t ms_until(std::int64_t ms) const {
    return ms - ((std::chrono::steady_clock::now() - start_) / 1ms);
  }

  void end() const { eventfd_write(end_.get(), 1); }

  /// Waits for an event on a pipe, or for the timeout. Throws `Ended` at the end, or if the pipe's reader has gone.
  void wait(pollfd pipe, int timeout_ms) const {
    // Neither of the two is ever read, so that every thread sees it.
    std::array<pollfd, 3> events{{pipe, {signals_.get(), POLLIN, 0}, {end_.get(), POLLIN, 0}}};
    poll(events.data(), events.size(), timeout_ms);
    if ((events[0].revents & POLLERR) != 0 || events[1].revents != 0 || events[2].revents != 0) throw Ended{};
  }

  [[nodiscard]] int signal() const {
    signalfd_siginfo taken{};
    return read(signals_.get(), &taken, sizeof taken) > 0 ? static_cast<int>(taken.ssi_signo) : 0;
  }

 private:
  FileHandle signals_;
  FileHandle end_;
  std::once_flag started_;
  std::chrono::steady_clock::time_point start_;
  std::int64_t start_epoch_ms_ = 0;
};

class NamedPipe {
 public:
  explicit NamedPipe(std::string path) : path_(std::move(path)) {
    unlink(path_.c_str());
    if (mkfifo(path_.c_str(), 0666) != 0) fail_io(path_ + ": cannot make a named pipe");
  }
  NamedPipe(const NamedPipe&) = delete;
  NamedPipe& operator=(const NamedPipe&) = delete;
  ~NamedPipe() { unlink(path_.c_str()); }

 private:
  std::string path_;
};

/// Writes one input. A row goes out before the writer next sleeps.
class PacedWriter {
 public:
  /// Waits for a reader.
  PacedWriter(const Input& input, const std::string& path, Pace& pace)
      : path_(path), pace_(pace), format_(input, path), pipe_(open_when_read()), buffer_(format_.header()) {
    pace.start();
  }

  void write(std::initializer_list<Value> row) {
    row_.assign(row);
    for (Value& value : row_) {
      if (value.type() != Type::timestamp) continue;
      value = Timestamp{value.as_timestamp().ticks - start_ms + pace_.start_epoch_ms()};
    }
    format_.write(row_, buffer_);
    // A pipe takes up to PIPE_BUF bytes whole or not at all, so no end cuts a row short.
    if (buffer_.size() >= PIPE_BUF / 2) flush();
  }

  void sleep_until(std::int64_t ms) {
    for (std::int64_t left = pace_.ms_until(ms); left > 0; left = pace_.ms_until(ms)) {
      flush();
      pace_.wait({pipe_.get(), 0, 0}, static_cast<int>(std::min<std::int64_t>(left, INT_MAX)));
    }
  }

  void flush() {
    while (!buffer_.empty()) {
      pace_.wait({pipe_.get(), POLLOUT, 0}, -1);
      const ssize_t written = ::write(pipe_.get(), buffer_.data(), buffer_.size());
      if (written < 0 && errno != EAGAIN && errno != EPIPE) fail_io(path_ + ": cannot write");
      if (written > 0) buffer_.erase(0, static_cast<std::size_t>(written));
    }
  }

 private:
  [[nodiscard]] int open_when_read() const {
    for (;; pace_.wait({-1, 0, 0}, 50)) {
      const int pipe = open(path_.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
      if (pipe >= 0) return pipe;
      if (errno != ENXIO) fail_io(path_ + ": cannot open it");
    }
  }

  const std::string& path_;
  Pace& pace_;
  TextFormat format_;
  FileHandle pipe_;
  std::string buffer_;
  std::vector<Value> row_;
};

void feed(const Input& input, const Settings& settings, const std::string& path, Pace& pace) {
  PacedWriter writer(input, path, pace);
  const auto is_time = [&input](const std::string& field) { return field == input.time + ":timestamp"; };
  const auto time = static_cast<std::size_t>(std::ranges::find_if(input.fields, is_time) - input.fields.begin());
  const WriteRow write = [&](std::initializer_list<Value> row) {
    // Rows come in their order of arrival, so one that is out of order is due at once.
    if (time < row.size()) writer.sleep_until(row.begin()[time].as_timestamp().ticks - start_ms);
    writer.write(row);
  };
  input.generate(settings, write);
  for (std::int64_t number = 1; input.update != nullptr && number < settings.seconds * settings.updates; ++number) {
    writer.sleep_until(number * 1000 / settings.updates);
    input.update(settings, number, write);
  }
  writer.flush();
}

}  // namespace

int write_live(const Workload& workload, const Settings& settings, std::span<const std::string> paths,
               const std::function<void()>& when_ready) {
  Pace pace;
  const std::deque<NamedPipe> pipes(paths.begin(), paths.end());
  when_ready();
  std::vector<std::future<void>> feeders;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    feeders.push_back(std::async(std::launch::async, [&, i] {
      try {
        feed(workload.inputs[i], settings, paths[i], pace);
      } catch (const Ended&) {
        pace.end();
      } catch (...) {
        pace.end();
        throw;
      }
    }));
  }
  for (std::future<void>& feeder : feeders) feeder.get();
  return pace.signal();
}

}  // namespace weir::gen
