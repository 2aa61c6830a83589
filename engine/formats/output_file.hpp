#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/sink.hpp"
#include "value/bytes.hpp"

namespace weir {

/// The descriptor that "-", "/dev/stdout" or "/dev/stderr" names. Opening those anew would empty a redirected file.
[[nodiscard]] std::optional<int> standard_output_for(std::string_view path) noexcept;

/// A file, pipe or terminal, written through a small buffer. Calls wait for a slow reader, and throw `Error`.
/// After one has thrown, the others write nothing, so that the file has no hole.
class OutputFile {
 public:
  /// Creates the file or empties it. Standard output is left open at the end. A file that is resumed is only checked
  /// here and cut back by the next call, so that a run which is refused for another of its outputs changes none.
  explicit OutputFile(const std::string& path, const SinkOptions& options = {});
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Drops what is buffered.
  ~OutputFile();

  /// For messages: the path, or "standard output".
  [[nodiscard]] const std::string& place() const noexcept { return place_; }
  [[nodiscard]] bool is_terminal() const noexcept;
  /// It goes on from an earlier run, whose header it has.
  [[nodiscard]] bool is_continued() const noexcept { return is_continued_; }
  /// What was given to the `mark` that it was resumed from.
  [[nodiscard]] std::uint64_t resumed_rows() const noexcept { return resumed_rows_; }

  void write(std::string_view bytes);
  void flush();
  void close();

  /// As in `Flushable`. Empty for what cannot be cut back. `rows` is for a format that counts them.
  [[nodiscard]] std::string mark(std::uint64_t rows = 0);
  /// Any thread, beside any call but `close`: makes what has been flushed durable.
  void sync() const;

 private:
  static constexpr std::size_t buffer_bytes = std::size_t{64} * 1024;

  void create(const std::string& path);
  void reopen(const std::string& path, std::string_view mark);
  /// Of the last bytes before `size_bytes_`. Empty if the file does not have them.
  [[nodiscard]] std::optional<std::uint64_t> tail_checksum() const;
  void send(std::string_view bytes);
  [[noreturn]] void fail(const char* action, int code);

  std::string place_;
  int descriptor_ = -1;
  bool owned_ = false;
  bool is_regular_ = false;
  bool failed_ = false;
  bool has_checkpoints_;
  bool is_continued_ = false;
  bool owes_cut_ = false;
  std::uint64_t size_bytes_ = 0;
  std::uint64_t resumed_rows_ = 0;
  Bytes buffer_;
};

}  // namespace weir
