#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

namespace weir::cli {

/// A file that a command writes when its work is done. It is created beforehand, so that a wrong path costs no run.
/// "-" is standard output. Both calls throw `Error`.
class TextFile {
 public:
  explicit TextFile(std::string path);

  void write(std::string_view text);

 private:
  struct Closer {
    void operator()(std::FILE* file) const noexcept { std::fclose(file); }
  };

  [[noreturn]] void fail(std::string_view action) const;

  std::string path_;
  std::unique_ptr<std::FILE, Closer> file_;
};

}  // namespace weir::cli
