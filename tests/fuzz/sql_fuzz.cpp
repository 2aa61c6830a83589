#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <weir/error.hpp>
#include <weir/pipeline.hpp>

#include "frontend/sql/job.hpp"

// Parses, binds and plans a job, which opens no file. The jobs in tests/cases make a good corpus.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(data, data + size);
  try {
    (void)weir::Pipeline(weir::sql_spec("job.sql", text, {})).explain();
  } catch (const weir::Error& error) {
    if (error.kind() != weir::ErrorKind::pipeline) std::abort();
  }
  return 0;
}
