#pragma once

#include <vector>
#include <weir/spec.hpp>

#include "formats/input_file.hpp"

// `read_fields` for the text formats, of a regular file.

namespace weir {

[[nodiscard]] std::vector<Field> read_csv_fields(InputFile& file, const FileSpec& spec);
[[nodiscard]] std::vector<Field> read_json_fields(InputFile& file, const FileSpec& spec);

}  // namespace weir
