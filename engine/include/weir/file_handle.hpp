#pragma once

#include <string>
#include <string_view>
#include <utility>

// Open files, for the engine and the tools around it. Where a call fails, `errno` says why.

namespace weir {

/// Owns a descriptor. A negative one is none. One thread at a time may change it.
class FileHandle {
 public:
  FileHandle() = default;
  explicit FileHandle(int descriptor) noexcept : descriptor_(descriptor) {}
  FileHandle(FileHandle&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileHandle& operator=(FileHandle&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  FileHandle(const FileHandle&) = delete;
  FileHandle& operator=(const FileHandle&) = delete;
  ~FileHandle();

  [[nodiscard]] int get() const noexcept { return descriptor_; }
  explicit operator bool() const noexcept { return descriptor_ >= 0; }

 private:
  int descriptor_ = -1;
};

/// Waits for room if it has to.
[[nodiscard]] bool write_all(int descriptor, std::string_view bytes) noexcept;

/// Whether it is there and can be read only once, as a pipe or a device. "-" is standard input. It is not opened, since
/// that would disturb a writer.
[[nodiscard]] bool is_pipe(const std::string& path) noexcept;

/// TMPDIR, or /tmp.
[[nodiscard]] std::string temporary_folder();
/// An empty file that goes with the process, however that ends.
[[nodiscard]] FileHandle nameless_file(const std::string& folder);

}  // namespace weir
