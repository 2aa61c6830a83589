#include "text_file.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <system_error>
#include <weir/error.hpp>

#include "console.hpp"

namespace weir::cli {

TextFile::TextFile(std::string path) : path_(std::move(path)) {
  // Opened anew, a standard stream that goes to a file would be emptied.
  if (path_ == "-" || path_ == "/dev/stdout" || path_ == "/dev/stderr") return;
  file_.reset(std::fopen(path_.c_str(), "we"));
  if (!file_) fail("create");
}

void TextFile::write(std::string_view text) {
  if (!file_) return path_ == "/dev/stderr" ? tell(text) : print(text);
  if (std::fwrite(text.data(), 1, text.size(), file_.get()) < text.size() || std::fflush(file_.get()) != 0)
    fail("write");
}

void TextFile::fail(std::string_view action) const {
  const std::string cause = std::generic_category().message(errno);
  throw Error(ErrorKind::io, fmt::format("{}: cannot {} it: {}.", path_, action, cause));
}

}  // namespace weir::cli
