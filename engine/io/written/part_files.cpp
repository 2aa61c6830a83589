#include "io/written/part_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>
#include <weir/error.hpp>

#include "io/file/folder.hpp"
#include "io/file/output_lock.hpp"
#include "io/file/output_target.hpp"
#include "state/saved.hpp"

namespace weir {
namespace {

constexpr std::int64_t parts_mark_version = 1;
constexpr std::size_t most_pending_in_part = std::size_t{128} * 1024;
constexpr std::size_t most_pending_in_parts = std::size_t{8} << 20U;
/// The dot keeps them from those who read the folder.
constexpr std::string_view drafts_start = ".weir-drafts-";

std::uint32_t crc_with(std::uint32_t crc, std::string_view bytes) noexcept {
  return static_cast<std::uint32_t>(crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

/// Of a file's first bytes. Empty if it has fewer.
std::optional<std::uint32_t> crc_of_start(const FileHandle& file, std::uint64_t size) {
  std::string buffer(std::min<std::uint64_t>(size, most_pending_in_part), '\0');
  std::uint32_t crc = 0;
  while (size > 0) {
    const ssize_t got = ::read(file.get(), buffer.data(), std::min<std::uint64_t>(size, buffer.size()));
    if (got <= 0) return std::nullopt;
    crc = crc_with(crc, {buffer.data(), static_cast<std::size_t>(got)});
    size -= static_cast<std::uint64_t>(got);
  }
  return crc;
}

void make_output_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error) return;
  throw Error(ErrorKind::io,
              fmt::format("{}: cannot make this folder: {}. {}", path, error.message(),
                          error == std::errc::filename_too_long ? "Partition by a shorter value."
                                                                : "Check the path, or name a file, as in out.csv."));
}

}  // namespace

PartFiles::PartFiles(Layout layout, const SinkOptions& options)
    : layout_(std::move(layout)), has_checkpoints_(options.checkpoints) {
  // A program that embeds weir may change its working directory.
  layout_.folder = (std::filesystem::absolute(layout_.folder) / "").string();
  if (options.resume && !options.resume->empty()) resume(*options.resume, options.is_finished);
  if (options.is_finished) return;
  make_output_folder(layout_.folder);
  if (::access(layout_.folder.c_str(), W_OK) != 0) throw output_error(layout_.folder, "write", errno);
  if (options.replacing == Replacing::when_done) open_drafts();
}

void PartFiles::open_drafts() {
  drafts_lock_ = FileHandle(::open(layout_.folder.c_str(), O_RDONLY | O_CLOEXEC));
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(layout_.folder, error)) {
    // Only a killed run leaves drafts that nobody has locked.
    const std::string name = entry.path().filename();
    if (name.starts_with(drafts_start) && lock_name(drafts_lock_.get(), name))
      std::filesystem::remove_all(entry, error);
  }
  const std::string name = std::string(drafts_start) + layout_.name;
  static_cast<void>(lock_name(drafts_lock_.get(), name));
  make_output_folder(layout_.folder + name);
  drafts_ = layout_.folder + name + '/';
}

void PartFiles::resume(std::string_view mark, bool is_finished) {
  Bytes padded;
  padded.append(mark);
  Saved saved(padded.view());
  Saved::require(saved.number() == parts_mark_version);
  layout_.name = saved.text();
  while (!saved.empty()) {
    auto& part = *parts_.try_emplace(std::string(saved.text())).first;
    saved.read(part.second.size_bytes, part.second.crc);
    const std::string path = path_of(part);
    const FileHandle file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    char more = 0;
    if (crc_of_start(file, part.second.size_bytes) == part.second.crc &&
        (!is_finished || ::read(file.get(), &more, 1) == 0)) {
      continue;
    }
    throw Error(ErrorKind::data, fmt::format("{}: this output {} since the checkpoint. Put it back as it was. To start "
                                             "the job over, remove the checkpoint folder and all files named {}.",
                                             path, file ? "has been changed" : "has gone", layout_.name));
  }
}

std::string PartFiles::path_of(const Parts::value_type& part) const {
  return is_held_back() ? drafts_ + std::to_string(part.second.number) : layout_.folder + part.first + layout_.name;
}

void PartFiles::begin() {
  if (std::exchange(is_begun_, true) || !has_checkpoints_) return;
  has_failed_ = true;
  // What was written after the checkpoint, or before the first one, will be written again.
  namespace fs = std::filesystem;
  std::error_code error;
  fs::recursive_directory_iterator entry(layout_.folder, fs::directory_options::skip_permission_denied, error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (entry->path().filename() != layout_.name) continue;
    const std::string& path = entry->path().native();
    const std::size_t start = layout_.folder.size();
    if (parts_.contains(std::string_view(path).substr(start, path.size() - start - layout_.name.size()))) continue;
    if (::unlink(path.c_str()) != 0) throw output_error(path, "remove", errno);
  }
  if (error) throw output_error(layout_.folder, "read", error.value());
  for (const auto& part : parts_) {
    const std::string path = path_of(part);
    if (::truncate(path.c_str(), static_cast<off_t>(part.second.size_bytes)) != 0) {
      throw output_error(path, "cut back", errno);
    }
  }
  if (parts_.empty()) sync_name_of(layout_.folder);
  has_failed_ = false;
}

