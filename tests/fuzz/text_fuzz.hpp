#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <optional>
#include <weir/error.hpp>

#include "support/text_input.hpp"

namespace weir::test {

inline void require(bool holds) {
  if (!holds) std::abort();
}

/// Reads the content as a file in one chunk, and again in tiny chunks with the portable code. Both must give the same.
/// Empty if the file is refused.
inline std::optional<Transcript> read_both_ways(const InputPlan& input, std::string_view content) {
  static const int file = ::memfd_create("input", 0);
  require(::ftruncate(file, 0) == 0 && ::pwrite(file, content.data(), content.size(), 0) == std::ssize(content));
  const std::string path = "/dev/fd/" + std::to_string(file);
  std::optional<Transcript> rows;
  try {
    rows = read_file(input, path, {1U << 16U});
  } catch (const Error&) {
    return std::nullopt;
  }
  require(read_file(input, path, {1 + (content.size() % 23), 2, portable_csv_scanner()}) == rows);
  return rows;
}

}  // namespace weir::test
