#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "io/file/decompressor.hpp"
#include "io/file/input_file.hpp"
#include "types/bytes.hpp"

namespace weir {

/// The bytes of an input from front to back, unpacked if it is compressed. One thread uses it at a time.
class ByteStream {
 public:
  /// `file` outlives it.
  explicit ByteStream(InputFile& file) : file_(file) {}

  /// Appends about `size` bytes, or what a writer has sent. False if it is quiet and nothing is held. Throws `Error`.
  [[nodiscard]] bool read(std::size_t size, Bytes& to);
  /// The last `read` found the end, and appended nothing.
  [[nodiscard]] bool has_ended() const noexcept { return has_ended_; }
  /// Any thread: the next `read` may have bytes even if the descriptor does not turn readable.
  [[nodiscard]] bool holds_bytes() const noexcept { return holds_bytes_.load(std::memory_order_relaxed); }

  [[nodiscard]] bool is_compressed() const noexcept { return decompressor_ != nullptr; }
  /// Of the input as it is stored.
  [[nodiscard]] std::uint64_t bytes_read() const noexcept { return file_bytes_ - unread_.size(); }
  [[nodiscard]] std::uint64_t bytes_given() const noexcept { return bytes_given_; }

 private:
  [[nodiscard]] bool read_file(std::size_t size, Bytes& to);
  [[nodiscard]] bool read_start(std::size_t size, Bytes& to);
  [[nodiscard]] bool unpack(std::size_t size, Bytes& to);

  InputFile& file_;
  bool knows_kind_ = false;
  std::unique_ptr<Decompressor> decompressor_;
  /// The first bytes, and later the compressed ones.
  Bytes held_;
  std::string_view unread_;
  std::uint64_t file_bytes_ = 0;
  std::uint64_t bytes_given_ = 0;
  bool is_file_ended_ = false;
  bool has_ended_ = false;
  std::atomic<bool> holds_bytes_ = false;
};

}  // namespace weir
