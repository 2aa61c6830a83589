#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <weir/error.hpp>

#include "frontend/sql/statements.hpp"

// tests/cases/*/job.sql make a good corpus.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(data, data + size);
  try {
    (void)weir::parse_job({"job.sql", text});
  } catch (const weir::Error& error) {
    if (error.kind() != weir::ErrorKind::pipeline) std::abort();
  }
  return 0;
}
