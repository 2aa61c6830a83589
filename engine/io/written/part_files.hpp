#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>
#include <weir/file_handle.hpp>

#include "runtime/sink.hpp"

namespace weir {

/// The files that one job adds to a folder: one in each partition, all of one name. None stays open, so there may be
/// any number. The calls are those of a `Flushable`, and throw `Error`. After one has, the others write nothing.
class PartFiles final : public Placement {
 public:
  struct Layout {
    std::string folder;
    /// No other job uses it.
    std::string name;
    /// Begins each file.
    std::string header;
    /// As in `WrittenTable`.
    std::string success_file;
  };

  PartFiles(Layout layout, const SinkOptions& options);
  ~PartFiles() override { release(); }

  /// `partition` is empty, or the folders below, each with a slash behind it.
  void write(std::string_view partition, std::string_view bytes);
  void flush();
  void close(bool is_finished);
  [[nodiscard]] std::string mark();
  void sync();

  void begin() override;
  [[nodiscard]] bool is_held_back() const noexcept override { return !drafts_.empty(); }
  void prepare() override;
  void put_in_place() override;
  void release() noexcept override;

 private:
  struct Part {
    /// Names its draft.
    std::size_t number = 0;
    std::uint64_t size_bytes = 0;
    /// Only with checkpoints.
    std::uint32_t crc = 0;
    std::string pending{};
    bool is_listed = false;
  };
  using Parts = std::map<std::string, Part, std::less<>>;

  [[nodiscard]] std::string path_of(const Parts::value_type& part) const;
  void open_drafts();
  void resume(std::string_view mark, bool is_finished);
  void append(Parts::value_type& part);
  void require_untouched(const Parts::value_type& part, int file) const;
  void write_success_files() const;

  Layout layout_;
  bool has_checkpoints_;
  bool is_begun_ = false;
  bool has_failed_ = false;
  bool is_finished_ = false;
  Parts parts_;
  /// All that have something pending.
  std::vector<Parts::value_type*> listed_;
  std::size_t pending_bytes_ = 0;
  /// A hidden folder, while the files are held back.
  std::string drafts_;
  FileHandle drafts_lock_;

  std::mutex mutex_;
  /// The files and folders that have changed since the last `sync`.
  std::set<std::string> unsynced_;
};

}  // namespace weir
