#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <weir/error.hpp>

namespace weir::lab {

/// Throws `Error` with the cause that `errno` gives.
[[noreturn]] inline void fail_io(const std::string& what, std::string_view way_out = "") {
  const int cause = errno;
  throw Error(ErrorKind::io, what + ": " + std::generic_category().message(cause) + "." + std::string(way_out));
}

/// Owns an open file.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) noexcept : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  [[nodiscard]] int number() const noexcept { return number_; }
  [[nodiscard]] bool is_open() const noexcept { return number_ >= 0; }
  void close() noexcept {
    if (is_open()) ::close(std::exchange(number_, -1));
  }

  /// If not, `errno` says why.
  [[nodiscard]] bool write_all(std::string_view bytes) const noexcept {
    while (!bytes.empty()) {
      const ssize_t written = ::write(number_, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    }
    return true;
  }

 private:
  int number_;
};

/// Whether the path can be read only once. A missing file or a folder is left for the engine to report.
[[nodiscard]] bool is_pipe(const std::string& path);
/// TMPDIR, or /tmp.
[[nodiscard]] std::string temporary_folder();
/// An empty file that goes with the process, however that ends. Throws `Error`.
[[nodiscard]] Descriptor nameless_file(const std::string& folder, std::string_view way_out);

}  // namespace weir::lab
