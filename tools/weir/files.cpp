#include "files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <weir/error.hpp>

namespace weir::cli {

void fail_io(const std::string& what, std::string_view way_out) {
  const int cause = errno;
  throw Error(ErrorKind::io, what + ": " + std::generic_category().message(cause) + "." + std::string(way_out));
}

FileHandle temporary_file(const std::string& folder, std::string_view way_out) {
  FileHandle file = nameless_file(folder);
  if (!file) fail_io(folder + ": cannot create a temporary file", way_out);
  return file;
}

FileHandle copy_of_pipe(const std::string& path, const std::string& folder, std::string_view way_out) {
  const FileHandle from(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!from) fail_io(path + ": cannot open it");
  FileHandle copy = temporary_file(folder, way_out);
  std::string block(std::size_t{64} * 1024, '\0');
  for (ssize_t got = 0; (got = read(from.get(), block.data(), block.size())) != 0;) {
    if (got < 0 && errno != EINTR) fail_io(path + ": cannot read it");
    if (got > 0 && !write_all(copy.get(), {block.data(), static_cast<std::size_t>(got)})) {
      fail_io(folder + ": cannot write a temporary file", way_out);
    }
  }
  return copy;
}

}  // namespace weir::cli
