#pragma once

#include <memory>

#include "formats/csv_scan.hpp"
#include "formats/input_file.hpp"
#include "formats/text_format.hpp"
#include "value/parse.hpp"

namespace weir {

/// `input` and `file` outlive it.
[[nodiscard]] std::unique_ptr<TextFormat> make_csv_format(const InputPlan& input, const InputFile& file,
                                                          ValueParser values, CsvScanner scanner);

}  // namespace weir
