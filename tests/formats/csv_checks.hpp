#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include <weir/files.hpp>

#include "read_checks.hpp"

namespace weir::test {

inline std::vector<std::string> names_in(const FileSpec& file) {
  std::vector<std::string> names;
  for (const Field& field : read_fields(file)) names.push_back(field.name);
  return names;
}

/// Opens the file anew after each chunk, and goes on from the mark.
inline Transcript read_with_resumes(InputPlan input, const std::string& path) {
  input.file.path = path;
  Transcript rows;
  for (std::optional<std::string> mark;;) {
    const auto reader = open_text_reader(input, {9, [](LogLevel, std::string_view) {}}, best_csv_scanner());
    if (mark) reader->resume(*mark);
    const auto decoder = reader->make_decoder();
    if (decoder->claim() != Claim::chunk) return rows;
    RowBatch batch;
    decoder->decode(batch);
    decoder->settle(batch);
    for (std::size_t row = 0; row < batch.rows; ++row) {
      std::vector<Value> values;
      for (std::size_t field = 0; field < input.fields.size(); ++field) {
        if (input.used[field]) values.push_back(batch.columns[field][row]);
      }
      rows.push_back(std::to_string(batch.first_line + batch.lines[row]) + ": " + joined(values));
    }
    mark = reader->mark();
  }
}

/// For input with no bad row: `read_every_way`, and across resumes too.
inline Transcript read_with_any_stops(const InputPlan& input, std::string_view content) {
  const Scratch scratch;
  const Transcript rows = read_every_way(input, content);
  CHECK(read_with_resumes(input, scratch.write("input", content)) == rows);
  return rows;
}

/// The error that ends the reading, from its line on. It must be the same for any chunks, a pipe and across resumes.
inline std::string error_every_way(const InputPlan& input, std::string_view content) {
  const auto error_of = [](auto read) -> std::string {
    try {
      read();
    } catch (const Error& error) {
      const std::string message = error.what();
      return message.substr(message.find(':') + 1);
    }
    return "no error";
  };
  const Scratch scratch;
  const std::string path = scratch.write("input", content);
  const std::string error = error_of([&] { read_file(input, path); });
  CHECK(error_of([&] { read_file(input, path, {1, 3}); }) == error);
  CHECK(error_of([&] { read_file(input, path, {7, 2, portable_csv_scanner()}); }) == error);
  CHECK(error_of([&] { read_pipe(input, content, 1); }) == error);
  CHECK(error_of([&] { read_pipe(input, content, 4096, {5, 2}); }) == error);
  CHECK(error_of([&] { read_with_resumes(input, path); }) == error);
  return error;
}

}  // namespace weir::test
