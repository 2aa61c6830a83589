#include "io/format.hpp"

#include <algorithm>
#include <initializer_list>

#include "types/text.hpp"

namespace weir {
namespace {

/// Empty unless the path ends in one of them.
std::string_view extension_among(std::string_view path, std::initializer_list<std::string_view> names) noexcept {
  const std::string_view extension = path.substr(std::min(path.rfind('.'), path.size()));
  const auto is_it = [&](std::string_view name) { return equal_in_any_case(extension, name); };
  return std::ranges::any_of(names, is_it) ? extension : std::string_view();
}

/// Such as `.1`, `-20240301` or `.2024-03-01T06`.
std::string_view rotation_suffix(std::string_view path) noexcept {
  const std::string_view tail = path.substr(path.find_last_not_of("0123456789._-:TZ") + 1);
  return tail.size() > 1 && !is_digit(tail[0]) && is_digit(tail[1]) ? tail : std::string_view();
}

}  // namespace

std::string_view compression_suffix(std::string_view path) noexcept {
  return extension_among(path, {".gz", ".gzip", ".zst", ".zstd"});
}

std::string_view unrotated_name(std::string_view path) noexcept {
  path.remove_suffix(rotation_suffix(path).size());
  path.remove_suffix(compression_suffix(path).size());
  path.remove_suffix(rotation_suffix(path).size());
  return path;
}

Format format_of(std::string_view path, Format format) noexcept {
  if (format != Format::by_extension) return format;
  path = unrotated_name(path);
  if (!extension_among(path, {".tsv"}).empty()) return Format::tsv;
  if (!extension_among(path, {".jsonl", ".ndjson", ".json"}).empty()) return Format::jsonl;
  return extension_among(path, {".weir"}).empty() ? Format::csv : Format::weir;
}

}  // namespace weir
