#include "connectors/redis/row_identity.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <optional>
#include <random>
#include <system_error>
#include <weir/error.hpp>
#include <weir/file_handle.hpp>

#include "io/checksum.hpp"
#include "io/file/input_file.hpp"

namespace weir::redis {
namespace {

std::uint64_t random_number() {
  std::random_device chance;
  return std::uniform_int_distribution<std::uint64_t>()(chance);
}

template <typename... Numbers>
std::uint64_t combined(Numbers... numbers) noexcept {
  const std::array parts{static_cast<std::uint64_t>(numbers)...};
  return checksum({reinterpret_cast<const char*>(parts.data()), sizeof parts});
}

/// Of a file, a folder or a pattern. A pipe has none, since its name says nothing of what comes through it. The host is
/// no part of it: a container that is started again has another.
std::optional<std::string> real_path(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (path.empty() || fs::is_other(path == "-" ? "/dev/stdin" : path, error)) return std::nullopt;
  const fs::path real =
      path == "-" ? fs::canonical("/dev/stdin", error) : fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? std::nullopt : std::optional(real.string());
}

/// Format 1 told files apart by their size and their two ends too.
std::uint64_t sample_content(const std::string& path) {
  constexpr std::uint64_t sample_bytes = std::uint64_t{64} * 1024;
  const InputFile file(path);
  const std::uint64_t size = file.size_bytes().value_or(0);
  std::string samples = fmt::format("{}\n", size);
  std::string sample(std::min(size, sample_bytes), '\0');
  for (const std::uint64_t offset : {std::uint64_t{0}, size - sample.size()}) {
    samples.append(sample, 0, file.read_at(offset, sample.data(), sample.size()));
  }
  return checksum(samples);
}

}  // namespace

RowIdentity::RowIdentity(const Plan& plan, std::size_t stream, const EngineContext& context)
    : is_topic_(plan.streams[stream].input.origin == Origin::kafka),
      has_event_time_(plan.event_time),
      process_(random_number()),
      input_(process_),
      format_1_input_(process_) {
  const SourceSpec& source = plan.spec.sources[plan.streams[stream].source];
  if (is_topic_) {
    // Not the brokers: each member of a group may know other ones.
    input_ = format_1_input_ = checksum("topic\n" + source.kafka->topic);
    return;
  }
  if (const std::optional<std::string> path = real_path(source.file.path)) {
    input_ = checksum("path\n" + *path);
    if (std::error_code error; std::filesystem::is_regular_file(*path, error)) {
      format_1_input_ = checksum(fmt::format("file\n{}\n{}", *path, sample_content(source.file.path)));
    }
  }
  if (context.takes_checkpoints()) keep_in_note(fmt::format("{}/dedup-{}", context.checkpoint_folder, stream));
}

/// A job may be resumed in another folder or on another pipe, so a note among its checkpoints keeps its first identity.
void RowIdentity::keep_in_note(const std::string& path) {
  int version = 0;
  std::uint64_t input = 0;
  std::uint64_t format_1_input = 0;
  std::ifstream reader(path);
  const bool is_whole = reader >> version >> input >> format_1_input && reader.get() == '\n';
  if (is_whole && version <= 2) format_1_input_ = format_1_input;
  if (is_whole && version == 2) {
    input_ = input;
    return;
  }
  const std::string text = fmt::format("2 {} {}\n", input_, format_1_input_);
  const FileHandle file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file && write_all(file.get(), text) && ::fsync(file.get()) == 0) return;
  throw Error(ErrorKind::io, fmt::format("{}: cannot write it: {}. Check the checkpoint folder.", path,
                                         std::generic_category().message(errno)));
}

std::uint64_t RowIdentity::input(std::size_t partition) const noexcept { return combined(input_, partition); }

// A line may hold many rows, so they are counted. The time tells rows apart where a topic was made anew, and its
// offsets began again.
std::uint64_t RowIdentity::in_run(std::size_t partition, const DedupStore::Question& row,
                                  std::uint64_t ordinal) const noexcept {
  return is_topic_ ? in_format_1(partition, row) : combined(process_, ordinal);
}

std::uint64_t RowIdentity::across_runs(std::size_t partition, const DedupStore::Question& row) const noexcept {
  return is_topic_ ? in_format_1(partition, row) : combined(input_, partition, has_event_time_ ? row.time : row.line);
}

std::uint64_t RowIdentity::in_format_1(std::size_t partition, const DedupStore::Question& row) const noexcept {
  return combined(format_1_input_, partition, row.line, has_event_time_ ? row.time : 0);
}

}  // namespace weir::redis
