#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "plan/input_rules.hpp"
#include "runtime/reader.hpp"

namespace weir {

/// The fields of a SQL table that are the same for all rows of a file: its metadata, and its partition.
class FileFields {
 public:
  [[nodiscard]] static bool gives(FieldSource source) noexcept {
    return source >= FieldSource::file_path && source <= FieldSource::folder;
  }

  /// `input` outlives it.
  explicit FileFields(const InputPlan& input);

  /// Throws `Error` for a file whose folders do not name its partition.
  void fill(RowBatch& batch);

 private:
  struct Constant {
    std::size_t field = 0;
    Value value{};
    // What the value may point to.
    std::string text{};
    Int128 wide = 0;
  };

  void read(Constant& constant) const;
  void read_folder(Constant& constant) const;

  const InputPlan& input_;
  ValueParser values_;
  /// The file that the constants are of.
  std::string path_;
  std::vector<Constant> constants_;
};

}  // namespace weir
