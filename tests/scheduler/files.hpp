#pragma once

#include <cstddef>
#include <string>

#include "api/fixtures.hpp"
#include "support/scratch.hpp"

namespace weir::test {

/// Has each source read the same rows, numbered from 0, which take turns at `keys` keys and all lie in one window.
inline void read_numbered_rows(PipelineSpec& spec, const Scratch& scratch, std::size_t rows, std::size_t keys) {
  std::string text = "key,n,t\n";
  for (std::size_t row = 0; row < rows; ++row)
    text += "k" + std::to_string(row % keys) + "," + std::to_string(row) + "," + std::to_string(row / 100) + "\n";
  for (SourceSpec& source : spec.sources) source.file.path = scratch.write(source.name + ".csv", text);
  spec.time.lag = 0ms;
}

}  // namespace weir::test
