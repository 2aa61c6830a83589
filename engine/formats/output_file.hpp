#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "value/bytes.hpp"

namespace weir {

/// The descriptor that "-", "/dev/stdout" or "/dev/stderr" names. Opening those anew would empty a redirected file.
[[nodiscard]] std::optional<int> standard_output_for(std::string_view path) noexcept;

/// A file, pipe or terminal, written through a small buffer. Calls wait for a slow reader, and throw `Error`.
/// After one has thrown, the others write nothing, so that the file has no hole.
class OutputFile {
 public:
  /// Creates the file or empties it. Standard output is left open at the end.
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Drops what is buffered.
  ~OutputFile();

  /// For messages: the path, or "standard output".
  [[nodiscard]] const std::string& place() const noexcept { return place_; }
  [[nodiscard]] bool is_terminal() const noexcept;

  void write(std::string_view bytes);
  void flush();
  void close();

 private:
  static constexpr std::size_t buffer_bytes = std::size_t{64} * 1024;

  void send(std::string_view bytes);
  [[noreturn]] void fail(const char* action, int code);

  std::string place_;
  int descriptor_ = -1;
  bool owned_ = false;
  bool is_regular_ = false;
  bool failed_ = false;
  Bytes buffer_;
};

}  // namespace weir
