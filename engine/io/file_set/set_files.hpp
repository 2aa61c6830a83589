#pragma once

#include <chrono>
#include <cstdint>
#include <list>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/file/input_file.hpp"
#include "io/file_set/file_list.hpp"
#include "plan/plan.hpp"
#include "runtime/reader.hpp"
#include "runtime/sources/row_run.hpp"

namespace weir {

/// The start of a file's text. It tells the file again after it has been copied or compressed.
struct FileHead {
  static constexpr std::size_t bytes_behind_first_line = 4096;

  std::uint64_t size_bytes = 0;
  std::uint64_t hash = 0;

  [[nodiscard]] static FileHead of(std::string_view text) noexcept;
  [[nodiscard]] bool begins(std::string_view text) const noexcept;

  friend bool operator==(const FileHead&, const FileHead&) = default;
};

/// The first line and up to 4 KiB of the whole lines behind it. Empty if the file is not text.
[[nodiscard]] std::string read_head(const InputFile& file, const std::string& encoding);
/// Null if the path no longer leads to that file.
[[nodiscard]] std::unique_ptr<InputFile> open_listed(const std::string& path, const FileStatus& state);

/// It stays until the last decoder of its reader has gone.
struct OpenFile {
  /// The set's, with the file's path.
  InputPlan input;
  /// These two are set for a followed file, which is read on when it is renamed or removed.
  std::unique_ptr<InputFile> handle;
  GrowingFile growing;
  std::unique_ptr<Reader> reader;
};

/// One file of a folder or a pattern. Its `place` is its path.
struct SetFile : RowRun {
  enum class Role : std::uint8_t {
    read,
    /// It had been rotated before the job began.
    old,
    /// So far it has nothing that has not been read in another file. It is looked at anew when it changes.
    copy,
  };

  std::uint64_t number = 0;
  /// As last seen.
  FileStatus state;
  FileHead head;
  std::shared_ptr<OpenFile> open;
  /// Where a new reader goes on. Empty at the start.
  std::string mark;
  /// All that it has has been claimed.
  bool is_read = false;
  /// Its rank among the files to be read: its watermark when that was last looked at.
  std::int64_t rank = start_of_time;

  // Only for a followed file.
  Role role = Role::read;
  /// What `head` was made of, while the file is in use.
  std::string head_text;
  /// Of all that has been read of it.
  FileDigest digest;
  bool is_rotated = false;
  /// It has been quiet for so long that its end is taken for one.
  bool is_complete = false;
  /// Its last line had no end, and has been taken for a row.
  bool was_cut = false;
  /// The number of the listing that last found it new or longer.
  std::uint64_t changed_in = 0;
  std::chrono::steady_clock::time_point changed_at;
  /// Its content is gone, unless a copy turns up.
  bool is_lost = false;
  /// It was lost by being emptied, as after a copy.
  bool was_emptied = false;
};

/// The files of one input, of which a few are open at a time. Not thread-safe.
class SetFiles {
 public:
  /// `input` outlives it.
  SetFiles(const InputPlan& input, ReaderOptions options);

  /// Looks at its times, and leaves it to be read.
  SetFile& add(const ListedFile& listed, SetFile::Role role = SetFile::Role::read);
  /// As it was at a checkpoint.
  SetFile& add_saved(std::uint64_t number, const ListedFile& listed);
  void scan_times_of(SetFile& file);
  /// They are closed and read.
  template <typename Test>
  void remove_if(Test test) {
    all_.remove_if(test);
  }

  /// Puts a file among those to be read, by its watermark, or takes it out.
  void queue(SetFile& file);
  void dequeue(SetFile& file) { queue_.erase(&file); }
  /// The file to be read that is furthest behind, or null.
  [[nodiscard]] SetFile* first() const noexcept { return queue_.empty() ? nullptr : *queue_.begin(); }

  [[nodiscard]] bool has_room_to_open() const noexcept { return opened_.size() < most_open_; }
  /// Returns false if a followed file is no longer at its path.
  [[nodiscard]] bool open(SetFile& file);
  /// None of its chunks is under way.
  void close(SetFile& file);

  [[nodiscard]] const InputPlan& input() const noexcept { return input_; }
  [[nodiscard]] std::list<SetFile>& all() noexcept { return all_; }
  [[nodiscard]] const std::vector<SetFile*>& opened() const noexcept { return opened_; }

  struct IsBehind {
    bool operator()(const SetFile* left, const SetFile* right) const noexcept {
      return std::pair(left->rank, left->number) < std::pair(right->rank, right->number);
    }
  };

 private:
  [[nodiscard]] std::shared_ptr<OpenFile> open_reader_of(const SetFile& file, ReaderOptions options) const;

  const InputPlan& input_;
  ReaderOptions options_;
  std::list<SetFile> all_;
  std::set<SetFile*, IsBehind> queue_;
  std::vector<SetFile*> opened_;
  std::size_t most_open_ = 24;
  std::uint64_t next_number_ = 0;
};

}  // namespace weir
