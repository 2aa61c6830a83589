#pragma once

#include <iconv.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "types/bytes.hpp"

namespace weir {

/// What an input's first bytes say of its encoding.
struct EncodingMark {
  /// Empty: they say nothing.
  std::string_view encoding;
  std::size_t size_bytes = 0;
};

/// Whether these first bytes are enough for `read_encoding_mark`.
[[nodiscard]] bool shows_encoding(std::string_view first_bytes) noexcept;
/// Throws `Error` for an archive, a workbook or another well-known file that is not text, and for UTF-16 that neither a
/// mark nor the `stated` encoding describes.
[[nodiscard]] EncodingMark read_encoding_mark(std::string_view first_bytes, std::string_view stated,
                                              const std::string& place);

[[nodiscard]] bool names_utf8(std::string_view encoding) noexcept;

/// Converts a run of bytes to UTF-8. What cannot be converted becomes a byte that is not UTF-8, so that only the
/// rows that hold it are bad.
class Transcoder {
 public:
  /// Throws `Error` for an unknown encoding.
  Transcoder(const std::string& encoding, const std::string& place);
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder();

  /// Moves `from` to the end of `to`, apart from an unfinished last character while more follows.
  void convert(Bytes& from, bool more_follows, Bytes& to);

 private:
  iconv_t converter_;
  std::size_t unit_bytes_;
};

}  // namespace weir
