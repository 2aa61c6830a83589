#include "formats/read_fields.hpp"

#include <weir/error.hpp>
#include <weir/files.hpp>

#include "formats/format.hpp"
#include "formats/weir_frames.hpp"

namespace weir {

Format format_of(const FileSpec& file) noexcept { return format_of(file.path, file.format); }

std::vector<Field> read_fields(const FileSpec& file) {
  InputFile input(file.path);
  if (input.is_live()) {
    throw Error(ErrorKind::usage, input.place() + ": only a regular file can be asked for its fields. Declare them.");
  }
  const Format format = format_of(file);
  if (format == Format::jsonl) return read_json_fields(input, file);
  if (format != Format::weir) return read_csv_fields(input, file);
  binary::FrameReader frames(file.path);
  static_cast<void>(frames.read_header());
  return {frames.schema().begin(), frames.schema().end()};
}

}  // namespace weir
