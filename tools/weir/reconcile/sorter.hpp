#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "files.hpp"

namespace weir::reconcile {

/// What one sort may use.
struct Workspace {
  std::size_t memory_bytes = 0;
  /// For files that have no name, so that they go with the process however it ends.
  std::string folder;

  /// Both throw `Error`.
  [[nodiscard]] FileHandle new_file() const;
  [[nodiscard]] FileHandle copy_of(const std::string& pipe) const;
  void append(const FileHandle& file, std::string_view bytes) const;
};

using RecordCallback = std::function<void(std::string_view)>;

/// Sorts any number of records by their bytes. What does not fit its memory goes to disk in sorted runs.
class Sorter {
 public:
  explicit Sorter(Workspace workspace);

  void add(std::string_view record);
  /// The last call: passes every record on, in order.
  void drain(const RecordCallback& on_record);

 private:
  struct Entry {
    /// The record's first bytes, which settle most comparisons.
    std::uint64_t start = 0;
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };
  /// A stretch of the file. Each record in it follows its size.
  struct Run {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };
  class RunReader;

  [[nodiscard]] std::string_view record_of(const Entry& entry) const noexcept {
    return {held_.data() + entry.offset, entry.size};
  }
  void pass_held(const RecordCallback& on_record);
  void write_run(const std::function<void(const RecordCallback&)>& pass_records);
  void spill();
  void merge(const FileHandle& file, std::span<const Run> runs, const RecordCallback& on_record) const;

  Workspace workspace_;
  /// How much of a run is read or written at a time.
  std::size_t block_bytes_;
  std::vector<char> held_;
  std::vector<Entry> entries_;
  FileHandle file_;
  std::vector<Run> runs_;
};

}  // namespace weir::reconcile
