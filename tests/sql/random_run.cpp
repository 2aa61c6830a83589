#include "sql/random_run.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <weir/engine.hpp>

#include "random/stepped.hpp"
#include "support/program.hpp"

namespace weir::batch {
namespace {

using reference::Stepped;
using Lines = std::vector<std::string>;

/// No value has a comma or a quote in it.
Lines unquoted_lines(std::string text) {
  std::erase(text, '"');
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::string lines_only_in(const Lines& these, const Lines& others, const char* label) {
  Lines only;
  std::ranges::set_difference(these, others, std::back_inserter(only));
  std::string text;
  for (std::size_t i = 0; i < std::min<std::size_t>(only.size(), 6); ++i)
    text += fmt::format("  {}: {}\n", label, only[i]);
  return text;
}

bool turns_readable(int descriptor, int timeout_ms) {
  pollfd wanted{descriptor, POLLIN, 0};
  return ::poll(&wanted, 1, timeout_ms) > 0;
}

/// A job in a folder of its own. Its faults are thrown.
class Run {
 public:
  Run(const RandomJob& job, std::uint64_t seed) : job_(job), dice_(seed) {
    for (const auto& [name, content] : job.files) folder_.write(name, content);
  }

  void in_engine(Way way) {
    PipelineSpec spec = load_spec(folder_.path("job.sql"));
    for (OutputSpec& output : spec.outputs) output.path = folder_.path(output.name + ".csv");
    spec.engine.pin = false;
    spec.engine.max_pending = dice_.pick({1, 7, 65536});
    Options options{.mode = way == Way::inlined ? Mode::inlined : Mode::sharded};
    options.chunk_bytes = dice_.pick({1, 100, 200, 300, 300, 1000, 128 * 1024});
    options.ring_batches = dice_.pick({1, 1, 2, 8});
    settings = fmt::format("chunk_bytes={} ring_batches={} max_pending={} shards", options.chunk_bytes,
                           options.ring_batches, spec.engine.max_pending);
    const auto on_any_shards = [&]() -> const PipelineSpec& {
      spec.engine.shards = way == Way::inlined ? 1 : dice_.pick({1, 2, 2, 2, 3, 3, 3, 5});
      settings += fmt::format(" {}", *spec.engine.shards);
      return spec;
    };
    Stats stats;
    if (way == Way::inlined || way == Way::threads) {
      Engine engine(Pipeline(on_any_shards()), options);
      engine.finish();
      stats = engine.stats();
    } else {
      if (way == Way::resumed) options.checkpoint_folder = folder_.path("saved");
      for (std::size_t stops = way == Way::resumed ? 3 : 0, stop_at = 0; stops > 0; --stops) {
        Stepped engine(on_any_shards(), options, dice_);
        stop_at += dice_.below((job_.row_numbers.size() / 2) + 1);
        while (!engine.runtime->ended() && engine.rows_read() <= stop_at) engine.step();
        engine.runtime->stop();
        engine.run_to_end();
      }
      stats = Stepped(on_any_shards(), options, dice_).run_to_end();
    }
    for (const SourceStats& source : stats.sources) {
      const auto wanted = job_.late_rows.find(source.name);
      if (wanted != job_.late_rows.end() && source.late != wanted->second) {
        throw std::runtime_error(
            fmt::format("{} has {} late rows, not {}\n", source.name, source.late, wanted->second));
      }
    }
    check_results(Pipeline(spec));
  }

  // One more output goes into a named pipe. However fast the program is, it gets only as far as that is read.
  void killed() {
    constexpr std::size_t dots = 4000;
    folder_.write("job.sql", fmt::format("{}CREATE TABLE pace (dots STRING) WITH ('connector' = 'filesystem', 'path' = "
                                         "'pace.csv', 'format' = 'csv');\n"
                                         "INSERT INTO pace SELECT '{}' FROM t0;\n",
                                         job_.files.at("job.sql"), std::string(dots, '.')));
    const auto pace_bytes = static_cast<std::size_t>(std::ranges::count(job_.files.at("t0.csv"), '\n')) * dots;
    if (::mkfifo(folder_.path("pace.csv").c_str(), 0600) != 0) throw std::runtime_error("cannot make a pipe");
    constexpr int most_kills = 3;
    for (int kills = most_kills; kills >= 0; --kills) {
      // Open for writing too, so that it never reads as ended.
      const int pipe = ::open(folder_.path("pace.csv").c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
      ::fcntl(pipe, F_SETPIPE_SZ, 4096);
      test::Process process({test::weir_path(), "run", "job.sql", "--checkpoint", "saved", "--set",
                             "checkpoint.every=1ms", "--shards", std::to_string(1 + dice_.below(4))},
                            folder_.path(""));
      const auto let_through = [&](std::size_t bytes, int until) {
        for (std::size_t taken = 0;
             taken < bytes && !process.has_ended() && (until < 0 || !turns_readable(until, 1));) {
          std::array<char, 2048> part{};
          if (turns_readable(pipe, 5)) taken += std::max<ssize_t>(::read(pipe, part.data(), part.size()), 0);
        }
      };
      let_through(kills == 0 ? SIZE_MAX : 1 + dice_.below((pace_bytes / (kills == most_kills ? 6 : 2)) + 1), -1);
      // Mostly on to the next checkpoint, or a quick program would seldom have one.
      const int watch = ::inotify_init1(IN_CLOEXEC);
      ::inotify_add_watch(watch, folder_.path("saved").c_str(), IN_MOVED_TO);
      if (kills != 1) let_through(pace_bytes / 4, watch);
      ::close(watch);
      if (kills > 0) process.signal(SIGKILL);
      const test::Outcome outcome = process.wait();
      ::close(pipe);
      // The first run cannot have ended, since most of its pipe is unread.
      if (outcome.status == 0 ? kills == most_kills : kills == 0 || outcome.status != 128 + SIGKILL)
        throw std::runtime_error(fmt::format("status {}: {}", outcome.status, outcome.err));
    }
    check_results(Pipeline(load_spec(folder_.path("job.sql"))));
  }

  void in_duckdb() {
    // Its rewrite of ROW_NUMBER() stops with an internal error on some of these jobs.
    folder_.write("duckdb.sql", "SET threads = 1;\nPRAGMA disable_optimizer;\n" + job_.duckdb);
    const test::Outcome outcome = test::run_shell("\"$DUCKDB\" -bail < duckdb.sql", folder_.path(""));
    if (outcome.status != 0) throw std::runtime_error(outcome.err);
    for (const RandomJob::Output& output : job_.outputs)
      check_rows(output, unquoted_lines(folder_.read(output.name + ".csv")));
  }

  /// What was drawn, for the message of a failure.
  std::string settings;

 private:
  void check_results(const Pipeline& pipeline) const {
    for (const RandomJob::Output& output : job_.outputs) {
      const bool has_op = pipeline.columns(output.name).front().name == "op";
      if (has_op && output.changes == Changes::no)
        throw std::runtime_error(output.name + " only grows, but has an op column\n");
      Lines lines = unquoted_lines(folder_.read(output.name + ".csv"));
      if (!lines.empty() && (output.name == "select" || lines.front().starts_with("op,"))) lines.erase(lines.begin());
      check_rows(output, has_op ? net_of(lines) : lines);
    }
  }

  static Lines net_of(const Lines& changes) {
    std::multiset<std::string> rows;
    for (const std::string& line : changes) {
      if (line.starts_with("+,")) {
        rows.insert(line.substr(2));
      } else if (!line.starts_with("-,") || !rows.extract(line.substr(2))) {
        throw std::runtime_error("this is taken back before it is written: " + line + "\n");
      }
    }
    return {rows.begin(), rows.end()};
  }

  static void check_rows(const RandomJob::Output& output, Lines rows) {
    std::ranges::sort(rows);
    if (rows == output.rows) return;
    throw std::runtime_error(fmt::format("{} has {} rows, and should have {}\n{}{}", output.name, rows.size(),
                                         output.rows.size(), lines_only_in(output.rows, rows, "missing"),
                                         lines_only_in(rows, output.rows, "extra")));
  }

  const RandomJob& job_;
  reference::Dice dice_;
  test::Scratch folder_;
};

}  // namespace

std::string fault_of(const RandomJob& job, Way way, std::uint64_t seed) {
  Run run(job, (seed * 8) + static_cast<std::uint64_t>(way));
  try {
    if (way == Way::killed) {
      run.killed();
    } else if (way == Way::duckdb) {
      run.in_duckdb();
    } else {
      run.in_engine(way);
    }
  } catch (const std::exception& error) {
    constexpr std::array names{"inlined", "stepped", "resumed", "threads", "killed", "duckdb"};
    return fmt::format("seed {} {} {}\n{}\n", seed, names.at(static_cast<std::size_t>(way)), run.settings,
                       error.what());
  }
  return {};
}

}  // namespace weir::batch
