#include "plan/url.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <utility>
#include <weir/error.hpp>

#include "types/text.hpp"

namespace weir {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

[[noreturn]] void refuse(std::string_view cause) {
  throw Error(ErrorKind::pipeline,
              fmt::format("the URL {}. Write it as in redis://host:6379, mysql://user:${{PASSWORD}}@host/database or "
                          "sqlite:file.db.",
                          cause));
}

/// What comes before the mark, and what comes after it.
std::pair<std::string_view, std::string_view> split_at(std::string_view text, std::size_t mark) noexcept {
  return {text.substr(0, mark), mark == nowhere ? std::string_view() : text.substr(mark + 1)};
}

std::string decoded(std::string_view part) { return with_variables(percent_decoded(part)); }

void parse_address(std::string_view written, Url& url) {
  const std::string address = with_variables(written);
  const std::size_t colon = address.find(':', address.starts_with('[') ? address.find(']') : 0);
  auto [host, port] = split_at(address, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  url.host = host;
  if (colon == nowhere) return;
  std::uint16_t number = 0;
  const auto [end, error] = std::from_chars(port.data(), port.data() + port.size(), number);
  if (error != std::errc() || end != port.data() + port.size() || number == 0) refuse("has no port from 1 to 65535");
  url.port = number;
}

}  // namespace

std::string with_variables(std::string_view text) {
  std::string result;
  for (std::size_t start = text.find("${"); start != nowhere && text.find('}', start) != nowhere;
       start = text.find("${")) {
    const std::size_t end = text.find('}', start);
    const std::string name(text.substr(start + 2, end - start - 2));
    const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): weir never sets one.
    if (value == nullptr) {
      throw Error(ErrorKind::pipeline, fmt::format("the environment variable {} is not set. Export it first.", name));
    }
    result.append(text.substr(0, start)).append(value);
    text.remove_prefix(end + 1);
  }
  return result.append(text);
}

std::string percent_decoded(std::string_view part) {
  std::string text;
  for (std::size_t at = 0; at < part.size(); ++at) {
    unsigned byte = 0;
    const char* digits = part.data() + at + 1;
    const bool is_escape =
        part[at] == '%' && at + 2 < part.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    text += is_escape ? static_cast<char>(byte) : part[at];
    at += is_escape ? 2 : 0;
  }
  return text;
}

std::string percent_encoded(std::string_view text, std::string_view kept) {
  std::string part;
  for (const char letter : text) {
    const bool is_kept = is_letter(letter) || is_digit(letter) || letter == '_' || kept.find(letter) != nowhere;
    is_kept ? part += letter : part += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return part;
}

std::string scheme_of(std::string_view url) {
  std::string scheme(url.substr(0, url.find(':')));
  const auto is_letter_or_digit = [](char c) { return is_letter(c) || is_digit(c); };
  if (scheme.size() == url.size() || !std::ranges::all_of(scheme, is_letter_or_digit)) return {};
  for (char& letter : scheme) letter = lower_case(letter);
  return scheme;
}

Url Url::parse(std::string_view text) {
  const std::string whole = text.starts_with("${") ? with_variables(text) : std::string(text);
  Url url;
  url.scheme = scheme_of(whole);
  if (url.scheme.empty()) refuse("has no scheme");
  std::string_view rest = std::string_view(whole).substr(url.scheme.size() + 1);
  if (url.scheme == "sqlite") {
    url.path = with_variables(rest.starts_with("//") ? rest.substr(2) : rest);
    if (url.path.empty()) refuse("names no file");
    return url;
  }
  if (!rest.starts_with("//")) refuse("has no // after its scheme");
  rest.remove_prefix(2);
  // The last one, so that a password may hold any character.
  if (const std::size_t at = rest.rfind('@'); at != nowhere) {
    const auto [user, password] = split_at(rest.substr(0, at), rest.substr(0, at).find(':'));
    url.user = decoded(user);
    url.password = decoded(password);
    rest.remove_prefix(at + 1);
  }
  auto [place, query] = split_at(rest, rest.find('?'));
  const auto [address, path] = split_at(place, place.find('/'));
  parse_address(address, url);
  url.path = decoded(path);
  while (!query.empty()) {
    const auto [pair, others] = split_at(query, query.find('&'));
    const auto [name, value] = split_at(pair, pair.find('='));
    url.parameters[decoded(name)] = decoded(value);
    query = others;
  }
  return url;
}

std::string Url::shown() const {
  if (scheme == "sqlite") return "sqlite:" + path;
  return fmt::format("{}://{}{}{}", scheme, host.find(':') == nowhere ? host : "[" + host + "]",
                     port ? fmt::format(":{}", *port) : "", path.empty() ? "" : "/" + path);
}

std::string without_secrets(std::string_view url) {
  const std::string scheme = scheme_of(url);
  if (scheme == "sqlite") return std::string(url);
  const std::size_t at = url.rfind('@');
  const std::string_view rest = at == nowhere ? url : url.substr(at + 1);
  return (at == nowhere || scheme.empty() ? "" : scheme + "://") + std::string(rest.substr(0, rest.find('?')));
}

}  // namespace weir
