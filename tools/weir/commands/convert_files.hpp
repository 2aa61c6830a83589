#pragma once

#include <string>
#include <weir/spec.hpp>

// What `weir convert` asks of the file system.

namespace weir::cli {

/// Gives `source` the fields and file keys of one of the pipeline's sources or tables: the one of this name, else the
/// one that reads `path`, else the only one. Throws `Error`.
void copy_reading_keys(const PipelineSpec& pipeline, const std::string& name, const std::string& path,
                       SourceSpec& source);

/// Reads a pipe to its end into a temporary file, which takes the place of standard input and which `file` then names.
/// Leaves any other file as it is. Throws `Error`.
void make_readable_twice(FileSpec& file);

}  // namespace weir::cli
