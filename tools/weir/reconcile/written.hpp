#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>
#include <weir/spec.hpp>

#include "files.hpp"
#include "reconcile/columns.hpp"
#include "reconcile/sorter.hpp"

namespace weir::reconcile {

/// Takes a row without `op`, and 1 or, for one that is taken back, -1.
using WrittenCallback = std::function<void(std::span<const Value> row, int sign)>;

/// What a run wrote to a file, with or without an `op` column. Both calls throw `Error`.
class WrittenFile {
 public:
  /// A pipe is copied into the workspace, since its columns are asked for before its rows.
  WrittenFile(FileSpec file, const Columns& columns, const Workspace& workspace, bool is_for_spreadsheet);

  void read(TimeUnit resolution, const WrittenCallback& on_row) const;

 private:
  void copy_pipe(const Workspace& workspace);
  void check_columns();
  void pass_blank_rows(const WrittenCallback& on_row) const;
  [[nodiscard]] bool is_bare_csv() const noexcept;

  FileSpec file_;
  std::string shown_;
  /// Under the names that the file has for them.
  std::vector<Field> columns_;
  bool has_bounds_;
  FileHandle copy_;
  bool has_op_ = false;
  /// An apostrophe at the start of a text is not part of it.
  bool has_apostrophes_ = false;
};

}  // namespace weir::reconcile