void PartFiles::write(std::string_view partition, std::string_view bytes) {
  begin();
  if (has_failed_) return;
  auto found = parts_.find(partition);
  if (found == parts_.end()) {
    found = parts_.try_emplace(std::string(partition), Part{.number = parts_.size(), .pending = layout_.header}).first;
    pending_bytes_ += layout_.header.size();
  }
  Part& part = found->second;
  if (!std::exchange(part.is_listed, true)) listed_.push_back(&*found);
  part.pending += bytes;
  pending_bytes_ += bytes.size();
  if (part.pending.size() >= most_pending_in_part) append(*found);
  if (pending_bytes_ >= most_pending_in_parts) flush();
}

void PartFiles::append(Parts::value_type& part) {
  auto& [partition, own] = part;
  if (own.pending.empty() || std::exchange(has_failed_, true)) return;
  const std::string path = path_of(part);
  const bool is_new = own.size_bytes == 0;
  if (is_new && !is_held_back()) make_output_folder(layout_.folder + partition);
  const FileHandle file(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | (is_new ? O_CREAT | O_EXCL : 0), 0666));
  if (!file && (is_new || errno != ENOENT)) throw output_error(path, "write", errno);
  require_untouched(part, file.get());
  // A network file system may report a full disk only when a descriptor is closed.
  if (!write_all(file.get(), own.pending) || (::close(::dup(file.get())) != 0 && errno != EINTR && errno != EBADF)) {
    throw output_error(path, "write", errno);
  }
  if (has_checkpoints_) {
    own.crc = crc_with(own.crc, own.pending);
    const std::scoped_lock lock(mutex_);
    unsynced_.insert(path);
    for (std::size_t end = layout_.folder.size(); is_new && end != 0; end = path.find('/', end) + 1) {
      unsynced_.insert(path.substr(0, end));
    }
  }
  own.size_bytes += own.pending.size();
  pending_bytes_ -= own.pending.size();
  std::string().swap(own.pending);
  has_failed_ = false;
}

/// Without a descriptor it goes by the path.
void PartFiles::require_untouched(const Parts::value_type& part, int file) const {
  struct stat status{};
  const bool is_there = (file >= 0 ? ::fstat(file, &status) : ::stat(path_of(part).c_str(), &status)) == 0;
  if (is_there && std::cmp_equal(status.st_size, part.second.size_bytes)) return;
  throw Error(ErrorKind::io, fmt::format("{}: another program has {} it during the run, so it lacks results. Run "
                                         "again, and leave the folder alone until the run ends.",
                                         path_of(part), is_there ? "changed" : "removed"));
}

void PartFiles::flush() {
  begin();
  for (Parts::value_type* part : listed_) {
    append(*part);
    part->second.is_listed = false;
  }
  listed_.clear();
}

void PartFiles::close(bool is_finished) {
  flush();
  if (has_failed_) return;
  for (const auto& part : parts_) require_untouched(part, -1);
  sync();
  is_finished_ = is_finished;
  if (!is_held_back()) write_success_files();
}

std::string PartFiles::mark() {
  flush();
  Bytes bytes;
  save_numbers(bytes, parts_mark_version);
  save_text(bytes, layout_.name);
  for (const auto& [partition, part] : parts_) {
    save_text(bytes, partition);
    save_numbers(bytes, part.size_bytes, part.crc);
  }
  return std::string(bytes.view());
}

void PartFiles::sync() {
  std::unique_lock lock(mutex_);
  const std::set<std::string> paths = std::exchange(unsynced_, {});
  lock.unlock();
  for (const std::string& path : paths) {
    const FileHandle file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    // Some file systems have no way to sync a folder.
    if (!file || (::fsync(file.get()) != 0 && errno != EINVAL)) throw output_error(path, "write", errno);
  }
}

void PartFiles::prepare() {
  flush();
  for (const auto& part : parts_) make_output_folder(layout_.folder + part.first);
}

void PartFiles::put_in_place() {
  for (const auto& part : parts_) {
    const std::string path = layout_.folder + part.first + layout_.name;
    if (std::rename(path_of(part).c_str(), path.c_str()) != 0) throw output_error(path, "create", errno);
  }
  release();
  write_success_files();
}

void PartFiles::release() noexcept {
  std::error_code ignored;
  if (is_held_back()) std::filesystem::remove_all(std::exchange(drafts_, {}), ignored);
}

void PartFiles::write_success_files() const {
  if (!is_finished_ || layout_.success_file.empty()) return;
  for (const auto& part : parts_) {
    const std::string path = layout_.folder + part.first + layout_.success_file;
    const FileHandle file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    if (!file) throw output_error(path, "create", errno);
  }
}

}  // namespace weir
