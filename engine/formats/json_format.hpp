#pragma once

#include <memory>

#include "formats/input_file.hpp"
#include "formats/text_format.hpp"
#include "value/parse.hpp"

namespace weir {

/// `input` and `file` outlive it.
[[nodiscard]] std::unique_ptr<TextFormat> make_json_format(const InputPlan& input, const InputFile& file,
                                                           ValueParser values, const ReaderOptions& options);

}  // namespace weir
