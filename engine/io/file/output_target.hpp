#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <weir/error.hpp>
#include <weir/file_handle.hpp>

namespace weir {

/// The descriptor that "-", "/dev/stdout" or "/dev/stderr" names. Opening those anew would empty a redirected file.
[[nodiscard]] std::optional<int> standard_output_for(std::string_view path) noexcept;
/// Also those that lead nowhere. False at a link such as /dev/fd/3, which stands for an open file.
[[nodiscard]] bool follow_links(std::string& path);

/// For a call on an output that the system has refused with this `errno`.
[[nodiscard]] Error output_error(const std::string& place, const char* action, int code);

/// Where an output's bytes go: a pipe or device, a file, or a draft that takes the file's place later. While it lives,
/// no other run gets the file. Opening it changes no content. Calls throw `Error`.
class OutputTarget {
 public:
  enum class Use : std::uint8_t {
    /// A missing file is created, and goes again unless it is `cut`.
    write,
    /// It can be read too. A missing file stays missing, and has no descriptor.
    resume,
    draft,
  };

  OutputTarget(const std::string& path, Use use);
  OutputTarget(const OutputTarget&) = delete;
  OutputTarget& operator=(const OutputTarget&) = delete;
  /// Drops a draft.
  ~OutputTarget();

  [[nodiscard]] int descriptor() const noexcept { return standard_.value_or(draft_ ? draft_.get() : file_.get()); }
  [[nodiscard]] bool is_regular() const noexcept { return is_regular_; }
  /// A regular file that is not the shell's.
  [[nodiscard]] bool is_own_file() const noexcept { return is_regular_ && !standard_; }
  [[nodiscard]] bool is_draft() const noexcept { return static_cast<bool>(draft_); }

  /// Cuts an own file to this size. Writing goes on from there.
  void cut(std::uint64_t size);
  /// Throws if another program has removed, replaced or resized the file, which has been written up to `size`.
  void require_untouched(std::uint64_t size) const;

  /// Of a draft: does all of `put_in_place` that is likely to fail, and leaves the file as it is.
  void prepare(std::uint64_t size);
  /// After `prepare`. Writing may go on, to the file itself.
  void put_in_place(std::uint64_t size);

 private:
  void open_standard();
  void open_file(Use use);
  void open_draft(bool has_name);
  void copy_draft(std::uint64_t size);
  void remove_leftover() noexcept;
  [[nodiscard]] std::string draft_path() const;
  [[noreturn]] void refuse_second_run() const;
  [[noreturn]] void fail(const char* action) const;

  std::string path_;
  std::string place_;
  std::optional<int> standard_;
  /// The working directory, which a program that embeds weir may change.
  FileHandle base_;
  /// Empty, or with a slash at its end.
  std::string folder_;
  std::string name_;
  FileHandle name_lock_;
  FileHandle file_;
  FileHandle draft_;
  /// A file that this has made, and that goes with it.
  std::string leftover_;
  bool is_regular_ = false;
  /// The shell has opened a file with >, so that writes of others would land on top of these.
  bool locks_standard_ = false;
  /// A caller may also hand over a file that has no name, and read it through its own descriptor.
  bool standard_had_name_ = false;
  /// The draft cannot take over the file's name, or all else that the file has.
  bool is_copied_ = false;
};

}  // namespace weir
