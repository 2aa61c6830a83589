#include <algorithm>
#include <weir/error.hpp>
#include <weir/files.hpp>

#include "io/binary/weir_frames.hpp"
#include "io/csv/csv_layout.hpp"
#include "io/file_set/file_list.hpp"
#include "io/format.hpp"
#include "io/json/json_fields.hpp"
#include "io/text/line_stream.hpp"
#include "types/limits.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

std::vector<Field> read_csv_fields(InputFile& input, const FileSpec& file) {
  const std::string& place = input.place();
  if (!file.header) throw Error(ErrorKind::usage, place + ": with no header, the fields must be declared.");
  const auto refuse = [&](const std::string& reason) { throw Error(ErrorKind::data, place + ": " + reason); };
  InputPlan no_fields;
  no_fields.file = file;
  LineStream stream(input, file.encoding);
  std::optional<CsvLayout> layout;
  while (!layout && stream.fill(limits::row_bytes))
    layout = find_csv_layout(no_fields, input, ValueParser(file), stream.lines());
  std::vector<Field> fields;
  for (const std::string& name : layout.value().names) {
    if (name.empty()) {
      refuse("column " + std::to_string(fields.size() + 1) + " has no name. Name it, or declare the fields to keep.");
    }
    if (!is_utf8(name)) refuse(quoted_excerpt(name) + " is not UTF-8. Name the file's encoding, such as windows-1252.");
    if (std::ranges::find(fields, name, &Field::name) != fields.end()) {
      refuse("two columns are named " + quoted_excerpt(name) + ". Rename one of them.");
    }
    fields.push_back({name, {Type::string}});
  }
  return fields;
}

}  // namespace

Format format_of(const FileSpec& file) noexcept { return format_of(file.path, file.format); }

std::vector<Field> read_fields(const FileSpec& file) {
  if (is_file_set(file)) {
    throw Error(ErrorKind::usage, file.path +
                                      ": the files of a folder or pattern may differ in their fields. Declare those to "
                                      "be read, as with --fields.");
  }
  InputFile input(file.path);
  if (input.is_live()) {
    throw Error(ErrorKind::usage, input.place() + ": only a regular file can be asked for its fields. Declare them.");
  }
  const Format format = format_of(file);
  if (format == Format::debezium_json) {
    throw Error(ErrorKind::usage, input.place() + ": the fields of change events must be declared.");
  }
  if (format == Format::raw) return {{"line", {Type::string}}};
  if (format == Format::jsonl) return read_json_fields(input, file);
  if (format != Format::weir) return read_csv_fields(input, file);
  binary::FrameReader frames(file.path);
  static_cast<void>(frames.read_header());
  return {frames.schema().begin(), frames.schema().end()};
}

}  // namespace weir
