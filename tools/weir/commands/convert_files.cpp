#include "commands/convert_files.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <weir/error.hpp>
#include <weir/files.hpp>

#include "files.hpp"

namespace weir::cli {
namespace {

bool is_same_file(const std::string& first, const std::string& second) {
  struct stat a{};
  struct stat b{};
  return first == second || (stat(first.c_str(), &a) == 0 && stat(second.c_str(), &b) == 0 && a.st_dev == b.st_dev &&
                             a.st_ino == b.st_ino);
}

}  // namespace

void copy_reading_keys(const PipelineSpec& pipeline, const std::string& name, const std::string& path,
                       SourceSpec& source) {
  std::vector<SourceSpec> inputs = pipeline.sources;
  for (const TableSpec& table : pipeline.tables) inputs.push_back({table.name, table.fields, "", table.file});
  std::vector<std::string> names;
  for (const SourceSpec& input : inputs) {
    const bool reads_path = is_same_file(input.file.path, path);
    if (name.empty() ? reads_path || inputs.size() == 1 : input.name == name) {
      source.fields = input.fields;
      source.file = input.file;
      source.file.follow = false;
      // The format is a fact about that file, not about the rows.
      if (!reads_path) source.file.format = Format::by_extension;
      return;
    }
    names.push_back(input.name);
  }
  throw Error(ErrorKind::usage,
              fmt::format(R"({}: no source or table {} "{}". Give --source one of: {}.)", pipeline.file,
                          name.empty() ? "reads" : "is named", name.empty() ? path : name, fmt::join(names, ", ")));
}

void make_readable_twice(FileSpec& file) {
  if (!is_pipe(file.path)) return;
  const FileHandle copy =
      copy_of_pipe(file.path, temporary_folder(), " With --fields, a pipe needs no temporary copy.");
  if (lseek(copy.get(), 0, SEEK_SET) != 0 || dup2(copy.get(), STDIN_FILENO) < 0)
    fail_io("cannot read a temporary file");
  file.format = format_of(file);
  file.path = "-";
}

}  // namespace weir::cli
