#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace weir {

/// Replaces each `${NAME}` by that environment variable. Throws `Error` for one that is not set.
[[nodiscard]] std::string with_variables(std::string_view text);

/// `scheme://user:password@host:port/path?name=value`, or `scheme:path`.
struct Url {
  std::string scheme;
  std::string user;
  std::string password;
  std::string host;
  std::optional<std::uint16_t> port;
  /// After a host, without its first slash.
  std::string path;
  std::map<std::string, std::string> parameters;

  /// A variable stands for one part, whatever characters it holds, or for the whole URL. `%XX` is decoded.
  /// Throws `Error`, whose message repeats nothing of the text.
  [[nodiscard]] static Url parse(std::string_view text);
  /// For messages: without the password and the parameters.
  [[nodiscard]] std::string shown() const;
};

[[nodiscard]] std::string percent_decoded(std::string_view part);
/// With `%XX` for each byte but letters, digits, `_` and those that are `kept`.
[[nodiscard]] std::string percent_encoded(std::string_view text, std::string_view kept);

/// In lower case. Empty if there is none, or if it comes from a variable.
[[nodiscard]] std::string scheme_of(std::string_view url);
/// The text with its variables as they are, and without the password and the parameters. It never throws `Error`.
[[nodiscard]] std::string without_secrets(std::string_view url);

}  // namespace weir
