#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "io/file_set/set_files.hpp"

namespace weir {

/// Keeps a set's files up to date as they grow, appear, and are renamed, copied, compressed, emptied or removed. A file
/// is known by its inode, and where that changes by its head. Not thread-safe.
class FileFollower {
 public:
  /// `files` outlives it.
  FileFollower(SetFiles& files, std::function<void(LogLevel, std::string_view)> log);

  /// Turns readable when a look is due.
  [[nodiscard]] int descriptor() const noexcept { return timer_.get(); }
  [[nodiscard]] bool is_due();
  void make_due() noexcept { is_due_ = true; }
  /// The files have come from a checkpoint, so those that are not among them are new.
  void resume() noexcept { looks_ = 1; }

  /// Lists the files anew. No chunk is under way. Throws `Error` if rows have been lost.
  void look();
  /// Whether an open file has been emptied or written over since the last look.
  [[nodiscard]] bool is_rewritten(const SetFile& file) const;

  /// For an open file that has nothing more at present: if it is complete, has its reader end, and returns true.
  [[nodiscard]] static bool seal(SetFile& file);

  /// The lowest watermark among the files that are not to be read now, and yet hold windows back.
  [[nodiscard]] std::optional<std::int64_t> held_watermark() const noexcept;
  /// A table's last line has no end, and will soon be taken for a row.
  [[nodiscard]] bool awaits_last_line() const noexcept { return awaits_last_line_; }
  /// More rows are expected in it, so it stays open.
  [[nodiscard]] bool holds(const SetFile& file) const noexcept;

 private:
  using Clock = std::chrono::steady_clock;
  using FileId = decltype(FileStatus::id);

  /// A file that begins like one that is still there: a copy on its way to replace that, or a file of its own.
  struct Twin {
    FileStatus state;
    Clock::time_point since;
  };

  /// Returns false if the listed file has other content now.
  bool track(SetFile& file, const ListedFile* listed);
  [[nodiscard]] std::optional<ListedFile> find_moved(const SetFile& file) const;
  void refuse_rest_of_cut_row(const SetFile& file, const InputFile& handle) const;
  void lose(SetFile& file);
  void adopt(ListedFile listed, std::map<FileId, Twin>& twins);
  [[nodiscard]] SetFile* original_of(const ListedFile& listed, std::string_view head);
  void move_to_copy(SetFile& file, const ListedFile& copy, std::string_view head);
  void choose_holders();
  [[nodiscard]] Clock::duration quiet_time(const SetFile& file) const;
  void start_timer(Clock::duration after) const noexcept;

  SetFiles& files_;
  std::function<void(LogLevel, std::string_view)> log_;
  FileHandle timer_;
  bool is_due_ = true;
  std::uint64_t looks_ = 0;
  Clock::time_point now_;
  std::map<FileId, Twin> twins_;
  /// A file has been listed and not yet taken in, so no window may close.
  bool is_unsettled_ = false;
  bool awaits_last_line_ = false;
  std::vector<const SetFile*> holders_;
};

}  // namespace weir
