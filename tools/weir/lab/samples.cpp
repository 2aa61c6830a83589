#include "lab/samples.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <weir/error.hpp>
#include <weir/files.hpp>
#include <weir/pipeline.hpp>

#include "console.hpp"
#include "lab/common.hpp"

namespace weir::lab {
namespace {

constexpr std::string_view elsewhere = " Set TMPDIR to a folder with room for it.";

/// The writer was most likely in the middle of a row, and so of any array or compressed stream around it.
void keep_whole_rows(FileSpec& file, const FileHandle& copy) {
  const FileHandle rows = cli::temporary_file(temporary_folder(), elsewhere);
  const auto write = [&](std::string_view lines) {
    if (!write_all(rows.get(), lines)) cli::fail_io("cannot trim the sample", elsewhere);
  };
  read_lines(file, write, true);
  if (dup2(rows.get(), copy.get()) < 0) cli::fail_io("cannot trim the sample");
  file.encoding.clear();
}

}  // namespace

Samples::Samples(PipelineSpec& spec, Duration limit) : limit_(limit) {
  for (SourceSpec& source : spec.sources) add(source.file);
  for (TableSpec& table : spec.tables) add(table.file);
  copy_all();
  for (Sample& sample : samples_) {
    sample.is_cut_short = static_cast<bool>(sample.from);
    sample.from = {};
    try {
      if (sample.is_cut_short && sample.file->format != Format::weir) keep_whole_rows(*sample.file, sample.copy);
    } catch (const Error& error) {
      throw Error(error.kind(), in_users_terms(error.what()));
    }
  }
}

void Samples::add(FileSpec& file) {
  if (file.path != "-" && !is_pipe(file.path)) return;
  Sample& sample = samples_.emplace_back();
  sample.shown = file.path == "-" ? "standard input" : file.path;
  // Without O_NONBLOCK, opening a FIFO waits for its writer.
  sample.from = FileHandle(file.path == "-" ? dup(STDIN_FILENO) : open(file.path.c_str(), O_RDONLY | O_NONBLOCK));
  if (!sample.from) cli::fail_io(sample.shown + ": cannot open it");
  sample.copy = cli::temporary_file(temporary_folder(), elsewhere);
  sample.file = &file;
  file.format = format_of(file);
  file.path = sample.path = fmt::format("/proc/self/fd/{}", sample.copy.get());
}

void Samples::copy_all() {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  std::string buffer(std::size_t{64} * 1024, '\0');
  std::vector<pollfd> pipes(samples_.size());
  bool has_told = false;
  while (std::ranges::any_of(samples_, [](const Sample& sample) { return static_cast<bool>(sample.from); })) {
    const Duration elapsed = std::chrono::steady_clock::now() - start;
    if (elapsed >= limit_) return;
    if (elapsed > 2s && !std::exchange(has_told, true)) {
      cli::log(LogLevel::info, fmt::format("Sampling the input until it ends, or for {}.", format_duration(limit_)));
    }
    for (std::size_t i = 0; i < pipes.size(); ++i) pipes[i] = {samples_[i].from.get(), POLLIN, 0};
    if (poll(pipes.data(), pipes.size(), 50) <= 0) continue;
    for (std::size_t i = 0; i < pipes.size(); ++i) {
      if (pipes[i].revents == 0) continue;
      Sample& sample = samples_[i];
      const ssize_t got = read(sample.from.get(), buffer.data(), buffer.size());
      if (got < 0 && errno != EINTR && errno != EAGAIN) cli::fail_io(sample.shown + ": cannot read it");
      if (got == 0) sample.from = {};
      if (got > 0 && !write_all(sample.copy.get(), {buffer.data(), static_cast<std::size_t>(got)})) {
        cli::fail_io(sample.shown + ": cannot write its sample", elsewhere);
      }
    }
  }
}

std::string Samples::in_users_terms(std::string_view message) const {
  std::string text(message);
  // Backwards, because one descriptor's number may begin a later one's.
  for (auto sample = samples_.rbegin(); sample != samples_.rend(); ++sample) {
    if (const std::size_t at = text.find(sample->path); at != std::string::npos) {
      text.replace(at, sample->path.size(), sample->shown);
    }
  }
  return text;
}

std::vector<std::string> Samples::notes() const {
  std::vector<std::string> notes;
  for (const Sample& sample : samples_) {
    if (sample.is_cut_short) notes.push_back(cut_short_note(sample.shown, limit_));
  }
  return notes;
}

}  // namespace weir::lab
