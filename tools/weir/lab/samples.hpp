#pragma once

#include <string>
#include <string_view>
#include <vector>
#include <weir/spec.hpp>

#include "files.hpp"

namespace weir::lab {

/// Copies of the inputs that can be read only once. Their files have no name, so they go with the process however it
/// ends.
class Samples {
 public:
  /// Reads all pipes side by side, to their ends or for `limit`, and points `spec` at the copies. Throws `Error`.
  Samples(PipelineSpec& spec, Duration limit);

  /// The message with each copy's path turned back into the input's name.
  [[nodiscard]] std::string in_users_terms(std::string_view message) const;
  /// One for each pipe that had not ended.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  struct Sample {
    std::string shown;
    std::string path;
    /// In the spec. Only the constructor uses it.
    FileSpec* file = nullptr;
    FileHandle from;
    FileHandle copy;
    bool is_cut_short = false;
  };

  void add(FileSpec& file);
  void copy_all();

  Duration limit_;
  std::vector<Sample> samples_;
};

}  // namespace weir::lab
