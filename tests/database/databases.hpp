#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/scratch.hpp"
#include "support/servers.hpp"

namespace weir::test {

using Lines = std::vector<std::string>;

/// No message may hold it.
inline constexpr const char* password = "s3cr@t/pass word";

/// One for all tests, which leave it running.
[[nodiscard]] MariaDbServer& shared_server();

/// An empty database, seen through its own command-line client.
class Database {
 public:
  /// "sqlite" or "mysql".
  explicit Database(std::string_view scheme);

  [[nodiscard]] bool is_sqlite() const noexcept { return is_sqlite_; }
  [[nodiscard]] std::string url() const;
  /// Of the SQLite file `out.db`, and for any other file.
  [[nodiscard]] const Scratch& scratch() const noexcept { return scratch_; }

  /// Returns the rows sorted, with `|` between the values and `NULL` for null.
  Lines run(std::string_view sql) const;

 private:
  Scratch scratch_;
  bool is_sqlite_;
};

[[nodiscard]] Lines sorted_lines(const std::string& text);
/// Whether the condition comes to hold within a minute.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);
/// The message of the `Error` that it throws.
[[nodiscard]] std::string error_of(const std::function<void()>& call);

}  // namespace weir::test
