#include "status/listen_address.hpp"

#include <fmt/format.h>

#include <charconv>
#include <weir/error.hpp>

namespace weir::cli {

ListenAddress ListenAddress::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  std::string_view host = has_host ? text.substr(0, colon) : "";
  const std::string_view digits = has_host ? text.substr(colon + 1) : text;
  const bool has_brackets = host.size() > 2 && host.starts_with('[') && host.ends_with(']');
  if (has_brackets) host = host.substr(1, host.size() - 2);

  ListenAddress address{.host = host.empty() ? "127.0.0.1" : std::string(host)};
  const char* end = digits.data() + digits.size();
  const auto [stop, failure] = std::from_chars(digits.data(), end, address.port);
  if (failure != std::errc() || stop != end ||
      host.find_first_of(has_brackets ? "[]/" : "[]/:") != std::string_view::npos) {
    throw Error(ErrorKind::usage,
                fmt::format(R"(--listen: "{}" is not HOST:PORT. Write it as in 8080, 127.0.0.1:8080 or [::1]:8080, )"
                            "with a port from 0 to 65535.",
                            text));
  }
  return address;
}

std::string ListenAddress::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

}  // namespace weir::cli
