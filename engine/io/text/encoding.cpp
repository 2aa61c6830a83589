#include "io/text/encoding.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <weir/error.hpp>

#include "io/text/lines.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view bytes;
  std::string_view meaning;
};

constexpr std::array<Signature, 5> byte_order_marks = {{{"\xEF\xBB\xBF", "UTF-8"},
                                                        {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                        {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                        {"\xFF\xFE", "UTF-16LE"},
                                                        {"\xFE\xFF", "UTF-16BE"}}};

constexpr std::array<Signature, 8> other_files = {{
    {"\x1F\x8B", "is compressed twice. Unpack it once, or pipe it in through zcat with path = \"-\"."},
    {"\x28\xB5\x2F\xFD", "is compressed twice. Unpack it once, or pipe it in through zstdcat with path = \"-\"."},
    {"\xFD\x37\x7A\x58", "is compressed with xz. Unpack it, or pipe it in through xzcat with path = \"-\"."},
    {"BZh91AY", "is compressed with bzip2. Unpack it, or pipe it in through bzcat with path = \"-\"."},
    {"PK\x03\x04", "is an Excel workbook (.xlsx) or another zip archive. Save the sheet as CSV, or unpack it."},
    {"\xD0\xCF\x11\xE0", "is an Excel workbook (.xls). Save the sheet as CSV."},
    {"\x89WEIR", "is in the .weir format. Set format = \"weir\", and unpack it if it is compressed."},
    {"PAR1\x15", "is a Parquet file. Export it as CSV or JSON Lines."},
}};

std::size_t unit_bytes_of(std::string_view encoding) noexcept {
  const auto is = [&](std::string_view name) { return equal_in_any_case(encoding.substr(0, name.size()), name); };
  return is("UTF-32") ? 4 : is("UTF-16") ? 2 : 1;
}

}  // namespace

bool shows_encoding(std::string_view first_bytes) noexcept {
  // A first row on a pipe may be shorter than the longest signature, and must not wait.
  return first_bytes.size() >= 8 || whole_lines_size(first_bytes) > 0;
}

EncodingMark read_encoding_mark(std::string_view first_bytes, std::string_view stated, const std::string& place) {
  for (const auto& [bytes, meaning] : other_files) {
    if (first_bytes.starts_with(bytes)) throw Error(ErrorKind::data, place + ": this " + std::string(meaning));
  }
  constexpr std::size_t tar_magic_at = 257;
  const std::string_view magic = first_bytes.substr(std::min(tar_magic_at, first_bytes.size()));
  if (magic.starts_with("ustar\0"sv) || magic.starts_with("ustar  \0"sv)) {
    throw Error(ErrorKind::data, place + ": this is a tar archive. Unpack it, and read the files that it holds.");
  }
  for (const auto& [bytes, encoding] : byte_order_marks) {
    if (first_bytes.starts_with(bytes)) return {encoding, bytes.size()};
  }
  // The zero halves of UTF-16 would pass for UTF-8. A plain "UTF-16" is little-endian to iconv.
  const auto has_zeros_from = [&](std::size_t at) {
    return first_bytes.size() >= 4 && first_bytes[at] == '\0' && first_bytes[at + 2] == '\0' &&
           first_bytes[1 - at] != '\0';
  };
  if (names_utf8(stated) ? has_zeros_from(0) || has_zeros_from(1)
                         : equal_in_any_case(stated, "UTF-16") && has_zeros_from(0)) {
    throw Error(ErrorKind::data, place + ": this looks like UTF-16 with no byte-order mark. Set encoding = \"UTF-16" +
                                     (has_zeros_from(0) ? "BE" : "LE") + "\", or save it as UTF-8.");
  }
  return {};
}

bool names_utf8(std::string_view encoding) noexcept {
  return encoding.empty() || equal_in_any_case(encoding, "UTF-8") || equal_in_any_case(encoding, "UTF8");
}

Transcoder::Transcoder(const std::string& encoding, const std::string& place)
    : converter_(iconv_open("UTF-8", equal_in_any_case(encoding, "latin-1") ? "latin1" : encoding.c_str())),
      unit_bytes_(unit_bytes_of(encoding)) {
  if (std::bit_cast<std::intptr_t>(converter_) != -1) return;
  throw Error(ErrorKind::pipeline, place + ": encoding \"" + encoding +
                                       "\" is not known. Use a name that `iconv -l` lists, such as \"windows-1252\".");
}

Transcoder::~Transcoder() { iconv_close(converter_); }

void Transcoder::convert(Bytes& from, bool more_follows, Bytes& to) {
  char* in = from.data();
  std::size_t in_left = from.size();
  while (in_left > 0) {
    std::size_t out_left = (in_left * 2) + 16;
    char* out = to.room(out_left);
    const int code = iconv(converter_, &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1) ? errno : 0;
    to.commit(out);
    if (code == 0 || code == E2BIG) continue;
    if (code == EINVAL && more_follows) break;
    to.append("\xFF");
    const std::size_t skipped = std::min(unit_bytes_, in_left);
    in += skipped;
    in_left -= skipped;
  }
  from.drop_front(from.size() - in_left);
  if (more_follows) return;
  // Some converters hold a letter back, in case a mark follows that combines with it.
  std::size_t out_left = Bytes::padding;
  char* out = to.room(out_left);
  iconv(converter_, nullptr, nullptr, &out, &out_left);
  to.commit(out);
}

}  // namespace weir
