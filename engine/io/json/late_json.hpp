#pragma once

#include <string>
#include <vector>
#include <weir/spec.hpp>

#include "types/bytes.hpp"

namespace weir {

/// Writes a late row as an object that begins with `source` and `line`, by which a reader knows it.
class LateJson {
 public:
  explicit LateJson(const PipelineSpec& spec);

  /// Without a line end.
  void append(const LateRow& late, Bytes& out) const;

 private:
  TimeUnit resolution_;
  /// The sources whose `epoch_unit` is not the resolution.
  std::vector<std::string> in_other_units_;
};

}  // namespace weir
