#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weir::cli {

struct ListenAddress {
  /// A name or an address, without brackets.
  std::string host;
  /// 0 leaves the choice to the system.
  std::uint16_t port = 0;

  /// "HOST:PORT" or "[IPv6]:PORT". "PORT" and ":PORT" are on loopback. Throws `Error`.
  [[nodiscard]] static ListenAddress parse(std::string_view text);
  /// As a URL spells it.
  [[nodiscard]] std::string text() const;
};

}  // namespace weir::cli
