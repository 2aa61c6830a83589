#include "reconcile/against.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string_view>
#include <weir/error.hpp>
#include <weir/files.hpp>

#include "endpoints.hpp"
#include "files.hpp"
#include "lab/common.hpp"

namespace weir::reconcile {
namespace {

bool is_sqlite_file(const std::string& path) {
  constexpr std::string_view signature("SQLite format 3\0", 16);
  if (path == "-" || is_pipe(path)) return false;
  const FileHandle file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string start(signature.size(), ' ');
  return file && read(file.get(), start.data(), start.size()) > 0 && start == signature;
}

/// Empty for a file of rows.
std::string url_of(const std::string& against) {
  if (against.starts_with("sqlite:") || against.starts_with("${") || against.find("://") != std::string::npos)
    return against;
  return is_sqlite_file(against) ? "sqlite:" + against : "";
}

/// A name that does not say its format is taken to have the output's.
Format format_for(const std::string& path, const OutputSpec& output) {
  if (output.format == Format::debezium_json || output.format == Format::raw) return output.format;
  const Format named = format_of({.path = path});
  const bool is_named = named != Format::csv || path.ends_with(".csv");
  if (is_named && path != output.path) return named;
  if (output.kafka && output.format == Format::by_extension) return Format::jsonl;
  return format_of({.path = output.path, .format = output.format});
}

void refuse_second_reader(const PipelineSpec& spec) {
  const auto reads_it = [](const auto& input) { return input.file.path == "-"; };
  if (std::ranges::any_of(spec.sources, reads_it) || std::ranges::any_of(spec.tables, reads_it)) {
    lab::refuse("--against -: the pipeline reads standard input too. Give one of them a file.");
  }
}

}  // namespace

std::optional<FileSpec> find_written(PipelineSpec& spec, std::size_t output, const std::string& against,
                                     Format format) {
  OutputSpec& own = spec.outputs[output];
  if (against.empty() && own.database) return std::nullopt;
  if (against.empty() && !spec.sql.empty() && own.path == "/dev/null") {
    lab::refuse(fmt::format("Output \"{}\" is thrown away. Name a file of its rows with --against.", own.name));
  }
  if (against.empty() && (own.kafka || cli::is_standard_output(own))) {
    lab::refuse(fmt::format("Output \"{}\" goes to {}. Save its rows, and name that file with --against.", own.name,
                            cli::destination_of(own)));
  }
  if (const std::string url = against.empty() ? "" : url_of(against); !url.empty()) {
    if (!own.database) {
      lab::refuse(
          fmt::format("--against names a database, but output \"{0}\" has no table and key there. Add them with "
                      "--set output.{0}.database='{{ url = \"...\", table = \"...\", key = [...] }}'.",
                      own.name));
    }
    own.database->url = url;
    spec.places[fmt::format("output.{}.database.url", output)] = "--against";
    return std::nullopt;
  }
  if (against == "-") refuse_second_reader(spec);
  if (!against.empty() && against != "-" && access(against.c_str(), F_OK) != 0 && errno == ENOENT) {
    throw Error(ErrorKind::io, fmt::format("--against {}: there is no such file. Check the path.", against));
  }
  const std::string& path = against.empty() ? own.path : against;
  return FileSpec{.path = path, .format = format == Format::by_extension ? format_for(path, own) : format};
}

}  // namespace weir::reconcile
