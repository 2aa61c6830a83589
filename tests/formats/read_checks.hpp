#pragma once

#include <string>
#include <string_view>
#include <weir/error.hpp>

#include "support/catch.hpp"
#include "support/scratch.hpp"
#include "support/text_input.hpp"

namespace weir::test {

/// The rows of a file, which must be the same for any chunks, either scanner and a pipe.
inline Transcript read_every_way(const InputPlan& input, std::string_view content) {
  const Scratch scratch;
  const std::string path = scratch.write("input", content);
  const Transcript rows = read_file(input, path);
  CHECK(read_file(input, path, {1, 3}) == rows);
  CHECK(read_file(input, path, {7, 2, portable_csv_scanner()}) == rows);
  CHECK(read_pipe(input, content, 1) == rows);
  CHECK(read_pipe(input, content, 4096, {5, 2}) == rows);
  return rows;
}

inline std::string error_of_opening(InputPlan input, std::string_view content) {
  const Scratch scratch;
  input.file.path = scratch.write("input", content);
  try {
    const ReaderDriver driver(input, {});
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline bool mentions(std::string_view message, std::string_view part) {
  UNSCOPED_INFO(message);
  return message.find(part) != std::string_view::npos;
}

/// The transcript with each bad row cut down to its line.
inline Transcript without_reasons(Transcript rows) {
  for (std::string& row : rows) {
    const std::size_t mark = row.find_first_of(":!");
    if (row[mark] == '!') row.resize(mark + 1);
  }
  return rows;
}

}  // namespace weir::test
