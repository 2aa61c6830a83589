#include "io/file_set/file_follower.hpp"

#include <fmt/core.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <tuple>
#include <weir/error.hpp>

#include "io/format.hpp"
#include "io/text/lines.hpp"
#include "types/ticks.hpp"

namespace weir {
namespace {

/// Listing works on every file system, which inotify does not.
constexpr std::chrono::milliseconds look_interval{50};
/// For a step of a rotation that is still to come, and for the end of a file's last line.
constexpr std::chrono::seconds rotation_patience{5};
/// How long a file that is not the newest stays open, and a lost one known, after its last change.
constexpr std::chrono::seconds file_memory{60};

/// Up to here, a file that grows is compared with all that was read of it. A larger one is known by its head.
constexpr std::uint64_t small_file_bytes = std::uint64_t{1} << 20U;

bool ends_in_line_end(const InputFile& file, std::uint64_t size_bytes) {
  std::array<char, 2> last{};
  const std::size_t size = file.read_at(size_bytes - std::min<std::uint64_t>(size_bytes, 2), last.data(), 2);
  // The second form is that of UTF-16.
  return size == 0 || is_line_end(last[size - 1]) || (is_line_end(last[0]) && last[1] == '\0');
}

bool is_removed(const InputFile& file) noexcept {
  struct stat status{};
  return ::fstat(file.descriptor(), &status) == 0 && status.st_nlink == 0;
}

std::string_view name_in(std::string_view path) noexcept { return path.substr(path.rfind('/') + 1); }

/// For two files that begin alike. Small ones may well do that by chance, so it takes a further sign.
bool is_copy_of(const SetFile& original, const ListedFile& listed) {
  return original.was_emptied || original.head.size_bytes > FileHead::bytes_behind_first_line ||
         unrotated_name(name_in(original.place)) == unrotated_name(name_in(listed.path));
}

bool is_packed_alike(const SetFile& original, const ListedFile& listed) noexcept {
  return compression_suffix(original.place) == compression_suffix(listed.path);
}

/// False for an edited version of the original. A copy under another name may lack its last lines.
bool has_what_was_read(const SetFile& original, const ListedFile& listed, const InputFile& handle) {
  if (!is_packed_alike(original, listed)) return true;
  if (listed.state.size_bytes < original.digest.size_bytes) return name_in(listed.path) != name_in(original.place);
  return handle.starts_with(original.digest);
}

/// A listing can miss a file that is being renamed. Its rows would then be read after newer ones.
std::vector<ListedFile> steady_listing(const std::string& pattern, const std::list<SetFile>& known) {
  const auto is_same = [](const auto& left, const auto& right) { return left.state.id == right.state.id; };
  std::vector<ListedFile> listing = list_set(pattern, true);
  std::set<decltype(FileStatus::id)> ids;
  for (const SetFile& file : known) ids.insert(file.state.id);
  const bool has_news =
      std::ranges::any_of(listing, [&](const ListedFile& file) { return !ids.contains(file.state.id); });
  for (int tries = has_news ? 10 : 0; tries > 0; --tries) {
    const std::vector<ListedFile> before = std::exchange(listing, list_set(pattern, true));
    if (std::ranges::equal(before, listing, is_same)) break;
  }
  return listing;
}

}  // namespace

FileFollower::FileFollower(SetFiles& files, std::function<void(LogLevel, std::string_view)> log)
    : files_(files), log_(std::move(log)), timer_(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
  if (timer_) return;
  throw Error(ErrorKind::io, fmt::format("{}: cannot follow it: {}. Raise the limit on open files.",
                                         files.input().file.path, std::generic_category().message(errno)));
}

bool FileFollower::is_due() {
  std::uint64_t expirations = 0;
  is_due_ = ::read(timer_.get(), &expirations, sizeof expirations) > 0 || is_due_;
  return is_due_;
}

void FileFollower::start_timer(Clock::duration after) const noexcept {
  const itimerspec once{{}, timespec_of(after)};
  ::timerfd_settime(timer_.get(), 0, &once, nullptr);
}

void FileFollower::look() {
  now_ = Clock::now();
  ++looks_;
  const std::vector<ListedFile> listing = steady_listing(files_.input().file.path, files_.all());
  const Clock::duration listing_time = Clock::now() - now_;
  std::map<FileId, const ListedFile*> unknown;
  for (const ListedFile& listed : listing) unknown[listed.state.id] = &listed;
  for (SetFile& file : files_.all()) {
    if (file.is_lost) continue;
    const auto found = unknown.find(file.state.id);
    const ListedFile* listed = found != unknown.end() ? found->second : nullptr;
    if (track(file, listed) && listed != nullptr) unknown.erase(found);
  }

  std::map<FileId, Twin> twins;
  is_unsettled_ = false;
  for (const ListedFile& listed : listing) {
    if (unknown.contains(listed.state.id)) adopt(listed, twins);
  }
  twins_ = std::move(twins);
  files_.remove_if([this](const SetFile& file) {
    return file.is_lost && file.is_read && (file.head.size_bytes == 0 || now_ - file.changed_at > file_memory);
  });
  choose_holders();
  if (looks_ == 1 && holders_.empty()) {
    log_(LogLevel::info, files_.input().file.path + ": there is no such file yet. It is read when it appears.");
  }
  is_due_ = false;
  start_timer(std::max<Clock::duration>(look_interval, 10 * listing_time));
}

bool FileFollower::track(SetFile& file, const ListedFile* listed) {
  const std::optional<ListedFile> now = listed != nullptr ? *listed : find_moved(file);
  if (!now) return lose(file), false;
  file.place = now->path;
  file.is_rotated = now->is_rotated;
  // Writing does not always show in the size or the time, which has ticks of milliseconds.
  if (now->state == file.state && !(file.open && is_rewritten(file))) return true;

  const bool has_given_nothing =
      file.role == SetFile::Role::old
          ? !now->is_rotated
          : file.role == SetFile::Role::copy || (file.head.size_bytes == 0 && file.gate.rows == 0);
  if (has_given_nothing && listed != nullptr) {
    // It may be turning into a copy, so it is looked at like a new file.
    file.head = {};
    file.state.size_bytes = 0;
    return lose(file), false;
  }
  const std::unique_ptr<InputFile> opened = file.open ? nullptr : open_listed(now->path, now->state);
  if (!file.open && !opened) return true;
  const InputFile& handle = file.open ? *file.open->handle : *opened;
  std::string head = read_head(handle, files_.input().file.encoding);
  if (now->state.size_bytes < file.state.size_bytes || !file.head.begins(head)) return lose(file), false;
  const bool is_checked_whole =
      now->state.size_bytes == file.state.size_bytes || file.digest.size_bytes <= small_file_bytes;
  if (is_checked_whole && !handle.starts_with(file.digest)) return lose(file), false;

  if (now->state.size_bytes > file.state.size_bytes) {
    if (std::exchange(file.was_cut, false)) refuse_rest_of_cut_row(file, handle);
    file.changed_in = looks_;
    file.changed_at = now_;
    file.head = FileHead::of(head);
    if (file.open && file.open->growing.is_sealed) files_.close(file);
    if (file.open) file.open->growing.size_bytes = now->state.size_bytes;
    if (file.open) file.head_text = std::move(head);
    if (file.role == SetFile::Role::read) files_.queue(file);
  }
  file.state = now->state;
  return true;
}

std::optional<ListedFile> FileFollower::find_moved(const SetFile& file) const {
  if (file.open) return ListedFile{file.place, FileStatus::of(file.open->handle->descriptor()), true};
  if (file.is_read) return std::nullopt;
  // A job that has been copied may not go back to its old folder.
  const std::string& pattern = files_.input().file.path;
  if (!would_list(pattern, file.place) && !would_list(pattern, std::string(unrotated_name(file.place))))
    return std::nullopt;
  std::error_code error;
  const std::string folder = file.place.substr(0, file.place.rfind('/') + 1);
  for (std::filesystem::directory_iterator entry(folder + ".", error); !error && entry != decltype(entry)();
       entry.increment(error)) {
    const std::string path = folder + entry->path().filename().string();
    const std::optional<FileStatus> state = FileStatus::of(path);
    if (state && state->id == file.state.id) return ListedFile{path, *state, true};
  }
  return std::nullopt;
}

bool FileFollower::is_rewritten(const SetFile& file) const {
  const InputFile& handle = *file.open->handle;
  return FileStatus::of(handle.descriptor()).size_bytes < file.state.size_bytes ||
         !file.head.begins(read_head(handle, files_.input().file.encoding));
}

void FileFollower::refuse_rest_of_cut_row(const SetFile& file, const InputFile& handle) const {
  char next = '\n';
  if (handle.read_at(file.state.size_bytes, &next, 1) == 0 || is_line_end(next)) return;
  throw Error(ErrorKind::data,
              fmt::format("{}: its last line had no end for {} s, so it was read as a row. Now "
                          "the line goes on, and that row was wrong. Have the writer write whole lines.",
                          file.place, rotation_patience.count()));
}

void FileFollower::lose(SetFile& file) {
  // Nothing is known to be missing of a file that was last seen empty.
  if (file.state.size_bytes == 0) file.is_read = true;
  file.was_emptied = file.open && !is_removed(*file.open->handle);
  std::string head = std::move(file.head_text);
  files_.close(file);
  files_.dequeue(file);
  file.head_text = std::move(head);
  file.is_lost = true;
  file.changed_at = now_;
}

SetFile* FileFollower::original_of(const ListedFile& listed, std::string_view head) {
  if (head.empty() || (looks_ == 1 && compression_suffix(listed.path).empty())) return nullptr;
  const FileHead whole = FileHead::of(head);
  std::map<std::uint64_t, std::uint64_t> hashes;
  const auto is_original = [&](const SetFile& file) {
    if (file.role != SetFile::Role::read)
      return file.head == whole && (listed.is_rotated || file.role == SetFile::Role::copy);
    // A header alone says nothing.
    if (file.head.size_bytes == 0 || (file.is_read && file.gate.rows == 0)) return false;
    if (file.head.size_bytes > head.size()) return file.head_text.starts_with(head);
    const auto [hash, is_new] = hashes.try_emplace(file.head.size_bytes);
    if (is_new) hash->second = FileHead::of(head.substr(0, file.head.size_bytes)).hash;
    return hash->second == file.head.hash;
  };
  SetFile* original = nullptr;
  for (SetFile& file : files_.all()) {
    const bool is_better =
        original == nullptr || std::pair(file.is_lost, file.role == SetFile::Role::read) >
                                   std::pair(original->is_lost, original->role == SetFile::Role::read);
    if (is_better && is_original(file)) original = &file;
  }
  return original;
}

void FileFollower::adopt(ListedFile listed, std::map<FileId, Twin>& twins) {
  using Role = SetFile::Role;
  const std::unique_ptr<InputFile> handle = open_listed(listed.path, listed.state);
  is_unsettled_ = is_unsettled_ || !handle;
  if (!handle) return;
  listed.state = FileStatus::of(handle->descriptor());
  const std::string head = read_head(*handle, files_.input().file.encoding);
  Role role = !listed.is_rotated ? Role::read : looks_ == 1 ? Role::old : head.empty() ? Role::copy : Role::read;

  SetFile* original = original_of(listed, head);
  const bool is_copy = original != nullptr && is_copy_of(*original, listed);
  if (is_copy && (original->role != Role::read || head.size() < original->head.size_bytes)) {
    role = original->role == Role::old ? Role::old : Role::copy;
  } else if (original != nullptr && (original->is_lost || (original->open && is_removed(*original->open->handle)))) {
    if (is_copy && has_what_was_read(*original, listed, *handle)) return move_to_copy(*original, listed, head);
  } else if (original != nullptr && role == Role::read) {
    const auto known = twins_.find(listed.state.id);
    const bool is_unchanged = known != twins_.end() && known->second.state == listed.state;
    const Twin twin = is_unchanged ? known->second : Twin{listed.state, now_};
    if (listed.is_rotated || now_ - twin.since < rotation_patience) {
      // What has not been read yet may turn out to be a header alone.
      is_unsettled_ = is_unsettled_ || !listed.is_rotated || original->gate.rows == 0;
      twins.emplace(listed.state.id, twin);
      return;
    }
  }
  SetFile& file = files_.add(listed, role);
  file.head = FileHead::of(head);
  file.changed_in = looks_;
  file.changed_at = now_;
}

void FileFollower::move_to_copy(SetFile& file, const ListedFile& copy, std::string_view head) {
  files_.close(file);
  if (!is_packed_alike(file, copy)) file.digest = {};
  file.place = copy.path;
  file.state = copy.state;
  file.is_rotated = copy.is_rotated;
  file.head = FileHead::of(head);
  file.is_lost = file.was_cut = file.was_emptied = false;
  file.changed_at = now_;
  files_.queue(file);
}

FileFollower::Clock::duration FileFollower::quiet_time(const SetFile& file) const {
  const std::chrono::nanoseconds modified(file.state.modified_ns);
  return std::max<Clock::duration>(now_ - file.changed_at,
                                   std::chrono::system_clock::now().time_since_epoch() - modified);
}

void FileFollower::choose_holders() {
  holders_.clear();
  const SetFile* newest = nullptr;
  const auto age = [](const SetFile& file) { return std::tuple(file.changed_in, file.state.modified_ns, file.number); };
  for (const SetFile& file : files_.all()) {
    // Its copy may have been made after the folder was listed.
    if (file.is_lost && (!file.is_read || (file.changed_at == now_ && file.gate.rows > 0))) {
      holders_.push_back(&file);
      if (now_ - file.changed_at < rotation_patience) continue;
      throw Error(
          ErrorKind::io,
          fmt::format("{}: the file was removed or emptied before all its rows were read, and no copy of it is there. "
                      "Keep rotated files beside it, under its name and a number, until they are read.",
                      file.place));
    }
    if (!file.is_lost && !file.is_rotated && (newest == nullptr || age(file) > age(*newest))) newest = &file;
  }
  if (newest != nullptr) holders_.push_back(newest);
  const bool is_table = !files_.input().table_key.empty();
  awaits_last_line_ = false;

  for (SetFile& file : files_.all()) {
    file.is_complete = &file != newest && quiet_time(file) >= file_memory;
    // A table's file is often written by hand, and the streams wait for all of it.
    if ((&file == newest && !is_table) || file.is_lost || file.role != SetFile::Role::read ||
        (file.is_read && !file.open))
      continue;
    const std::unique_ptr<InputFile> opened =
        file.open || file.is_complete ? nullptr : open_listed(file.place, file.state);
    const InputFile* handle = file.open ? file.open->handle.get() : opened.get();
    if (handle != nullptr && !ends_in_line_end(*handle, file.state.size_bytes)) {
      file.is_complete = quiet_time(file) >= rotation_patience;
      if (!file.is_complete) holders_.push_back(&file);
      awaits_last_line_ = awaits_last_line_ || (is_table && !file.is_complete);
    }
    if (file.is_complete && file.is_read) files_.queue(file);
  }
}

bool FileFollower::seal(SetFile& file) {
  const InputFile& handle = *file.open->handle;
  if (!file.is_complete || FileStatus::of(handle.descriptor()) != file.state) return false;
  file.was_cut = compression_suffix(file.place).empty() && !ends_in_line_end(handle, file.state.size_bytes);
  return !std::exchange(file.open->growing.is_sealed, true);
}

std::optional<std::int64_t> FileFollower::held_watermark() const noexcept {
  std::optional<std::int64_t> lowest = is_unsettled_ ? std::optional(start_of_time) : std::nullopt;
  for (const SetFile* file : holders_) lowest = std::min(lowest.value_or(end_of_time), file->watermark.get());
  return lowest;
}

bool FileFollower::holds(const SetFile& file) const noexcept { return std::ranges::count(holders_, &file) > 0; }

}  // namespace weir
