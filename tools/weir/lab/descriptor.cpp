#include "lab/descriptor.hpp"

#include <sys/stat.h>

#include <cstdlib>

namespace weir::lab {

bool is_pipe(const std::string& path) {
  struct stat status{};
  return path == "-" || (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

std::string temporary_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != 0 ? folder : "/tmp";
}

Descriptor nameless_file(const std::string& folder, std::string_view way_out) {
  std::string path = folder + "/weir-XXXXXX";
  Descriptor file(mkstemp(path.data()));
  if (!file.is_open()) fail_io(folder + ": cannot create a temporary file", way_out);
  unlink(path.c_str());
  return file;
}

}  // namespace weir::lab
