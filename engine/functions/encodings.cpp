#include <fmt/format.h>
#include <nettle/base64.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha2.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "functions/casts.hpp"
#include "functions/table.hpp"
#include "types/code_point.hpp"
#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

const std::uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const std::uint8_t*>(text.data()); }

void append_hex(std::string& result, std::string_view bytes, bool is_upper) {
  const char* digits = is_upper ? "0123456789ABCDEF" : "0123456789abcdef";
  for (const char byte : bytes) result.append({digits[(byte >> 4U) & 15], digits[byte & 15]});
}

/// Each byte that is not UTF-8 becomes U+FFFD.
Text decoded_text(const Call& call, std::string_view bytes) {
  if (is_utf8(bytes)) return call.texts.copy(bytes);
  char* end = call.texts.room(3 * bytes.size());
  for (CodePoint point; !bytes.empty(); bytes.remove_prefix(point.size)) {
    point = first_code_point(bytes);
    end = std::ranges::copy(point.is_valid ? bytes.substr(0, point.size) : "\uFFFD", end).out;
  }
  return call.texts.keep(end);
}

Typed bind_digits(Site& site) {
  if (site[0].type.is_integer()) {
    return site.by_row(sql_string, {}, [is_hex = site.name == "hex"](const Call& call, std::uint64_t number) {
      char* const room = call.texts.room(64);
      return call.texts.keep(is_hex ? fmt::format_to(room, "{:X}", number) : fmt::format_to(room, "{:b}", number));
    });
  }
  site.arguments[0] = bind_scalar(site.step("concat", {site[0]}));
  return site.by_row(sql_string, may_fail, [](const Call& call, std::string_view text) {
    std::string& result = new_text(call);
    append_hex(result, text, true);
    return finished(call, result);
  });
}

Typed bind_to_base64(Site& site) {
  return site.by_row(sql_string, may_fail, [](const Call& call, std::string_view text) {
    const std::size_t size = BASE64_ENCODE_RAW_LENGTH(text.size());
    check_text_size(call, size);
    char* const room = call.texts.room(size);
    base64_encode_raw(room, text.size(), bytes_of(text));
    return call.texts.keep(room + size);
  });
}

Typed bind_from_base64(Site& site) {
  return site.by_row(sql_string, may_fail, [](const Call& call, std::string_view text) {
    std::string& result = new_text(call);
    result.resize(BASE64_DECODE_LENGTH(text.size()));
    base64_decode_ctx decoder{};
    base64_decode_init(&decoder);
    std::size_t size = 0;
    // The = at its end may be missing, but one letter alone holds no byte.
    if (base64_decode_update(&decoder, &size, reinterpret_cast<std::uint8_t*>(result.data()), text.size(),
                             text.data()) == 0 ||
        decoder.bits == 6) {
      call.fail(fmt::format("{} is not base64. Leave such rows out.", quoted_excerpt(text)));
    }
    return decoded_text(call, {result.data(), size});
  });
}

template <const nettle_hash& hash>
Typed bind_hash(Site& site) {
  return site.step(hash.name, {site[0]}).by_row(sql_string, {}, [](const Call& call, std::string_view text) {
    // The largest of them.
    sha512_ctx context{};
    std::array<char, SHA512_DIGEST_SIZE> digest{};
    hash.init(&context);
    hash.update(&context, text.size(), bytes_of(text));
    hash.digest(&context, hash.digest_size, reinterpret_cast<std::uint8_t*>(digest.data()));
    std::string& result = new_text(call);
    append_hex(result, {digest.data(), hash.digest_size}, false);
    return call.texts.copy(result);
  });
}

Typed bind_sha2(Site& site) {
  const std::int64_t bits = site.constant_word(1).value_or(0);
  if (bits != 224 && bits != 256 && bits != 384 && bits != 512) {
    site.refuse(
        fmt::format("in {}, the bits must be a constant. Write 224, 256, 384 or 512.", in_quotes(site.written)));
  }
  return bind_scalar(site.step(fmt::format("sha{}", bits), {site[0]}));
}

Typed bind_hash_code(Site& site) {
  return site.by_row(sql_int, {}, [](const Call&, std::string_view text) {
    std::uint32_t hash = 0;
    for (CodePoint point; !text.empty(); text.remove_prefix(point.size)) {
      point = first_code_point(text);
      // Java hashes UTF-16.
      if (point.value > 0xFFFF) hash = (hash * 31) + 0xD7C0 + (point.value >> 10U);
      hash = (hash * 31) + (point.value > 0xFFFF ? 0xDC00 + (point.value & 0x3FFU) : point.value);
    }
    return static_cast<std::int32_t>(hash >> 31U != 0 ? 0 - hash : hash);
  });
}

Typed bind_url_encode(Site& site) {
  return site.by_row(sql_string, may_fail, [](const Call& call, std::string_view text) {
    std::string& result = new_text(call);
    for (const char& byte : text) {
      if (is_letter(byte) || is_digit(byte) || std::string_view(" *-._").find(byte) != std::string_view::npos) {
        result += byte == ' ' ? '+' : byte;
      } else {
        append_hex(result += '%', {&byte, 1}, true);
      }
    }
    return finished(call, result);
  });
}

