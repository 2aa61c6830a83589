#pragma once

#include <memory>

#include "io/csv/csv_scan.hpp"
#include "io/file/input_file.hpp"
#include "io/text/text_format.hpp"
#include "types/parse.hpp"

namespace weir {

/// `input` and `file` outlive it.
[[nodiscard]] std::unique_ptr<TextFormat> make_csv_format(const InputPlan& input, const InputFile& file,
                                                          ValueParser values, CsvScanner scanner);

}  // namespace weir
