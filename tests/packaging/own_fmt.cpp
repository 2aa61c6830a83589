#include <fmt/format.h>

#include <string>
#include <weir/error.hpp>
#include <weir/pipeline.hpp>

namespace {

/// Formats with the program's fmt and with weir's, and catches an exception from inside weir.
[[gnu::constructor]] void use_both() {
  try {
    static_cast<void>(weir::parse_duration("soon"));
  } catch (const weir::Error&) {
    fmt::print("{:.1f} and {} with fmt {}\n", 2.5, weir::format_size(1536), FMT_VERSION);
  }
}

}  // namespace