Typed bind_url_decode(Site& site) {
  return site.by_row(sql_string, {}, [](const Call& call, std::string_view text) -> std::optional<Text> {
    std::string& result = new_text(call);
    for (std::size_t at = 0; at < text.size(); ++at) {
      auto byte = static_cast<std::uint8_t>(text[at] == '+' ? ' ' : text[at]);
      if (text[at] == '%') {
        const char* digits = text.data() + at + 1;
        if (at + 2 >= text.size() || std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2)
          return std::nullopt;
        at += 2;
      }
      result += static_cast<char>(byte);
    }
    return decoded_text(call, result);
  });
}

/// Cuts the text at the first of these marks, and returns what follows it.
std::optional<std::string_view> cut_at(std::string_view& text, char mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  return std::exchange(text, text.substr(0, at)).substr(at + 1);
}

std::optional<std::string_view> url_part(std::string_view url, std::string_view part) {
  static constexpr std::array<std::string_view, 5> protocols{"http", "https", "ftp", "file", "mailto"};
  std::string_view scheme = without_outer_spaces(url);
  const std::optional<std::string_view> behind = cut_at(scheme, ':');
  const auto* const protocol =
      std::ranges::find_if(protocols, [&](std::string_view known) { return equal_in_any_case(known, scheme); });
  if (!behind || protocol == protocols.end()) return std::nullopt;
  std::string_view file = *behind;
  const std::optional<std::string_view> reference = cut_at(file, '#');
  std::optional<std::string_view> authority;
  if (take(file, "//")) {
    authority = file.substr(0, file.find_first_of("/?"));
    file.remove_prefix(authority->size());
  }
  std::string_view user = authority.value_or("");
  const std::optional<std::string_view> behind_user = cut_at(user, '@');
  const std::string_view server = behind_user.value_or(user);
  const std::string_view host = server.substr(0, server.find(':', server.starts_with('[') ? server.find(']') : 0));
  std::string_view port = server.substr(std::min(host.size() + 1, server.size()));
  if (take_digits(port); !port.empty()) return std::nullopt;
  std::string_view path = file;
  const std::optional<std::string_view> query = cut_at(path, '?');
  if (part == "HOST") return host;
  if (part == "PATH") return path;
  if (part == "QUERY") return query;
  if (part == "REF") return reference;
  if (part == "PROTOCOL") return *protocol;
  if (part == "FILE") return file;
  if (part == "AUTHORITY") return authority;
  return part == "USERINFO" && behind_user ? std::optional(user) : std::nullopt;
}

Typed bind_parse_url(Site& site) {
  if (site.arguments.size() == 2) {
    return site.by_row(sql_string, {},
                       [](const Call&, std::string_view url, std::string_view part) { return url_part(url, part); });
  }
  return site.by_row(sql_string, {},
                     [](const Call&, std::string_view url, std::string_view part, std::string_view key) {
                       std::optional<std::string_view> rest = part == "QUERY" ? url_part(url, part) : std::nullopt;
                       while (rest) {
                         std::string_view pair = *rest;
                         rest = cut_at(pair, '&');
                         if (take(pair, key) && take(pair, '=')) return std::optional(pair);
                       }
                       return rest;
                     });
}

}  // namespace

ScalarFunctions encoding_functions() {
  static constexpr auto table = std::to_array<ScalarFunction>({
      {"parse_url", "PARSE_URL(url, part[, key])",
       "Its `'HOST'`, `'PATH'`, `'QUERY'`, `'REF'`, `'PROTOCOL'`, `'FILE'`, `'AUTHORITY'` or `'USERINFO'`, or one "
       "key's value "
       "in the query. Null unless the URL begins with `http:`, `https:`, `ftp:`, `file:` or `mailto:`.",
       "ss|s", bind_parse_url},
      {"url_encode", "URL_ENCODE(text)", "It as a form's value: `a b/` gives `a+b%2F`.", "s", bind_url_encode},
      {"url_decode", "URL_DECODE(text)", "The reverse. Null for a broken `%`.", "s", bind_url_decode},
      {"hex", "HEX(x)", "An integer's 64 bits, or a text's bytes, in hexadecimal.", "a", bind_digits},
      {"bin", "BIN(n)", "An integer's 64 bits in binary.", "i", bind_digits},
      {"to_base64", "TO_BASE64(text)", "It in base64.", "s", bind_to_base64},
      {"from_base64", "FROM_BASE64(text)", "The reverse. Other text stops the run.", "s", bind_from_base64},
      {"md5", "MD5(text)", "Its MD5 hash in hexadecimal.", "s", bind_hash<nettle_md5>},
      {"sha1", "SHA1(text)", "Its SHA-1 hash.", "s", bind_hash<nettle_sha1>},
      {"sha224", "SHA224(text)", "Its SHA-224 hash.", "s", bind_hash<nettle_sha224>},
      {"sha256", "SHA256(text)", "Its SHA-256 hash.", "s", bind_hash<nettle_sha256>},
      {"sha384", "SHA384(text)", "Its SHA-384 hash.", "s", bind_hash<nettle_sha384>},
      {"sha512", "SHA512(text)", "Its SHA-512 hash.", "s", bind_hash<nettle_sha512>},
      {"sha2", "SHA2(text, bits)", "One of those four.", "si", bind_sha2},
      {"hash_code", "HASH_CODE(text)", "Java's hash of it, without its sign.", "s", bind_hash_code},
  });
  return table;
}

}  // namespace weir
