#pragma once

#include <memory>

#include "io/file/input_file.hpp"
#include "io/text/text_format.hpp"
#include "types/parse.hpp"

namespace weir {

/// JSON Lines or an array, of rows or of change events. `input` outlives it.
[[nodiscard]] std::unique_ptr<TextFormat> make_json_format(const InputPlan& input, const InputFile& file,
                                                           ValueParser values);

}  // namespace weir
