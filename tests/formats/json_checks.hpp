#pragma once

#include <string>
#include <string_view>

#include "formats/read_checks.hpp"

namespace weir::test {

/// The message of what `read` throws.
template <typename Read>
std::string failure_of(const Read& read) {
  try {
    static_cast<void>(read());
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

/// The message without the input's name, which must be the same for any chunks and for a pipe.
inline std::string failure_every_way(const InputPlan& input, std::string_view content) {
  const auto unnamed = [](const std::string& message) { return message.substr(message.find(':') + 1); };
  const Scratch scratch;
  const std::string path = scratch.write("input", content);
  const std::string message = unnamed(failure_of([&] { return read_file(input, path); }));
  CHECK(unnamed(failure_of([&] { return read_file(input, path, {5, 3}); })) == message);
  CHECK(unnamed(failure_of([&] { return read_pipe(input, content, 3); })) == message);
  return message;
}

/// Reads the content with a new reader for each chunk, resumed from the mark of the one before. Returns the rows, which
/// must be those of one reader.
inline Transcript check_json_resumes(InputPlan input, std::string_view content, std::size_t chunk_bytes) {
  const Scratch scratch;
  input.file.path = scratch.write("input", content);
  Transcript rows;
  for (std::string mark;;) {
    const auto reader = open_text_reader(input, {chunk_bytes, {}}, best_csv_scanner());
    if (!mark.empty()) reader->resume(mark);
    const auto decoder = reader->make_decoder();
    if (decoder->claim() != Claim::chunk) break;
    RowBatch batch;
    decoder->decode(batch);
    decoder->settle(batch);
    for (std::size_t row = 0; row < batch.rows; ++row) {
      std::vector<Value> values;
      for (const ColumnBuffer& column : batch.columns) values.push_back(column[row]);
      rows.push_back(std::to_string(batch.first_line + batch.lines[row]) + ": " + joined(values));
    }
    if (std::exchange(mark, reader->mark()) == reader->mark()) break;
  }
  CHECK((rows == read_file(input, input.file.path)));
  return rows;
}

}  // namespace weir::test
