#include "commands/convert_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <weir/error.hpp>
#include <weir/files.hpp>

namespace weir::cli {
namespace {

bool is_same_file(const std::string& first, const std::string& second) {
  struct stat a{};
  struct stat b{};
  return first == second || (stat(first.c_str(), &a) == 0 && stat(second.c_str(), &b) == 0 && a.st_dev == b.st_dev &&
                             a.st_ino == b.st_ino);
}

[[noreturn]] void fail(const std::string& what) {
  const std::string cause = std::generic_category().message(errno);
  throw Error(ErrorKind::io, fmt::format("{}: {}. With --fields, a pipe needs no temporary copy.", what, cause));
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
  struct stat status{};
  const bool is_standard = file.path == "-";
  if ((is_standard ? fstat(STDIN_FILENO, &status) : stat(file.path.c_str(), &status)) != 0) return;
  if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) return;

  const int from = is_standard ? STDIN_FILENO : open(file.path.c_str(), O_RDONLY | O_CLOEXEC);
  if (from < 0) fail(file.path + ": cannot open it");
  const char* folder = std::getenv("TMPDIR");
  std::string name = fmt::format("{}/.weir-XXXXXX", folder != nullptr && *folder != '\0' ? folder : "/tmp");
  const int copy = mkstemp(name.data());
  if (copy < 0) fail(name + ": cannot create it");
  unlink(name.c_str());

  std::array<char, 65536> bytes{};
  for (ssize_t size = 0; (size = read(from, bytes.data(), bytes.size())) != 0;) {
    if (size < 0) fail(file.path + ": cannot read it");
    for (ssize_t done = 0, written = 0; done < size; done += written) {
      written = write(copy, bytes.data() + done, static_cast<std::size_t>(size - done));
      if (written < 0) fail(name + ": cannot write it");
    }
  }
  if (lseek(copy, 0, SEEK_SET) != 0 || dup2(copy, STDIN_FILENO) < 0) fail(name + ": cannot read it");
  close(copy);
  if (!is_standard) close(from);
  file.format = format_of(file);
  file.path = "-";
}

}  // namespace weir::cli
