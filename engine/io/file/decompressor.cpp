#include "io/file/decompressor.hpp"

#include <fmt/core.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <cstdint>
#include <new>
#include <weir/error.hpp>

#include "io/format.hpp"
#include "types/numbers.hpp"

namespace weir {
namespace {

class GzipDecompressor final : public Decompressor {
 public:
  explicit GzipDecompressor(const std::string& place) : Decompressor(place, "gzip") {
    constexpr int with_gzip_header = 16;
    if (inflateInit2(&stream_, MAX_WBITS + with_gzip_header) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecompressor() override { inflateEnd(&stream_); }

 private:
  bool step(std::string_view& packed, std::span<char>& to) override {
    if (is_whole_) {
      // Tools that write whole blocks fill the last one with zeros.
      packed.remove_prefix(std::min(packed.find_first_not_of('\0'), packed.size()));
      if (packed.empty()) return true;
      if (packed.front() != '\x1F') fail_as_damaged("other bytes follow its end");
      inflateReset(&stream_);
    }
    stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream_.avail_in = static_cast<uInt>(packed.size());
    stream_.next_out = reinterpret_cast<Bytef*>(to.data());
    stream_.avail_out = static_cast<uInt>(to.size());
    const int code = inflate(&stream_, Z_SYNC_FLUSH);
    if (code == Z_MEM_ERROR) throw std::bad_alloc();
    if (code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR) {
      fail_as_damaged(stream_.msg != nullptr ? stream_.msg : zError(code));
    }
    packed.remove_prefix(packed.size() - stream_.avail_in);
    to = to.last(stream_.avail_out);
    return code == Z_STREAM_END;
  }

  z_stream stream_{};
};

class ZstdDecompressor final : public Decompressor {
 public:
  explicit ZstdDecompressor(const std::string& place) : Decompressor(place, "zstd"), context_(ZSTD_createDCtx()) {
    if (context_ == nullptr) throw std::bad_alloc();
  }
  ~ZstdDecompressor() override { ZSTD_freeDCtx(context_); }

 private:
  bool step(std::string_view& packed, std::span<char>& to) override {
    ZSTD_inBuffer in{packed.data(), packed.size(), 0};
    ZSTD_outBuffer out{to.data(), to.size(), 0};
    const std::size_t result = ZSTD_decompressStream(context_, &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge) {
      fail("needs a window of more than 128 MiB. Pipe it in through zstdcat --long=31 with path = \"-\".");
    }
    if (ZSTD_isError(result) != 0) fail_as_damaged(ZSTD_getErrorName(result));
    packed.remove_prefix(in.pos);
    to = to.subspan(out.pos);
    return result == 0;
  }

  ZSTD_DCtx* context_;
};

}  // namespace

std::size_t Decompressor::unpack(std::string_view& packed, std::span<char> to) {
  const std::size_t size = to.size();
  // With no input left, one more step hands out what the library holds. libzstd counts idle steps as a fault.
  for (bool may_hold = is_full_ && !is_whole_; !to.empty() && (may_hold || !packed.empty()); may_hold = false) {
    is_whole_ = step(packed, to);
  }
  is_full_ = to.empty();
  return size - to.size();
}

void Decompressor::finish() const {
  if (!is_whole_) fail("ends early, so rows are missing. Copy it again, or wait until its writer has finished.");
}

void Decompressor::fail(std::string_view what) const {
  throw Error(ErrorKind::data, fmt::format("{}: the {} data {}", place_, method_, what));
}

void Decompressor::fail_as_damaged(std::string_view cause) const {
  fail(fmt::format("is damaged ({}). Get a good copy of it.", cause));
}

std::unique_ptr<Decompressor> make_decompressor(std::string_view first_bytes, const std::string& place) {
  if (first_bytes.starts_with("\x1F\x8B")) return std::make_unique<GzipDecompressor>(place);
  if (first_bytes.size() < sizeof(std::uint32_t)) {
    if (compression_suffix(place).empty()) return nullptr;
    throw Error(ErrorKind::data, place +
                                     ": the compressed file ends early, before its first row. Copy it again, or "
                                     "wait until its writer has finished.");
  }
  // pzstd begins with a frame that is to be skipped.
  const auto magic = load<std::uint32_t>(first_bytes.data());
  const bool is_zstd = magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
  return is_zstd ? std::make_unique<ZstdDecompressor>(place) : nullptr;
}

}  // namespace weir
