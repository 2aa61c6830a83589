#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/checksum.hpp"
#include "io/file/output_target.hpp"
#include "runtime/sink.hpp"
#include "types/bytes.hpp"

namespace weir {

/// A file, pipe or terminal, written through a small buffer. Calls wait for a slow reader, and throw `Error`.
/// After one has thrown, the others write nothing, so that the file has no hole. What is buffered goes with it.
class OutputFile final : public Placement {
 public:
  /// Standard output is left open at the end. A file that is resumed is only checked here and cut back by the next
  /// call, so that a run which is refused for another of its outputs changes none.
  explicit OutputFile(const std::string& path, const SinkOptions& options = {});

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

  void begin() override;
  [[nodiscard]] bool is_held_back() const noexcept override { return target_ && target_->is_draft(); }
  void prepare() override { target_->prepare(size_bytes_); }
  void put_in_place() override { target_->put_in_place(size_bytes_); }
  void release() noexcept override { target_.reset(); }

 private:
  static constexpr std::size_t buffer_bytes = std::size_t{64} * 1024;

  void resume(std::string_view mark);
  void send(std::string_view bytes);
  void require_untouched();

  std::string place_;
  std::optional<OutputTarget> target_;
  /// Of all that the file holds. Only with checkpoints.
  std::optional<RunningChecksum> content_;
  bool failed_ = false;
  bool is_continued_ = false;
  bool is_begun_ = false;
  std::uint64_t size_bytes_ = 0;
  std::uint64_t resumed_rows_ = 0;
  Bytes buffer_;
};

}  // namespace weir
